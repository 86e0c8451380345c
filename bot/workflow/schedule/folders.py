"""The folders in which a run's agents work. The journal and the scheduler call a folder's path its `place`.

A folder is either on disk (the user's checkout or a linked worktree) or virtual. A virtual folder holds a
change, which is checked out only when a command needs it.
"""

import asyncio
import os
from collections import defaultdict

import msgspec

from bot.core.data.changes import Change
from bot.core.ids import digest
from bot.git.repo import Repo
from bot.journal.records import Effect


class WorkingFolders:
    """Tracks what each working folder holds and who is writing to it."""

    def __init__(self, repo: Repo) -> None:
        self.checkout = str(repo.root)
        self.changes: dict[str, Change] = {}
        self.versions: defaultdict[str, str] = defaultdict(str)
        """Stands for each folder's content in resume keys. It covers the calls that have returned."""
        self.write_locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._repo = repo

    def make_path(self, key: str) -> str:
        """Return the path of the virtual folder for a key. Nothing is created on disk."""
        return str(self._repo.location.cache_dir / "changes" / digest(key))

    def resolve(self, working_dir: str) -> str:
        """Return the absolute path that a call's `workingDir` refers to."""
        return os.path.normpath(self._repo.root / working_dir)

    def register_change(self, change: Change) -> str:
        """Create a virtual folder that holds the change, and return its path for use as a `workingDir`."""
        content = msgspec.to_builtins(change)
        if not change.exceptions:  # The path is in the resume keys of journals that predate this field.
            del content["exceptions"]
        place = self.make_path(digest(content))
        self.changes[place] = change
        return place

    def can_replay(self, effect: Effect) -> bool:
        """Tell whether a folder still holds what a call started from, so that a replay undoes no work."""
        if effect.after is None:
            return True
        held = self.changes.get(effect.place)
        return held is not None and held.id == effect.after and not self.write_locks[effect.place].locked()

    def advance_version(self, effect: Effect) -> None:
        """Give the folder a new version, so that later calls in it get new resume keys."""
        self.versions[effect.place] = digest(self.versions[effect.place], effect.version)

    def store_change(self, effect: Effect) -> None:
        """Make the effect's change the content of its virtual folder."""
        if effect.change:
            self.changes[effect.place] = effect.change
        for part in effect.parts:
            self.register_change(part)
