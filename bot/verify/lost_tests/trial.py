"""Runs the base's version of lost tests on a change. One that fails may go only if it calls removed code."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass, replace

from bot.core.data.changes import TEST_GATES, Entry, File, GateException
from bot.core.data.sweeps import CheckResult
from bot.core.testfiles import is_test
from bot.core.text.wording import counted, join_first
from bot.git.repo import Repo
from bot.verify.checks.excerpts import excerpt_output
from bot.verify.checks.outcomes import CheckRun, compare_reports, judge_run
from bot.verify.gates.counting import WrittenTest, count_tests, split_tests
from bot.verify.gates.edits import FileEdit, read_edits
from bot.verify.gates.runner_config import hides_failures
from bot.verify.lost_tests.files import WHOLE_FILE, ExceptedFile, has_name, read_excepted_file
from bot.verify.lost_tests.removed_code import RUST_TESTS, find_removed_code
from bot.verify.results.junit import TestId, format_test_id

RunOn = Callable[[Sequence[Entry]], Awaitable[CheckRun]]
"""Runs the check on these entries, in the environment of the change."""
_ADVICE = (
    "Only the user can let such a test go, with --allow and the gate's name. An exception is not enough, "
    "since the change does not remove the code that the test calls. Restore the test and make it pass."
)


@dataclass(frozen=True)
class Trial:
    """Judges the runs of a check on changes that may have exceptions to the gates on tests."""

    repo: Repo
    entries: Sequence[Entry]
    allow: Sequence[str]
    """The gates that the user has turned off."""
    exceptions: Sequence[GateException] = ()

    @property
    def _gates_by_path(self) -> dict[str, set[str]]:
        paths = {entry.path for entry in self.entries}
        gates: dict[str, set[str]] = {}
        for each in self.exceptions:
            if each.gate in TEST_GATES and each.path in paths:
                gates.setdefault(each.path, set()).add(each.gate)
        return gates

    def judge(self, command: str, now: CheckRun, baseline: CheckRun | None) -> CheckResult:
        """Compare a run with the baseline. A pass holds only once `confirm` has accounted for lost tests."""
        excused = ("deleted-tests", "skipped-tests") if self._gates_by_path else ()
        return judge_run(command, now, baseline, self.entries, (*self.allow, *excused))

    async def confirm(
        self, result: CheckResult, now: CheckRun, baseline: CheckRun | None, run: RunOn
    ) -> CheckResult:
        """Return a passing result as it is, or as a failure if a test that the exceptions lose may not go."""
        if not (result.passed and (gates := self._gates_by_path)):
            return result
        edits = await read_edits(self.repo, self.entries)
        files = await asyncio.to_thread(_read_files, edits, gates)
        missing = [test for test in self._list_missing(now, baseline) if not _is_obsolete(test, files)]
        settings = [
            edit
            for edit in edits
            if "test-config" in gates.get(edit.path, ())
            and (missing or not now.report or hides_failures(edit))
        ]
        restored = [*(file.edit for file in files if file.doubtful), *settings]
        # A test that the change migrates may well fail in its old form, unless new settings hid its failure.
        migrated = {name for file in files if file.doubtful and not settings for name in file.kept}
        if missing or restored:
            earlier = await run(await self._restore(restored)) if restored else now
            if failing := self._find_failing(earlier, baseline, files, set(missing), migrated):
                detail = f"the base's version of a lost test does not pass: {join_first(failing, 5)}"
                output = f"{_ADVICE}\n\n{excerpt_output(earlier.log)}"
                return CheckResult(result.command, False, detail, output, log=earlier.log)
        untested = {file.edit.path for file in files if not _is_covered(file, baseline)}
        detail = result.detail
        if obsolete := sum(len(file.obsolete - {WHOLE_FILE}) for file in files):
            detail += f"; {counted(obsolete, 'lost test calls', 'lost tests call')} removed code"
        if any(edit.path not in untested for edit in restored):
            detail += "; the base's version of any other lost test still passes"
        return replace(result, detail=detail, tested_exceptions=tuple(sorted(gates.keys() - untested)))

    def _list_missing(self, now: CheckRun, baseline: CheckRun | None) -> list[TestId]:
        """Return the tests that passed on the base and no longer run, unless the user allows that."""
        return compare_reports(now, baseline, self.entries, self.allow).lost

    def _find_failing(
        self,
        run: CheckRun,
        baseline: CheckRun | None,
        files: Sequence[ExceptedFile],
        missing: set[TestId],
        migrated: set[str],
    ) -> list[str]:
        """Name the lost tests that did not pass in a run of their base versions."""
        doubtful = {name for file in files for name in file.doubtful}
        if not (baseline and baseline.report and run.report):
            passed = judge_run("", run, baseline).passed
            return [] if passed else sorted(doubtful - {WHOLE_FILE}) or sorted(self._gates_by_path)
        worse = compare_reports(run, baseline, self.entries)
        failing = (
            *(test for test in worse.failing if not has_name(test, migrated)),
            *(test for test in (*worse.failing, *worse.lost) if test in missing or has_name(test, doubtful)),
        )
        return list(dict.fromkeys(format_test_id(test) for test in failing if not _is_obsolete(test, files)))

    async def _restore(self, edits: Sequence[FileEdit]) -> list[Entry]:
        """Return the entries with these files' tests as the base has them."""
        paths = {path for edit in edits for path in (edit.old_path, edit.path)}
        entries = [entry for entry in self.entries if entry.path not in paths]
        for edit in edits:
            if edit.new_file and edit.path.endswith(".rs") and not is_test(edit.path):
                # The file's code must stay as changed. With no module of tests to put back, nothing compiles.
                _, start, tests = edit.old.partition(RUST_TESTS)
                text = edit.new.partition(RUST_TESTS)[0] + (start + tests or b'compile_error!("no tests");')
                file = File(edit.new_file.mode, await self.repo.write(text))
                own = [entry for entry in self.entries if entry.path in (edit.old_path, edit.path)]
                entries += (replace(entry, new=file) if entry.new else entry for entry in own)
        return sorted(set(entries), key=lambda entry: entry.path)


def _read_files(edits: Sequence[FileEdit], gates: dict[str, set[str]]) -> list[ExceptedFile]:
    removed = find_removed_code(edits)
    gained: dict[str, WrittenTest] = {}
    for edit in edits:
        had = count_tests(edit.old_path, edit.old).tests
        gained |= {it.name: it for it in split_tests(edit.path, edit.new).tests if it.name not in had}
    return [
        read_excepted_file(edit, gained, removed)
        for edit in edits
        if edit.old_file and gates.get(edit.path, set()) - {"test-config"}
    ]


def _is_obsolete(test: TestId, files: Collection[ExceptedFile]) -> bool:
    doubtful = any(has_name(test, file.doubtful) for file in files)
    return not doubtful and any(file.explains(test) for file in files)


def _is_covered(file: ExceptedFile, baseline: CheckRun | None) -> bool:
    """Tell whether the check runs each test that is in doubt, as far as its report shows."""
    if not (baseline and baseline.report):
        return True
    ran = baseline.report.passed + baseline.report.failed
    return all(any(has_name(test, [name]) for test in ran) for name in file.doubtful - {WHOLE_FILE})
