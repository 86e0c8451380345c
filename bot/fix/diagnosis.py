"""Runs the checks on a failing commit, and tells faults in the code from flaky tests and a broken machine."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from bot.core.data.sweeps import CheckResult
from bot.core.text.terminal import quote_command
from bot.core.text.wording import join_first
from bot.verify.checks.commands import Checks
from bot.verify.checks.outcomes import CheckRun, describe_exit, judge_run
from bot.verify.checks.suites.baselines import NOT_FOUND
from bot.verify.checks.suites.targets import Target, count_passed, list_tests_that_ran
from bot.verify.results.junit import format_test_id
from bot.workflow.run import Run

_KILLED = 137
_OUTSIDE_CAUSE = re.compile(
    r"\b(?:ENOTFOUND|EAI_AGAIN|ECONNREFUSED|ENETUNREACH|EHOSTUNREACH|ETIMEDOUT|ENOSPC|ENOMEM|EMFILE)\b"
    r"|(?i:temporary failure in name resolution|name or service not known|could(?: not|n't) resolve host"
    r"|nodename nor servname|no such host|network is unreachable|connection refused|connection timed out"
    r"|no space left on device|cannot allocate memory|too many open files|cannot connect to the docker daemon"
    r"|50[23] (?:bad gateway|service unavailable))|UnknownHostException"
)
_ERROR_LINE = re.compile(r"error|exception|\bERR\b|fatal|fail|cannot|could not|curl:|dial tcp", re.IGNORECASE)
_VERSION_CONFLICT = re.compile(r"ERESOLVE|ResolutionImpossible|No solution found|version solving failed")


@dataclass(frozen=True)
class Diagnosis:
    """How the checks do on the commit that is to be fixed."""

    failures: tuple[CheckResult, ...]
    """The checks that fail every time."""
    flaky: tuple[str, ...]
    """The tests, or else the commands, that failed in only one of two runs."""
    targets: dict[str, Target]
    """By command."""
    last_green: str | None = None
    """An earlier commit on which the failing checks pass."""


async def diagnose(run: Run, checks: Checks, base: str, earlier: Sequence[str]) -> Diagnosis:
    """Run each suite on the base, and again if it fails. Refuse a failure that no edit could fix.

    The `earlier` commits are tried in turn until one passes, to learn how many tests there should be.
    """
    run.note("Running the checks to see what fails")
    targets: dict[str, Target] = {}
    failing: dict[str, CheckRun] = {}
    for command in checks.suite_commands:
        first = last = await checks.run_once(command, base)
        if not _judge(command, first).passed:
            _require_code_to_run(checks, command, first)
            last = await checks.run_once(command, base)
        if not _judge(command, last).passed:
            failing[command] = min(last, first, key=lambda outcome: len(outcome.failures))
        flaky = first.failures ^ last.failures
        if first is not last and command not in failing:
            flaky = flaky or {command}
        targets[command] = Target(tuple(list_tests_that_ran(last.report)), flaky=tuple(sorted(flaky)))
    last_green = await _count_earlier_tests(run, checks, list(failing), earlier, targets) if failing else None
    for command, outcome in failing.items():
        # If an earlier commit passes here and now, the machine is not at fault, whatever the log says.
        if not last_green and (cause := _find_outside_cause(outcome)):
            problem = f"check {quote_command(command)} fails because of the machine or the network ({cause})"
            raise checks.refuse(problem, command, outcome.done, "No edit would fix that, so none was tried.")
        if outcome.fails_tests and not targets[command].fewest:
            targets[command] = replace(targets[command], fewest=1, counted_on=base)
    failures = tuple(_judge(command, outcome) for command, outcome in failing.items())
    return Diagnosis(failures, tuple(name for t in targets.values() for name in t.flaky), targets, last_green)


def _judge(command: str, outcome: CheckRun) -> CheckResult:
    """Judge a run with no baseline, so that every failure counts."""
    return judge_run(command, outcome, None)


def _require_code_to_run(checks: Checks, command: str, outcome: CheckRun) -> None:
    """Refuse a check that failed before it could say anything about the code."""
    done, ended = outcome.done, f"check {quote_command(command)} {describe_exit(outcome.done)}"
    if outcome.setup_failed:
        if not _VERSION_CONFLICT.search(done.output):
            advice = (
                "It must work before the code can be fixed. If it compiles the code, move that to --check."
            )
            raise checks.refuse(outcome.error, command, done, advice)
    elif done.code is None:
        raise checks.refuse(ended, command, done, "Raise check_seconds, or check less.")
    elif done.code == NOT_FOUND:
        advice = "A program was not found. Install it, or give the command that does with --setup."
        raise checks.refuse(ended, command, done, advice)
    elif done.code == _KILLED:
        raise checks.refuse(ended, command, done, "It was killed, perhaps for want of memory.")
    elif outcome.error and not done.code:
        raise checks.refuse(
            f"check {quote_command(command)} {outcome.error}", command, done, "Correct the command."
        )


async def _count_earlier_tests(
    run: Run, checks: Checks, commands: Sequence[str], earlier: Sequence[str], targets: dict[str, Target]
) -> str | None:
    """Put in `targets` how many tests the last green commit had, and return that commit.

    There may be none, as when the installed packages broke them all. The oldest commit then gives the number.
    """
    for commit in earlier:
        run.note(f"Running the checks on {commit[:10]}, to find the last commit that passes")
        outcomes = {command: await checks.run_once(command, commit) for command in commands}
        for command, outcome in outcomes.items():
            if outcome.report:
                targets[command] = replace(targets[command], fewest=count_passed(outcome), counted_on=commit)
        if all(_judge(command, outcome).passed for command, outcome in outcomes.items()):
            return commit
    return None


def _find_outside_cause(outcome: CheckRun) -> str | None:
    """Quote what shows that the network or the machine caused a failure, with the tests that it affects."""
    if outcome.report and outcome.report.messages:
        first_lines = {test: text.partition("\n")[0] for test, text in outcome.report.messages.items()}
        found = {
            test: match[0] for test, line in first_lines.items() if (match := _OUTSIDE_CAUSE.search(line))
        }
        names = join_first([format_test_id(test) for test in found], 3)
        return f"{next(iter(found.values()))}, in {names}" if found else None
    return find_outside_cause_in_log(outcome.done.output)


def find_outside_cause_in_log(log: str) -> str | None:
    """Quote the words of an error in a log that point to the network or the machine."""
    errors = (line for line in log.splitlines() if _ERROR_LINE.search(line))
    return next((match[0] for line in errors if (match := _OUTSIDE_CAUSE.search(line))), None)
