"""Counts a file's tests, assertions and skips by how the common frameworks spell them."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from posixpath import splitext

from bot.core.testfiles import is_test
from bot.syntax.source import get_indent
from bot.verify.gates.frameworks import (
    ASSERTED_TUPLE,
    PYTHON,
    RUST,
    SYNTAX_BY_SUFFIX,
    VACUOUS,
    FrameworkSyntax,
)


@dataclass(frozen=True)
class SuiteCounts:
    """The tests, assertions and skips in one file's source. A `vacuous` assertion cannot fail."""

    tests: Counter[str] = field(default_factory=Counter)
    assertions_by_test: Counter[str] = field(default_factory=Counter)
    """The assertions from each test's start to the next one's."""
    assertions: int = 0
    vacuous: int = 0
    skips: int = 0


@dataclass(frozen=True)
class WrittenTest:
    """The code of one test with its decorators, without comments and with each string as one word."""

    name: str
    code: str
    assertions: int = 0
    """Those that can fail."""
    skips: int = 0

    def is_weaker_than(self, other: "WrittenTest") -> bool:
        return self.assertions < other.assertions or self.skips > other.skips


@dataclass(frozen=True)
class SuiteSource:
    """A file's code, split into its tests and the rest."""

    tests: list[WrittenTest]
    shared: WrittenTest
    """What lies outside the tests, such as imports and fixtures."""


def count_tests(path: str, data: bytes) -> SuiteCounts:
    """Count the tests, assertions and skips in a file. All are zero if it is not a test file."""
    if not (syntax := _choose_syntax(path, data)):
        return SuiteCounts()
    code = _strip_comments_and_strings(data, syntax)
    starts = list(_find_tests(code, syntax))
    # Rust keeps tests below the code, whose own assertions are not a test's.
    first = 0 if is_test(path) else starts[0][0] if starts else len(code)
    assertions = [match.start() for match in re.compile(syntax.assertion, re.M).finditer(code, first)]
    assertions_by_test: Counter[str] = Counter()
    for (start, test), (end, _) in pairwise([*starts, (len(code), "")]):
        assertions_by_test[test] += bisect_left(assertions, end) - bisect_left(assertions, start)
    names = [test for _, test in starts]
    return SuiteCounts(
        Counter(set(names) if syntax is PYTHON else names),  # Python's second definition hides the first.
        assertions_by_test,
        len(assertions),
        _count_vacuous(code[first:], syntax),
        len(re.findall(syntax.skip, code, re.M)),
    )


def split_tests(path: str, data: bytes) -> SuiteSource:
    """Split a file into its tests and the rest. It has no tests if it is not a test file."""
    if not (syntax := _choose_syntax(path, data)):
        return SuiteSource([], WrittenTest("", ""))

    def measure(name: str, code: str) -> WrittenTest:
        assertions = len(re.findall(syntax.assertion, code, re.M)) - _count_vacuous(code, syntax)
        return WrittenTest(name, code, assertions, len(re.findall(syntax.skip, code, re.M)))

    code = _strip_comments_and_strings(data, syntax)
    tests, shared, end = [], [], 0
    for offset, name in _find_tests(code, syntax):
        line = code.rfind("\n", 0, offset) + 1
        start = _find_decorators_start(code, line, end)
        shared.append(code[end:start])
        stop = find_block_end(code, line, max(offset, code.find(name.rpartition(".")[2], offset)))
        tests.append(measure(name, code[start:stop].strip()))
        end = max(end, stop)
    return SuiteSource(tests, measure("", "".join([*shared, code[end:]])))


def find_block_end(code: str, line: int, offset: int) -> int:
    """Return where a block ends, by its indentation. It starts at `line`, and includes `offset`."""
    indent = len(get_indent(code, line))
    after = re.compile(rf"\n[ \t]{{0,{indent}}}(?=[^\s)\]{{}}])").search(code, offset)
    return after.start() if after else len(code)


def _find_decorators_start(code: str, line: int, floor: int) -> int:
    """Return where the decorators or attributes above a line start. They are no earlier than `floor`."""
    indent = re.escape(get_indent(code, line))
    start = line
    while line > floor + 1:
        end, line = line, code.rfind("\n", 0, line - 1) + 1
        if re.match(rf"{indent}(?:@|#?\[)", code[line:end]):
            start = line
        elif not re.match(rf"{indent}[\s)\]]", code[line:end]):
            break
    return start


def _choose_syntax(path: str, data: bytes) -> FrameworkSyntax | None:
    syntax = SYNTAX_BY_SUFFIX.get(splitext(path)[1])
    return syntax if is_test(path) or (syntax is RUST and b"test" in data) else None


def _count_vacuous(code: str, syntax: FrameworkSyntax) -> int:
    forms = (*VACUOUS, ASSERTED_TUPLE) if syntax is PYTHON else VACUOUS
    return len({match.start() for form in forms for match in re.finditer(form, code, re.M)})


def _strip_comments_and_strings(data: bytes, syntax: FrameworkSyntax) -> str:
    """Drop comments, and turn each string into one word that no keyword matches."""

    def blank(match: re.Match[str]) -> str:
        return "" if match["comment"] else '"_' + "_".join(re.findall(r"\w+", match[0])) + '"'

    return re.sub(syntax.comment_or_string, blank, data.decode("utf-8-sig", "replace").replace("\r\n", "\n"))


def _find_tests(code: str, syntax: FrameworkSyntax) -> Iterator[tuple[int, str]]:
    if syntax is PYTHON:
        return _find_python_tests(code)
    return ((it.start(), (it["name"] or "").strip('"_')) for it in re.finditer(syntax.test, code, re.M))


def _find_python_tests(code: str) -> Iterator[tuple[int, str]]:
    """Yield the offset and name of each test that a runner collects.

    A class is collected if it has a base class, or a name that starts with Test.
    """
    owner, collected = "", True
    for match in re.finditer(PYTHON.test, code, re.M):
        if match["owner"]:
            owner = match["owner"] + "."
            collected = owner.startswith("Test") or match["base"] not in (None, "object")
        elif not match["indent"]:
            yield match.start(), match["name"]
        elif collected:
            yield match.start(), owner + match["name"]
