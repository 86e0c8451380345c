"""Decides which of the user's commands can run on unreviewed code, which gets no network."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from bot.core.data.changes import Entry
from bot.core.process import ProcessResult
from bot.git.repo import Repo
from bot.verify.checks.runner import CheckRunner
from bot.verify.packages.manifests import is_manifest


class OfflinePolicy:
    """Decides whether a command runs on unreviewed code without the network, or waits for the review."""

    def __init__(self, repo: Repo, runner: CheckRunner, *, has_setup: bool) -> None:
        self._repo = repo
        self._runner = runner
        self._has_setup = has_setup
        self._need_network: set[str] = set()

    def can_try(self, command: str, entries: Sequence[Entry]) -> bool:
        """Say whether the command may be tried on these unreviewed entries."""
        # Installing from a manifest takes the network, and runs what the manifest says.
        needs_install = self._has_setup and any(is_manifest(entry.path) for entry in entries)
        return self._runner.commands.private_loopback and not (needs_install or command in self._need_network)

    async def explains_failure(self, command: str, base: str, entries: Sequence[Entry]) -> bool:
        """Say whether a command that failed offline may only have lacked the network.

        It is run on the base's files with and without the network, and the two results are compared.
        """
        if command in self._need_network:
            return True
        files = [entry.path for entry in entries if entry.old] or await self._pick_similar_file(base, entries)
        offline = (await self._runner.check(command, base, (), files, offline=True)).done
        if offline.code == 0:
            return False
        online = (await self._runner.check(command, base, (), files)).done
        if online.code == 0:
            self._need_network.add(command)
        return _normalize_result(offline) != _normalize_result(online)

    async def _pick_similar_file(self, base: str, entries: Sequence[Entry]) -> list[str]:
        """Pick a file of the base to run the command on, for a change that only adds files."""
        suffixes = {PurePosixPath(entry.path).suffix for entry in entries}
        paths = await self._repo.files(base)
        return sorted(paths, key=lambda path: PurePosixPath(path).suffix not in suffixes)[:1]


def _normalize_result(done: ProcessResult) -> tuple[int | None, list[str]]:
    """Reduce a result to what stays the same between runs, since times and the order of lines vary."""
    return done.code, sorted(re.sub(r"\d+", "0", done.output).splitlines())
