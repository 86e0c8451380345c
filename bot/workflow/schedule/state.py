"""What the scheduler remembers across all the workflows of one run."""

import asyncio
from collections import Counter, defaultdict
from itertools import count

from bot.agent.roles import Role, load_role
from bot.core.library import REPOSITORY_FOLDERS, Library
from bot.git.content.diffs import entries_between
from bot.git.errors import GitError
from bot.git.repo import Repo
from bot.journal.checkpoints import Checkpoint
from bot.journal.journal import Journal
from bot.journal.records import EventKind
from bot.workflow.questions.waits import STEERED
from bot.workflow.schedule.folders import WorkingFolders

_HEAD_TREE = Checkpoint("head tree", str)
"""The tree that stood for HEAD in the last attempt's resume keys."""


class SchedulerState:
    """The working folders, roles and counters that one run's `agent()` calls share."""

    def __init__(self, repo: Repo, library: Library, journal: Journal) -> None:
        self.folders = WorkingFolders(repo)
        self.call_numbers = count(1)
        self.step_calls: defaultdict[str, list[tuple[str, bool]]] = defaultdict(list)
        """By `stepId`, each call's key and whether it has `withReads`."""
        self.identical_calls: Counter[str] = Counter()
        """How many calls with the same content have been made, so that each gets its own resume key."""
        self.returned_tokens = 0
        """The tokens of the calls that have returned to a script. Replayed calls count too."""
        self.roles: dict[str, Role] = {}
        """The roles that a workflow defines, and those loaded from the library so far."""
        self._repo, self._library, self._journal = repo, library, journal
        self._head_tree: str | None = None
        self._head_tree_lock = asyncio.Lock()

    def load_role(self, name: str) -> Role:
        """Return the role with this name, reading it from the library on first use."""
        if name not in self.roles:
            self.roles[name] = load_role(self._library, name)
        return self.roles[name]

    async def pin_head_tree(self) -> str:
        """Return the id of the tree that stands for HEAD in resume keys. The first call records it."""
        async with self._head_tree_lock:
            self._head_tree = self._head_tree or await self._choose_head_tree()
            return self._head_tree

    async def _choose_head_tree(self) -> str:
        """Keep the last attempt's tree if the code is the same, or if a person has steered the run.

        A person's commits must not undo the answers that they gave.
        """
        checkpoints, now = self._journal.checkpoints, await self._repo.head_tree()
        if (before := checkpoints.get(_HEAD_TREE)) and before != now:
            if await self._has_same_code(before, now):
                return before
            if checkpoints.get(STEERED):
                note = "HEAD has moved. Finished agents stand, and others see the files as they are now."
                self._journal.add_event(EventKind.NOTE, note)
                return before
            note = "HEAD has moved since the last attempt, so the agents that started from it run again."
            self._journal.add_event(EventKind.NOTE, note)
        checkpoints.put(_HEAD_TREE, now)
        return now

    async def _has_same_code(self, before: str, now: str) -> bool:
        """Tell whether two trees differ only in scripts, roles and settings, which keys cover separately."""
        try:
            edited = await entries_between(self._repo, before, now)
        except GitError:  # The earlier tree is gone.
            return False
        return all(entry.path.partition("/")[0] in REPOSITORY_FOLDERS for entry in edited)
