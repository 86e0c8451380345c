"""Judges a check that failed and then passed. It passes only if the base is flaky in the same way."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace

from bot.core.data.sweeps import CheckResult
from bot.verify.checks.outcomes import CheckRun, judge_run
from bot.verify.checks.templates import JUNIT
from bot.verify.lost_tests.trial import RunOn, Trial

MAX_BASE_RUNS = 6
"""How often the base is run, in all, to see whether it is flaky."""
_WHOLE_CHECK = ""
"""Stands for a failure that names no test or command."""

RunCheck = Callable[[], Awaitable[CheckRun]]


class BaseRuns:
    """The runs of one check on the base."""

    def __init__(self, run: RunCheck) -> None:
        self._run = run
        self._lock = asyncio.Lock()
        self.outcomes: list[CheckRun] = []

    async def run(self) -> CheckRun:
        self.outcomes.append(outcome := await self._run())
        return outcome

    async def fails_like(self, failure: CheckRun, baseline: CheckRun) -> bool:
        """Say whether all that failed in `failure` also fails on the base at times, rerunning it to see."""
        wanted = failure.failures - baseline.failures or {_WHOLE_CHECK}

        def seen() -> bool:
            worse = [outcome for outcome in self.outcomes if not judge_run("", outcome, baseline).passed]
            return wanted <= set().union(*(it.failures - baseline.failures or {_WHOLE_CHECK} for it in worse))

        async with self._lock:
            while not seen() and len(self.outcomes) < MAX_BASE_RUNS:
                await self.run()
            return seen()


async def judge_retry(
    first: CheckResult,
    failure: CheckRun,
    second: CheckResult,
    base: BaseRuns | None,
    baseline: CheckRun | None,
) -> CheckResult:
    """Return the result of a check that failed and was run a second time."""
    if not second.passed:
        return second
    if base and baseline and await base.fails_like(failure, baseline):
        return replace(
            second, detail=f"{second.detail} (on the second try; the base is flaky in the same way)"
        )
    return replace(
        first, detail=f"{first.detail}; it passed on a second try, but the base never failed this way"
    )


async def run_files_check(
    command: str,
    run_change: RunCheck,
    run_base: RunCheck | None,
    trial: Trial,
    run_shown: RunOn,
) -> CheckResult:
    """Run a check with `{files}` on a change, retry a failure, and return the result.

    `run_base` checks the same files at the base, if they existed. It is called only when it can matter. Tests
    that already fail there are tolerated only if the check has `{junit}`.
    """
    outcome = await run_change()
    result = judge_run(command, outcome, None, trial.entries)
    if result.passed and outcome.report is None and JUNIT not in command:
        return result
    base = BaseRuns(run_base) if run_base else None
    before = await base.run() if base else None
    failed_before = (
        before and JUNIT not in command and (before.fails_tests or not judge_run("", before, before).passed)
    )
    baseline = None if failed_before else before
    if not (baseline and baseline.report):  # It may be a linter, which says nothing about a lost test.
        trial = replace(trial, exceptions=())
    if (result := trial.judge(command, outcome, baseline)).passed:
        return await trial.confirm(result, outcome, baseline, run_shown)
    again = await run_change()
    second = await trial.confirm(trial.judge(command, again, baseline), again, baseline, run_shown)
    if failed_before and not second.passed:
        return replace(second, detail=f"{second.detail}; it also fails on these files before the change")
    return await judge_retry(result, outcome, second, base, baseline)
