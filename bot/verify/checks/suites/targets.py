"""What a check that fails on the base must achieve before it counts as fixed."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from bot.core.data.sweeps import CheckResult
from bot.core.process import ProcessResult
from bot.core.text.wording import counted
from bot.verify.checks.outcomes import CheckRun
from bot.verify.results.junit import SuiteReport, TestId
from bot.verify.results.runner_formats import UNNAMED

_NOT_A_TEST = re.compile(r"_FailedTest|\b(setUp|tearDown)(Class|Module)\b|\" hook\b|initializationError")
"""What runners report when a file does not load, or a fixture fails."""


@dataclass(frozen=True)
class Target:
    """Takes the place of the baseline. No test may fail, whatever it did on the base."""

    tests: tuple[TestId, ...] = ()
    """The tests that ran on the base, all of which must pass."""
    fewest: int = 0
    """How many tests must pass, which is as many as did on the commit `counted_on`."""
    counted_on: str = ""
    flaky: tuple[str, ...] = ()
    """The tests that failed on the base only at times."""

    def as_baseline(self) -> CheckRun:
        """Return the run that the base would have had if it passed."""
        return CheckRun(ProcessResult(0, "", 0), SuiteReport(passed=Counter(self.tests)))

    def require_enough_tests(self, result: CheckResult, outcome: CheckRun) -> CheckResult:
        """Turn a pass with too few tests into a failure."""
        passed = count_passed(outcome)
        if not result.passed or passed >= self.fewest:
            return result
        detail = (
            f"only {counted(passed, 'test passes', 'tests pass')}, and {self.fewest:,} did on "
            f"{self.counted_on[:12]}. Only the user can permit fewer, with --allow deleted-tests"
        )
        return replace(result, passed=False, detail=detail, log=outcome.log)


def count_passed(outcome: CheckRun) -> int:
    return outcome.report.passed.total() if outcome.report else 0


def list_tests_that_ran(report: SuiteReport | None) -> Sequence[TestId]:
    """List the tests that passed or failed, under the ids that they will have when they pass."""
    if report is None:
        return []
    failed = [test for test in report.failed if all(test) and not _NOT_A_TEST.search(" ".join(test))]
    if unnamed := next((test for test in report.passed if test[1] == UNNAMED), None):
        # This runner names only the tests that fail, and names each failing subtest too.
        failed = [unnamed] * len({(place, name.partition(" ")[0]) for place, name in failed})
    return [*report.passed.elements(), *(test for test in failed if test[0] != test[1])]
