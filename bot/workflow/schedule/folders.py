"""The places where a run's agents work, each named by a path.

A place is a real folder (the user's checkout, a linked worktree) or holds a change, which is checked out
only when a command needs it.
"""

import asyncio
import os
from collections import defaultdict

from bot.core.data.changes import Change
from bot.core.ids import digest
from bot.git.repo import Repo
from bot.journal.records import Effect


class WorkingFolders:
    def __init__(self, repo: Repo) -> None:
        self.checkout = str(repo.root)
        self.changes: dict[str, Change] = {}
        self.versions: defaultdict[str, str] = defaultdict(str)
        """Stands for each place's content in resume keys, as far as the script has heard of it."""
        self.write_locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._repo = repo

    def make_path(self, key: str) -> str:
        return str(self._repo.location.cache_dir / "changes" / digest(key))

    def resolve(self, working_dir: str) -> str:
        return os.path.normpath(self._repo.root / working_dir)

    def register_change(self, change: Change) -> str:
        """A `workingDir` that holds the change. With no entries, it is pinned to the change's base."""
        place = self.make_path(digest(change))
        self.changes[place] = change
        return place

    def can_replay(self, effect: Effect) -> bool:
        """Whether the place is as the writer found it. If not, its content would undo another's work."""
        if effect.after is None:
            return True
        held = self.changes.get(effect.place)
        return held is not None and held.id == effect.after and not self.write_locks[effect.place].locked()

    def advance_version(self, effect: Effect) -> None:
        self.versions[effect.place] = digest(self.versions[effect.place], effect.version)

    def store_change(self, effect: Effect) -> None:
        if effect.change:
            self.changes[effect.place] = effect.change
