"""The checks on several changes together, journaled so that a resume repeats none that passed."""

from collections.abc import Sequence
from dataclasses import replace

from bot.core.changes import Change, stacked
from bot.core.ids import digest
from bot.core.sweeps import CheckResult
from bot.migrate.prepare import Start
from bot.verify.checks.commands import Checks
from bot.verify.verifier import failure_of
from bot.workflow.run import Run

Results = tuple[CheckResult, ...]
Uncovered = dict[str, tuple[str, ...]]


class Checker:
    def __init__(self, run: Run, checks: Checks, start: Start) -> None:
        self._run, self._checks, self._start = run, checks, start
        self._on_files: dict[str, Results] = {}

    async def results(self, changes: Sequence[Change], *, retry: bool = True) -> Results:
        key, facts = self._key(changes), self._run.journal.facts
        if (results := facts.get(f"passed {key}", Results)) is not None:
            return results
        if key not in self._on_files:
            self._on_files[key] = await self._checks.on_change(self._start.commit, stacked(changes))
        results = self._on_files[key]
        if all(result.passed for result in results):
            results += await self._checks.on_batch(
                self._start.base, self._start.entries(changes), retry=retry
            )
        if all(result.passed for result in results):
            facts.put(f"passed {key}", results)
        return results

    async def failure(self, changes: Sequence[Change], blaming: bool = True) -> str | None:
        failed = next((each for each in await self.results(changes, retry=blaming) if not each.passed), None)
        if failed is None:
            return None

        async def words() -> str:
            return failure_of(failed)

        # Output holds times and addresses. With other words, a resume would pay for the repair again.
        return await self._run.decided(f"failed {self._key(changes)} {failed.command}", str, words)

    async def prove(self, changes: Sequence[Change]) -> Uncovered:
        async def proof() -> Uncovered:
            if self._checks.suite:
                self._run.note("Proving that the checks see the changed files")
            return await self._checks.prove(self._start.base, self._start.entries(changes))

        return await self._run.decided(f"proof {self._key(changes)}", Uncovered, proof)

    async def proved(self, changes: Sequence[Change], uncovered: Uncovered) -> Results:
        """The results of changes that have passed, with those of their files that a check does not cover."""
        paths = {entry.path for entry in self._start.entries(changes)}
        return tuple(
            replace(each, uncovered=tuple(path for path in uncovered.get(each.command, ()) if path in paths))
            for each in await self.results(changes)
        )

    def _key(self, changes: Sequence[Change]) -> str:
        recipe = self._run.recipe
        return digest(self._start.commit, stacked(changes), recipe.checks, recipe.setup, length=24)
