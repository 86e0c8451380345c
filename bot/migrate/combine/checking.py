"""Runs the checks on several changes together. A pass is journaled, so that a resume does not repeat it."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from bot.core.data.changes import Change, GateException, list_exceptions, stack_changes
from bot.core.data.recipes import Recipe
from bot.core.data.sites import Site
from bot.core.data.sweeps import CheckResult
from bot.core.ids import digest
from bot.core.text.terminal import format_duration
from bot.git.content.commits import commit
from bot.journal.checkpoints import Checkpoint
from bot.migrate.prepare import Start
from bot.sites.listed.lists import find_errors_in_output
from bot.verify.checks.commands import Checks
from bot.verify.verifier import describe_failed_check
from bot.workflow.run import Run

Results = tuple[CheckResult, ...]
Uncovered = dict[str, tuple[str, ...]]
"""By check command, the changed files that it does not exercise."""
_PASSED = Checkpoint("passed {}", Results)
"""The check results of a set of changes that passed."""
_FAILURE = Checkpoint("failed {} {}", str)
"""How one check failed on a set of changes."""
_UNCOVERED = Checkpoint("proof {}", Uncovered)
"""The files in a set of changes that the suites do not exercise."""


@dataclass(frozen=True)
class CheckFailure:
    """How the checks failed on a set of changes."""

    text: str
    failing_tests: tuple[str, ...] = ()
    errors: tuple[Site, ...] = ()
    """The places that a compiler or a linter complained of, in the result of the changes."""


_ANALYSIS = Checkpoint("errors {}", CheckFailure)
"""The errors and the failing tests of a set of changes."""


class CombinedChecks:
    """Runs the checks on a set of changes, applied together to the migration's first commit."""

    def __init__(self, run: Run, recipe: Recipe, checks: Checks, start: Start) -> None:
        self._run = run
        self._recipe = recipe
        self._checks = checks
        self._start = start
        self._per_change_results: dict[str, Results] = {}
        self._keys: dict[tuple[str, ...], str] = {}
        self._longest_run = 0.0

    async def run(self, changes: Sequence[Change], *, retry: bool = True) -> Results:
        """Run the `{files}` checks on the changes, and the suites if those pass."""
        key, checkpoints = self._key(changes), self._run.journal.checkpoints
        if (results := checkpoints.get(_PASSED.of(key))) is not None:
            return results
        await self._checks.run_baseline(self._start.base)
        began = time.monotonic()
        if key not in self._per_change_results:
            self._per_change_results[key] = await self._checks.run_file_checks(
                self._start.commit, stack_changes(changes), list_exceptions(changes)
            )
        results = self._per_change_results[key]
        if all(result.passed for result in results):
            results += await self._checks.run_suites(
                self._start.base, self._start.entries(changes), self._list_exceptions(changes), retry=retry
            )
        self._longest_run = max(self._longest_run, (time.monotonic() - began) / (2 if retry else 1))
        if all(result.passed for result in results):
            checkpoints.put(_PASSED.of(key), results)
        return results

    async def failure(self, changes: Sequence[Change], retry: bool = True) -> str | None:
        """Run the checks, and describe the first that fails. Return None if all pass."""
        failed = next((each for each in await self.run(changes, retry=retry) if not each.passed), None)
        if failed is None:
            return None

        async def describe() -> str:
            return describe_failed_check(failed)

        # Output holds times and addresses. With other words, a resume would pay for the repair again.
        return await self._run.load_or_compute(_FAILURE.of(self._key(changes), failed.command), describe)

    async def find_failure(self, changes: Sequence[Change]) -> CheckFailure | None:
        """Run the checks, and read the first failure for the files that it names. Return None if all pass."""
        if not (text := await self.failure(changes)):
            return None

        async def analyze() -> CheckFailure:
            repo = self._run.repo
            failed = next(each for each in await self.run(changes) if not each.passed)
            if failed.failing_tests:  # Their output names the tests, which are rarely what is wrong.
                return CheckFailure(text, tuple(failed.failing_tests))
            result = await commit(repo, self._start.commit, stack_changes(changes), "The sweep so far")
            return CheckFailure(
                text, errors=await find_errors_in_output(repo, result, failed.log or failed.output)
            )

        return await self._run.load_or_compute(_ANALYSIS.of(self._key(changes)), analyze)

    def announce_bisection(self, suspects: int) -> None:
        """Say that the changes are about to be bisected, and how long that should take."""
        if suspects > 1:
            runs = suspects.bit_length() + 3
            self._run.note(
                f"The checks fail. Bisecting {suspects:,} changes to find the cause: "
                f"about {runs} runs of the checks "
                f"({format_duration(runs * self._longest_run)}) for each change at fault"
            )

    async def find_uncovered(self, changes: Sequence[Change]) -> Uncovered:
        """Break the changed files on purpose, to find those that a suite does not exercise."""

        async def prove() -> Uncovered:
            await self._checks.run_baseline(self._start.base)
            if self._checks.has_suite:
                self._run.note(
                    "Breaking a copy of the changed files on purpose, to see that the checks notice"
                )
            return await self._checks.prove(
                self._start.base, self._start.entries(changes), self._list_exceptions(changes)
            )

        return await self._run.load_or_compute(_UNCOVERED.of(self._key(changes)), prove)

    async def results_with_coverage(self, changes: Sequence[Change], uncovered: Uncovered) -> Results:
        """Return the results of changes that have passed, each with their files that it does not exercise."""
        paths = {entry.path for entry in self._start.entries(changes)}
        return tuple(
            replace(each, uncovered=tuple(path for path in uncovered.get(each.command, ()) if path in paths))
            for each in await self.run(changes)
        )

    def _list_exceptions(self, changes: Sequence[Change]) -> tuple[GateException, ...]:
        return list_exceptions(self._start.with_prepared(changes))

    def _key(self, changes: Sequence[Change]) -> str:
        ids = tuple(change.id for change in changes)
        if ids not in self._keys:  # The same thousands of changes are asked about several times.
            commands, exceptions = (self._recipe.checks, self._recipe.setup), self._list_exceptions(changes)
            self._keys[ids] = digest(
                self._start.commit, stack_changes(changes), *commands, *exceptions, length=24
            )
        return self._keys[ids]
