"""Reads JUnit reports, and compares one with the base's test by test."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal
from xml.etree.ElementTree import ParseError

from junitparser import JUnitXml, JUnitXmlError, TestCase, TestSuite

from bot.core.secrets.redaction import redact

MAX_REPORT_BYTES = 128 << 20
_MESSAGE_CHARS = 1500
_PARAMETERS = re.compile(r"\[.*\]$", re.DOTALL)
_SIGNATURE = re.compile(r"\A(\w+)(?:\([^()]*\)|\{[^{}]*\})(?=\[|\Z)")
"""JUnit 5 puts a method's parameter types after its name."""
Status = Literal["passed", "failed", "skipped"]
_VOLATILE = re.compile(r"/(tmp|var|private)/\S*|(0x)?[0-9a-f]*\d[0-9a-f]*", re.IGNORECASE)

TestId = tuple[str, str]
"""Its class or file, and its name."""


class BadReport(Exception):
    """A check's report is missing or unreadable. The message completes the sentence "The check ..."."""


@dataclass(frozen=True)
class SuiteReport:
    """How often each test passed, failed or was skipped in one run, with the failures' messages."""

    passed: Counter[TestId] = field(default_factory=Counter)
    failed: Counter[TestId] = field(default_factory=Counter)
    skipped: Counter[TestId] = field(default_factory=Counter)
    messages: dict[TestId, str] = field(default_factory=dict)

    @property
    def tests(self) -> set[TestId]:
        return set(self.passed + self.failed + self.skipped)

    def add(self, test: TestId, status: Status, message: str = "") -> None:
        {"passed": self.passed, "failed": self.failed, "skipped": self.skipped}[status][test] += 1
        if status == "failed" and message:
            self.messages[test] = redact(message).strip()[: 2 * _MESSAGE_CHARS]


@dataclass(frozen=True)
class Comparison:
    """The tests that do worse than on the base."""

    failing: list[TestId]
    """Those that fail, and did not on the base."""
    lost: list[TestId]
    """Those that passed on the base, and are gone or skipped."""


def read_report(path: Path) -> SuiteReport:
    """Read a JUnit XML file, or a folder of them."""
    if not (files := find_files(path, "*.xml")):
        raise BadReport("wrote no report to {junit}")
    return read_files(files)


def find_files(path: Path, pattern: str) -> list[Path]:
    """List the reports at a path. The code under test wrote them, so no link is followed."""
    found = sorted(path.rglob(pattern)) if path.is_dir() else [path]
    files = [file for file in found if file.is_file() and file.resolve() == file]
    if sum(file.stat().st_size for file in files) > MAX_REPORT_BYTES:
        raise BadReport(
            f"wrote a report of over {MAX_REPORT_BYTES >> 20} MiB; leave the tests' output out of it"
        )
    return files


def read_files(files: Sequence[Path]) -> SuiteReport:
    """Read JUnit XML files into one report."""
    report = SuiteReport()
    for file in files:
        _read_file(file, report)
    return report


def _read_file(file: Path, report: SuiteReport) -> None:
    try:
        root = JUnitXml.fromfile(str(file))
    except (ParseError, JUnitXmlError, LookupError, ValueError) as error:
        raise BadReport(f"wrote a report that is not JUnit XML ({error})") from None
    # Read as a suite, since Node puts tests that are in none directly under the root.
    case: TestCase
    for case in TestSuite.fromelem(root):  # type: ignore[no-untyped-call]
        test = (case.classname or "", case.name or "")
        if case.is_failure or case.is_error:
            said = case.result[0]
            message = redact(said.message or "")[:_MESSAGE_CHARS]
            report.add(test, "failed", f"{message}\n{redact(said.text or '')[-_MESSAGE_CHARS:]}")
        else:
            report.add(test, "skipped" if case.is_skipped else "passed")


def merge(reports: Iterable[SuiteReport]) -> SuiteReport:
    """Add several reports up into one."""
    merged = SuiteReport()
    for report in reports:
        merged.passed.update(report.passed)
        merged.failed.update(report.failed)
        merged.skipped.update(report.skipped)
        merged.messages.update(report.messages)
    return merged


def compare(base: SuiteReport, now: SuiteReport, *, moved: bool = False, renamed: bool = False) -> Comparison:
    """Find the tests that newly fail, and those that no longer run.

    A test that is gone is paired with a new one that differs only in its parameters, or in its file if files
    were `moved`. If tests may have been `renamed`, any new test in the same class or file will do.
    """
    before, after = base.tests, now.tests
    lasting = {_strip_nested_class(place) for place, _ in before} & {
        _strip_nested_class(place) for place, _ in after
    }

    def by_name(test: TestId) -> TestId:
        return "" if moved else _strip_nested_class(test[0]), _normalize_name(test[1])

    def by_place(test: TestId) -> TestId:
        """Classes and files that only one report has count as one place."""
        return _strip_nested_class(test[0]) if _strip_nested_class(test[0]) in lasting else "", ""

    def by_name_alone(test: TestId) -> TestId:
        return "", _normalize_name(test[1])

    failing = list((now.failed - base.failed).elements())
    gone_failures = [test for test in base.failed.elements() if test not in after]
    for key in (by_name, by_name_alone) if renamed else (by_name,):
        failing, gone_failures = _pair_tests(failing, gone_failures, before, key)
    lost = list((base.passed - now.passed - (now.failed - base.failed)).elements())
    added = list((now.passed - base.passed - (base.failed + base.skipped)).elements())
    for key in (by_name, by_name_alone, by_place) if renamed else (by_name,):
        lost, added = _pair_tests(lost, added, set(now.skipped - base.skipped), key)
    return Comparison(failing, lost)


def format_test_id(test: TestId) -> str:
    """Return a test's name for a message, as `class::name`, shortened and with secrets removed."""
    return redact("::".join(filter(None, test)))[:300]


def _pair_tests(
    tests: list[TestId], partners: list[TestId], unpaired: set[TestId], key: Callable[[TestId], TestId]
) -> tuple[list[TestId], list[TestId]]:
    """Pair tests with partners of the same key, apart from the `unpaired`. Return what is left of each."""
    spare: defaultdict[TestId, list[TestId]] = defaultdict(list)
    for partner in partners:
        spare[key(partner)].append(partner)
    left = []
    for test in tests:
        if test not in unpaired and spare[key(test)]:
            spare[key(test)].pop()
        else:
            left.append(test)
    return left, [partner for group in spare.values() for partner in group]


def _strip_nested_class(place: str) -> str:
    """Return the class that holds a nested Java class."""
    return place.partition("$")[0]


def _normalize_name(name: str) -> str:
    """Remove from a test's name what may differ between runs, such as parameters and addresses."""
    name = _PARAMETERS.sub("[]", _SIGNATURE.sub(r"\1", name))
    # A name with spaces is a title that may have a value formatted into it; `test_2` is just a name.
    return _VOLATILE.sub("#", name) if re.search(r"[ /(]", name) else name
