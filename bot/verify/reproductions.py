"""Runs the reproduction of a defect, and adds it to the defect's fix as a regression test."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from bot.core.data.changes import Change, Entry, File, combine_entries, migrated_site_ids
from bot.core.data.findings import Reproduction
from bot.core.process import ProcessResult
from bot.git.content.objects import REGULAR
from bot.git.repo import Repo
from bot.verify.checks.runner import CheckRunner

MAX_SECONDS = 300


class ReproductionRunner:
    """Runs reproductions as an agent's commands: with no network, no secrets and no `pass_env`."""

    def __init__(self, repo: Repo, runner: CheckRunner) -> None:
        self._repo, self._runner, self._commands = repo, runner, runner.commands

    async def run(
        self, reproduction: Reproduction, commit: str, edits: Sequence[Entry] = ()
    ) -> ProcessResult:
        """Run a reproduction on a commit with the edits. Raises SetupFailed."""
        entries = combine_entries(edits, [await self.create_entry(reproduction, commit)])
        seconds = min(MAX_SECONDS, self._commands.config.check_seconds)
        async with self._runner.checkout(commit, entries, offline=True) as checkout, checkout.guarded():
            return await self._commands.run(reproduction.command, checkout.path, agent=True, timeout=seconds)

    async def create_entry(self, reproduction: Reproduction, commit: str) -> Entry:
        """Return the edit that adds a reproduction's file to a commit."""
        file = File(REGULAR, await self._repo.write(reproduction.content.encode()))
        return Entry(reproduction.path, (await self._repo.files(commit)).get(reproduction.path), file)


@dataclass(frozen=True)
class RegressionTests:
    """The proven reproductions that a fix must pass, and that are committed with it."""

    runner: ReproductionRunner
    by_site: Mapping[str, Sequence[Reproduction]]

    def list_for(self, change: Change) -> list[Reproduction]:
        """List the reproductions of the defects that a change claims to fix."""
        sites = sorted(migrated_site_ids([change])) if change.entries else []
        return [each for site in sites for each in self.by_site.get(site, ())]

    async def add_to(self, change: Change) -> Change:
        """Return the change with the files of its reproductions, as they were proven."""
        tests = [await self.runner.create_entry(each, change.base) for each in self.list_for(change)]
        paths = [entry.path for entry in tests if change.scope and entry.path not in change.scope]
        return replace(change, entries=combine_entries(change.entries, tests), scope=(*change.scope, *paths))
