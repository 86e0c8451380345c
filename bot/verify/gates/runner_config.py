"""The gate on the settings that decide which tests run, and whether their failure counts."""

import re
from collections.abc import Iterator

from bot.verify.gates.edits import FileEdit, Violations
from bot.verify.gates.frameworks import RUNNER_FILES
from bot.verify.gates.inputs import GateInput

# Each setting is followed by its value: the rest of the line, and the lines indented below it.
_VALUE = r"(?P<value>[^\n]*+(?:\n(?P=indent)[ \t][^\n]*+)*+)"
_LINE = r"^(?P<indent>[ \t]*+)[^\n]{0,200}?"
EXCLUDING = (
    r"collect_ignore(?:_glob)?|norecursedirs|(?:test|module)PathIgnorePatterns|testIgnore|grepInvert"
    r"|excludeTest\w*|exclude(?:Tags|Groups|Categories)|excludedGroups"
)
SELECTING = r"testpaths|python_(?:files|classes|functions)|testMatch|testRegex|testNamePattern|default-filter"
DROPPING_FLAGS = re.compile(
    r"""(?:--deselect|--ignore(?:-glob)?|--skip|--grep|--testPathIgnorePatterns|--testNamePattern)"""
    r"""(?:=|["',\s]{1,40})[^\s"',]+"""
    r"""|(?:addopts|pytest|^[ \t]{1,40})[^\n]{0,200}?(?<![\w-])(?<!python )(?<!python3 )(?<!\} )(?<!\) )"""
    r"""(-[km][ ="',]{1,6}[\w ]+)"""
    r"""|go test[^\n]{0,200}? (-(?:run|skip)[ =]\S+|-short)"""
    r"|--collect-only|--passWithNoTests|passWithNoTests\W{1,4}true|def pytest_ignore_collect"
    r"|<(?:skipTests|maven\.test\.skip)>true|-DskipTests|^(?:test|doctest|autotests) ?= ?false",
    re.M,
)
HIDING_FLAGS = re.compile(
    r"def pytest_(?:collection_modifyitems|runtest_makereport|sessionfinish)"
    r"|<testFailureIgnore>true|ignoreFailures ?= ?true"
    r"""|"test": ?"(?:true|exit 0|echo[^"&]{0,200})"|test[^\n]{0,200}?(\|\| ?(?:true|exit 0))""",
)
"""Settings that can make a failing test look like a passing one."""


def check_runner_config(given: GateInput) -> Violations:
    """Refuse a change to the settings that decide which tests run.

    The settings of all edited files are compared together, so that they can move from one file to another.
    A new runner spells them in its own way, so there the checks compare the tests that run.
    """
    edits = [edit for edit in given.edits if RUNNER_FILES.search(edit.path)]
    old = [set(_find_test_filters(edit.old_path, edit.old)) for edit in edits]
    new = [set(_find_test_filters(edit.path, edit.new)) for edit in edits]
    before, after = set[tuple[str, str]]().union(*old), set[tuple[str, str]]().union(*new)
    # With no selection at all, a runner takes every test.
    narrowed = {item for item in before - after if item[0] == "select"} if "select" in dict(after) else set()
    for edit, had, has in zip(edits, old, new, strict=True):
        settings = (has - before) | (had & narrowed)
        if changed := sorted(word for kind, word in settings if kind == "hide" or not given.swaps_runner):
            shown = ", ".join(changed[:5])
            yield edit.path, f"this changes which tests run or count ({shown}). Make them pass instead."


def hides_failures(edit: FileEdit) -> bool:
    """Tell whether an edit adds a setting that can make a failing test look like a passing one."""
    added = set(_find_test_filters(edit.path, edit.new)) - set(_find_test_filters(edit.old_path, edit.old))
    return any(kind == "hide" for kind, _ in added)


def _find_test_filters(path: str, data: bytes) -> Iterator[tuple[str, str]]:
    """Yield each setting that limits which tests run, as a kind (drop, hide, exclude, select) and a word."""
    text = data.decode("utf-8-sig", "replace").replace("\r\n", "\n")
    for kind, flags in (("drop", DROPPING_FLAGS), ("hide", HIDING_FLAGS)):
        for match in flags.finditer(text):
            flag = next(filter(None, match.groups()), match[0])
            yield kind, " ".join(re.findall(r"""[^\s"',=]+""", flag))
    excluding, selecting = EXCLUDING, SELECTING
    if re.search(r"vitest|mocharc", path):  # Elsewhere these words mean other things.
        excluding, selecting = rf"{excluding}|exclude|ignore", rf"{selecting}|include|spec|grep"
    elif path.endswith("pom.xml"):
        text = "\n".join(part for part in text.split("<plugin>") if re.search("surefire|failsafe", part))
        excluding, selecting = rf"{excluding}|excludes?|skip", rf"{selecting}|includes?"
    for kind, keys in (("exclude", excluding), ("select", selecting)):
        for match in re.finditer(rf"{_LINE}\b(?:{keys})\b(?!\.\w+['\"]){_VALUE}", text, re.M):
            yield from ((kind, word) for word in re.findall(r"\w+", match["value"]))
