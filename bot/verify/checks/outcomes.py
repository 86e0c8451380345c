"""Decides whether one run of a check passed, with a one-line reason and details for the author."""

import re
from collections.abc import Container, Sequence
from dataclasses import dataclass

from bot.core.data.changes import Entry
from bot.core.data.sweeps import CheckResult
from bot.core.process import ProcessResult
from bot.core.testfiles import is_test
from bot.core.text.wording import counted
from bot.verify.checks.excerpts import EXCERPT_CHARS, excerpt_output
from bot.verify.checks.steps import CheckStep, is_expected_to_fail
from bot.verify.packages.manifests import is_manifest
from bot.verify.results import junit
from bot.verify.results.runner_formats import UNNAMED

_STACK_FRAME = re.compile(r"^[ \t]+at .*\n?", re.MULTILINE)
_MAX_NAMED_TESTS = 20
_MAX_LOGGED_MESSAGES = 300


@dataclass(frozen=True)
class CheckRun:
    """What happened in one run of a check: its exit code, its output, and its tests' results."""

    done: ProcessResult
    report: junit.SuiteReport | None = None
    error: str = ""
    """Why the check did not run, or why one with `{junit}` has no report."""
    setup_failed: bool = False
    """Whether `--setup` failed, in which case `done` is that command's."""
    steps: tuple[CheckStep, ...] = ()
    unfinished: str = ""
    """If tests failed: why the check may have left something unchecked."""

    @property
    def fails_tests(self) -> bool:
        return bool(self.report and self.report.failed)

    @property
    def log(self) -> str:
        """Return the output, followed by those messages of failing tests that only the report has."""
        messages = dict.fromkeys(self.report.messages.values() if self.report else ())
        unseen = (text for text in list(messages)[:_MAX_LOGGED_MESSAGES] if text not in self.done.output)
        return "\n".join([self.done.output, *unseen])

    @property
    def failures(self) -> set[str]:
        """Return the names of the tests that failed or, if none did, of the commands that failed."""
        if self.report and self.report.failed:
            return {junit.format_test_id(test) for test in self.report.failed}
        return {step.text for step in self.steps if step.failed}


def judge_run(
    command: str,
    now: CheckRun,
    base: CheckRun | None,
    entries: Sequence[Entry] = (),
    allow: Container[str] = (),
) -> CheckResult:
    """Decide whether the run `now` passes, given the same check's run on the base.

    `allow` names the gates that are turned off. Two of them excuse tests that no longer run.
    """

    def failed(detail: str, output: str = "", tests: Sequence[junit.TestId] = ()) -> CheckResult:
        names = tuple(dict.fromkeys(map(junit.format_test_id, tests)))
        output = output or excerpt_output(now.done.output)
        return CheckResult(command, False, detail, output, log=now.log, failing_tests=names)

    code = now.done.code
    if now.setup_failed:
        return failed(now.error)
    if code is None or now.error:
        return failed(
            describe_exit(now.done) if code is None else f"{now.error}, and {describe_exit(now.done)}"
        )
    if now.report is None and code != 0:
        return failed(describe_exit(now.done))
    report = now.report or junit.SuiteReport()
    worse = compare_reports(now, base, entries, allow)
    if worse.failing or worse.lost:
        described = _describe_tests(worse, report, now.done.output)
        return failed(_summarize(worse, has_base=base is not None), described, [*worse.failing, *worse.lost])
    failures = report.failed.total()
    if failures and not report.passed:
        return failed("passes no test, and passed none before the change")
    # Failures that the base shares explain the base's exit code, and no other.
    if code != 0 and not (failures and base and code == base.done.code):
        return failed(f"{describe_exit(now.done)}, though no test newly fails")
    if now.unfinished:
        return failed(now.unfinished)
    if step := find_hidden_failure(now, base):
        return failed(f"`{step.text}` exited with {step.code}")
    excused = len(compare_reports(now, base, entries).lost) if allow else 0
    return CheckResult(command, True, _describe_pass(now.report, excused))


def _describe_pass(report: junit.SuiteReport | None, lost: int) -> str:
    detail = counted(report.passed.total(), "test passes", "tests pass") if report else "passes"
    if report and (failures := report.failed.total()):
        detail += f"; {counted(failures, 'fails as it does', 'fail as they do')} on the base"
    if lost:
        detail += f"; {counted(lost, 'is', 'are')} gone or skipped"
    return detail


def find_hidden_failure(now: CheckRun, base: CheckRun | None) -> CheckStep | None:
    """Find a command that failed, where neither failing tests nor the base explain that."""
    failed = [step for step in now.steps if step.failed]
    failed_before = {(step.start, step.code) for step in base.steps} if base else set()
    for step in failed:
        expected = now.fails_tests or is_expected_to_fail(step, now.steps)
        if not (expected and (step.start, step.code) in failed_before):
            return step
    return None


def describe_exit(done: ProcessResult) -> str:
    """Say how a process ended, such as "exited with 1"."""
    return f"timed out after {done.seconds:,.0f} s" if done.code is None else f"exited with {done.code}"


def compare_reports(
    now: CheckRun, base: CheckRun | None, entries: Sequence[Entry], allow: Container[str] = ()
) -> junit.Comparison:
    """Find the tests that newly fail, and those that no longer run, unless `allow` excuses that."""
    before, after = (base and base.report) or junit.SuiteReport(), now.report or junit.SuiteReport()
    moved = any(entry.new is None for entry in entries)
    # Rust keeps its tests in the files that they test, and another runner gives every test another id.
    renamed = any(
        is_test(entry.path) or entry.path.endswith(".rs") or is_manifest(entry.path) for entry in entries
    )
    found = junit.compare(before, after, moved=moved, renamed=renamed)
    # A runner that only counts its passing tests has one fewer of them for each that newly fails.
    lost = [test for test in found.lost if not (found.failing and test[1] == UNNAMED)]
    return junit.Comparison(found.failing, [it for it in lost if _choose_gate(it, after) not in allow])


def _choose_gate(lost: junit.TestId, report: junit.SuiteReport) -> str:
    """Return the name of the gate that the user would turn off to allow losing this test."""
    return "skipped-tests" if report.skipped[lost] else "deleted-tests"


def _summarize(comparison: junit.Comparison, *, has_base: bool) -> str:
    newly = "newly " if has_base else ""
    parts = (
        (comparison.failing, f"test {newly}fails", f"tests {newly}fail"),
        (comparison.lost, "test that passed is gone or skipped", "tests that passed are gone or skipped"),
    )
    return "; ".join(counted(len(tests), one, many) for tests, one, many in parts if tests)


def _describe_tests(comparison: junit.Comparison, report: junit.SuiteReport, output: str) -> str:
    """List the failing and lost tests, then their messages, or the output if the report has none."""
    names = [f"FAILED {junit.format_test_id(test)}" for test in comparison.failing[:_MAX_NAMED_TESTS]]
    names += [f"GONE OR SKIPPED {junit.format_test_id(test)}" for test in comparison.lost[:_MAX_NAMED_TESTS]]
    listed = "\n".join(dict.fromkeys(names))[: EXCERPT_CHARS // 2]
    by_cause: dict[str, str] = {}
    for test in comparison.failing:
        if text := report.messages.get(test):
            by_cause.setdefault(_STACK_FRAME.sub("", text), f"{junit.format_test_id(test)}\n{text}")
    messages = list(by_cause.values())
    if not messages:
        return f"{listed}\n\n{excerpt_output(output)}".strip()
    return "\n\n".join([listed, *messages])[:EXCERPT_CHARS]
