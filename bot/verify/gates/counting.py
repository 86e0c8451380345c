"""Counts a file's tests, assertions and skips by how the common frameworks spell them."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import PurePosixPath

from bot.core.testfiles import is_test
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


def count_tests(path: str, data: bytes) -> SuiteCounts:
    """Count the tests, assertions and skips in a file. All are zero if it is not a test file."""
    name = PurePosixPath(path)
    syntax = SYNTAX_BY_SUFFIX.get(name.suffix)
    if not syntax or not (is_test(path) or (syntax is RUST and b"test" in data)):
        return SuiteCounts()
    code = _strip_comments_and_strings(data.decode("utf-8-sig", "replace").replace("\r\n", "\n"), syntax)
    starts = list(_find_python_tests(code) if syntax is PYTHON else _find_tests(code, syntax))
    # Rust keeps tests below the code, whose own assertions are not a test's.
    first = 0 if is_test(path) else starts[0][0] if starts else len(code)
    assertions = [match.start() for match in re.compile(syntax.assertion, re.M).finditer(code, first)]
    assertions_by_test: Counter[str] = Counter()
    for (start, test), (end, _) in pairwise([*starts, (len(code), "")]):
        assertions_by_test[test] += bisect_left(assertions, end) - bisect_left(assertions, start)
    names = [test for _, test in starts]
    vacuous = (*VACUOUS, ASSERTED_TUPLE) if syntax is PYTHON else VACUOUS
    return SuiteCounts(
        Counter(set(names) if syntax is PYTHON else names),  # Python's second definition hides the first.
        assertions_by_test,
        len(assertions),
        len({match.start() for form in vacuous for match in re.finditer(form, code[first:], re.M)}),
        len(re.findall(syntax.skip, code, re.M)),
    )


def _strip_comments_and_strings(text: str, syntax: FrameworkSyntax) -> str:
    """Drop comments, and turn each string into one word that no keyword matches."""

    def blank(match: re.Match[str]) -> str:
        return "" if match["comment"] else '"_' + "_".join(re.findall(r"\w+", match[0])) + '"'

    return re.sub(syntax.comment_or_string, blank, text)


def _find_tests(code: str, syntax: FrameworkSyntax) -> Iterator[tuple[int, str]]:
    for match in re.finditer(syntax.test, code, re.M):
        yield match.start(), (match["name"] or "").strip('"_')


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
