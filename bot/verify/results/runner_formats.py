"""Reads test results from what the runners write when they write no JUnit XML."""

import json
import re
from pathlib import Path

from bot.verify.results.junit import BadReport, Status, SuiteReport

UNNAMED = "(a test that the output does not name)"

_UNITTEST_SUMMARY = re.compile(
    r"^Ran (\d{1,7}) tests? in \S+\n\n(?:OK|FAILED|NO TESTS RAN)(.*)", re.MULTILINE
)
_UNITTEST_FAILURE = re.compile(
    r"^={70}\n(?:FAIL|ERROR|UNEXPECTED SUCCESS): (\S+) \((\S+)\)(.*)", re.MULTILINE
)
_PYTEST_SUMMARY = re.compile(r"^(?:=+ )?((?:\d+ [a-z ]+, )*\d+ [a-z ]+) in \d+\.\d+s\b", re.MULTILINE)
_PYTEST_FAILURE = re.compile(r"^(?:FAILED|ERROR) (\S+\.py)(?:::(.+?))?(?: - .*)?$", re.MULTILINE)
_GO_LINE = re.compile(r"--- (PASS|FAIL|SKIP): (\S+) \(\d[\d.]*s\)$|^(ok  |FAIL)\t(\S+)", re.MULTILINE)
_CARGO_LINE = re.compile(
    r"^ +(?:Running (?:unittests )?\S+ \(.*?([^/]+?)(?:-[0-9a-f]{16})?\)|(Doc-tests \S+))$"
    r"|^test (.+?)(?: - should panic)? \.\.\. (ok|FAILED|ignored)\b"
    r"|^test result: \w+\. (\d{1,7}) passed; (\d{1,7}) failed; (\d{1,7}) ignored",
    re.MULTILINE,
)
_TAP_LINE = re.compile(
    r"^ *(ok|not ok) \d+ - (.*?)( # (?:SKIP|TODO).*)?\n *---\n *duration_ms: .*\n( *type: 'suite')?",
    re.MULTILINE,
)
_SPEC_LINE = re.compile(r"^( *)([✔✖﹣⚠▶]) (.*?)(?: \([\d.]+ms\))?( # .*)?$", re.MULTILINE)
_SPEC_RECAP = re.compile(r"^✖ failing tests:\n(?:\n|(?:[ ✖]|test at ).*\n)*", re.MULTILINE)


def read_jest_json(file: Path, root: Path) -> SuiteReport:
    """Read the JSON that Jest and Vitest write. A test's place is its file's path from `root`."""
    statuses: dict[str, Status] = {"passed": "passed", "failed": "failed"}
    report = SuiteReport()
    try:
        for suite in json.loads(file.read_bytes())["testResults"]:
            place = suite["name"].removeprefix(f"{root}/")
            tests = suite["assertionResults"]
            for test in tests:
                message = "\n".join(test.get("failureMessages") or ())
                report.add(
                    (place, test["fullName"].strip()), statuses.get(test["status"], "skipped"), message
                )
            if suite.get("status") == "failed" and all(test["status"] != "failed" for test in tests):
                report.add((place, ""), "failed", suite.get("message") or "")
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise BadReport(f"wrote a report that is not Jest's JSON ({error})") from None
    return report


def read_unittest(output: str) -> SuiteReport:
    """Read failures by name and the other tests by number, which is all that unittest always prints."""
    report = SuiteReport()
    start = 0
    for summary in _UNITTEST_SUMMARY.finditer(output):
        text = output[start : summary.start()]
        start = summary.end()
        failures = [] if "\nOK" in summary[0] else _UNITTEST_FAILURE.findall(text)
        for name, place, subtest in failures:
            report.add((place.removesuffix(f".{name}"), name + subtest), "failed")
        skipped = sum(map(int, re.findall(r"(?:skipped|expected failures)=(\d{1,7})", summary[2])))
        failed = {(name, place) for name, place, _ in failures if not name.endswith(("Class", "Module"))}
        report.skipped["unittest", UNNAMED] += skipped
        report.passed["unittest", UNNAMED] += max(int(summary[1]) - skipped - len(failed), 0)
    return report


def read_pytest(output: str, reported: int) -> SuiteReport:
    """Read the runs that left no report: failures by name, and the other tests by number.

    A run overwrites the report of the one before it, so the `reported` runs are taken to be the last.
    """
    report = SuiteReport()
    summaries = [found for found in _PYTEST_SUMMARY.finditer(output) if "collected" not in found[1]]
    start = 0
    for summary in summaries[: max(len(summaries) - reported, 0)]:
        for test in _PYTEST_FAILURE.findall(output[start : summary.start()]):
            report.add(test, "failed")
        start = summary.end()
        for count, status in re.findall(r"(\d{1,7}) (passed|skipped)", summary[1]):
            (report.passed if status == "passed" else report.skipped)["pytest", UNNAMED] += int(count)
    return report


def read_node_test(output: str) -> SuiteReport:
    """Read the output of `node --test`: TAP up to Node 22, and the `spec` reporter's after that."""
    results: list[tuple[str, Status]] = []
    for mark, name, directive, suite in _TAP_LINE.findall(output):
        if mark != "ok" or not suite:
            results.append((name, "skipped" if directive else "passed" if mark == "ok" else "failed"))
    if re.search(r"^\N{INFORMATION SOURCE} tests \d+$", output, re.MULTILINE):
        groups = set()
        for indent, mark, name, directive in _SPEC_LINE.findall(_SPEC_RECAP.sub("", output)):
            if mark == "▶":
                groups.add((indent, name))
            elif mark == "✖" or (indent, name) not in groups:
                results.append((name, "skipped" if directive else "failed" if mark == "✖" else "passed"))
    report = SuiteReport()
    for name, status in results:
        # Node counts a file with no tests as one test that passes, which would hide that its last one went.
        if status != "passed" or not re.fullmatch(r"\S+\.[cm]?[jt]s", name):
            report.add(("", name), status)
    return report


def read_go_test(output: str) -> SuiteReport:
    """Read the output of `go test -v`, which names a package after its tests."""
    statuses: dict[str, Status] = {"PASS": "passed", "FAIL": "failed", "SKIP": "skipped"}
    report = SuiteReport()
    tests: list[tuple[str, Status]] = []
    for mark, name, ending, package in _GO_LINE.findall(output):
        if mark:
            tests.append((name, statuses[mark]))
            continue
        if ending == "FAIL" and all(status != "failed" for _, status in tests):
            tests.append(("", "failed"))
        for test, status in tests:
            # In a package that passes, a failure is only something that a test printed.
            if ending == "FAIL" or status != "failed":
                report.add((package, test), status)
        tests = []
    return report


def read_cargo_test(output: str) -> SuiteReport:
    """Read the output of `cargo test`. Under `-q` or `--nocapture`, its totals stand in for the names."""
    statuses: dict[str, Status] = {"ok": "passed", "FAILED": "failed", "ignored": "skipped"}
    report = SuiteReport()
    place = ""
    tests: list[tuple[str, str]] = []
    for binary, documentation, name, mark, *totals in _CARGO_LINE.findall(output):
        if binary or documentation:
            place = binary or documentation
        elif name:
            tests.append((re.sub(r" \(line \d+\)", "", name), mark))
        else:
            for (wanted, status), total in zip(statuses.items(), totals, strict=True):
                names = [test for test, found in tests if found == wanted]
                for test in names if len(names) == int(total) else [UNNAMED] * int(total):
                    report.add((place, test), status)
            tests = []
    return report
