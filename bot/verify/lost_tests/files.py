"""Reads which of a file's tests an edit loses, and which of those call code that the diff removes."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath

from bot.verify.gates.counting import SuiteSource, WrittenTest, find_block_end, split_tests
from bot.verify.gates.edits import FileEdit
from bot.verify.lost_tests.removed_code import Names
from bot.verify.results.junit import TestId

WHOLE_FILE = ""
"""Stands for the tests of a file in which none can be told apart, such as a helper or a snapshot."""
_LOCAL = re.compile(r"(?m)^[ \t]++(?:(?:const|let|var|mut) )*(\w+) :?= ")
_BINDING = re.compile(
    r"\b(?:def|class|function|func|fn|void) (\w+)|\b(\w+) *(?::[^=\n]{1,80}|:)?=(?![=>])|\w as (\w+)"
)


@dataclass(frozen=True)
class ExceptedFile:
    """A file with an exception, and the names of the tests that its base version has."""

    edit: FileEdit
    kept: frozenset[str] = frozenset()
    """Those that the edit neither deletes, skips nor weakens."""
    obsolete: frozenset[str] = frozenset()
    """Those that it loses and that call removed code."""
    doubtful: frozenset[str] = frozenset()
    """Those that it loses and that do not. Each must still pass."""

    def explains(self, test: TestId) -> bool:
        """Tell whether a test in a runner's report is an obsolete one of this file."""
        if has_name(test, self.obsolete):
            return True
        # A title may be made at run time, and then only the file can be matched.
        stem = re.escape(PurePosixPath(self.edit.old_path).stem)
        is_ours = re.search(rf"(?<![\w-]){stem}(?![\w-])", " ".join(test))
        return bool(is_ours and self.obsolete and not self.doubtful and not has_name(test, self.kept))


def read_excepted_file(
    edit: FileEdit, elsewhere: Mapping[str, WrittenTest], removed: Collection[Names]
) -> ExceptedFile:
    """Sort a file's tests by what the edit does to them. `elsewhere` has those that other files gain."""
    old, new = split_tests(edit.old_path, edit.old), split_tests(edit.path, edit.new)
    if not old.tests:
        calls = _calls_any(set(re.findall(r"\w+", edit.old.decode(errors="replace"))), removed)
        whole = frozenset([WHOLE_FILE])
        return ExceptedFile(edit, obsolete=whole) if calls else ExceptedFile(edit, doubtful=whole)
    lost, bindings = _find_lost_tests(old, new, elsewhere), _read_bindings(old.shared.code)
    doubtful = {test.name for test in lost if not _calls_any(_list_used_names(test, bindings), removed)}
    obsolete = {test.name for test in lost} - doubtful
    kept = {test.name for test in old.tests} - doubtful - obsolete
    return ExceptedFile(edit, frozenset(kept), frozenset(obsolete), frozenset(doubtful))


def has_name(test: TestId, names: Collection[str]) -> bool:
    """Tell whether a test in a runner's report has one of these names from the source."""
    words = re.findall(r"\w+", test[1].partition("[")[0])
    title = "_".join(["", *re.findall(r"\w+", test[1])])
    for name in filter(None, names):
        owner, _, own = name.rpartition(".")
        if (own in words and owner in " ".join(test)) or (title.endswith(f"_{own}") and " " in test[1]):
            return True
    return False


def _find_lost_tests(
    old: SuiteSource, new: SuiteSource, elsewhere: Mapping[str, WrittenTest]
) -> list[WrittenTest]:
    """Return the tests that are gone or weaker. Where that cannot be told, return all that may be."""
    if new.tests and new.shared.is_weaker_than(old.shared):
        return old.tests
    spare = defaultdict(list)
    for test in new.tests:
        spare[test.name].append(test)
    changed = []
    for test in old.tests:
        if test in spare[test.name]:
            spare[test.name].remove(test)
        else:
            changed.append(test)
    lost, edited = [], []
    for test in changed:
        in_place = spare[test.name].pop(0) if spare[test.name] else None
        successor = in_place or elsewhere.get(test.name)
        if not successor or successor.is_weaker_than(test):
            lost.append(test)
        elif in_place:
            edited.append(test)
    return (lost or edited) if changed else old.tests


def _read_bindings(shared: str) -> dict[str, set[str]]:
    """Map each helper, fixture, variable and alias outside the tests to the names that it uses."""
    bindings = defaultdict(set)
    for match in _BINDING.finditer(shared):
        start = shared.rfind("\n", 0, match.start()) + 1
        code = shared[start : find_block_end(shared, start, match.end())]
        bindings[match[1] or match[2] or match[3]].update(re.findall(r"\w+", code))
    return bindings


def _list_used_names(test: WrittenTest, bindings: Mapping[str, set[str]]) -> set[str]:
    """Return the names that a test uses, directly or through its file's helpers, apart from its variables."""
    used: set[str] = set()
    waiting = re.findall(r"\w+", test.code)
    while waiting:
        if (name := waiting.pop()) not in used:
            used.add(name)
            waiting += bindings.get(name, ())
    return used - set(_LOCAL.findall(test.code))


def _calls_any(used: set[str], removed: Collection[Names]) -> bool:
    return any(names <= used for names in removed)
