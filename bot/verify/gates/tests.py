"""Gates against deleting, skipping or weakening tests. They count over a whole change, so tests can move."""

import re
from collections import Counter
from pathlib import PurePosixPath

from bot.core.testfiles import is_test
from bot.core.text.wording import join_first
from bot.verify.gates.edits import FileEdit, Violations
from bot.verify.gates.frameworks import SYNTAX_BY_SUFFIX
from bot.verify.gates.inputs import GateInput


def check_deleted_tests(given: GateInput) -> Violations:
    """Refuse a change that deletes tests, or renames their file so that the runner misses them."""
    fewer = sum(old.tests.total() - new.tests.total() for _, old, new in given.tests) > 0
    present = Counter(test for _, _, new in given.tests for test in new.tests.elements())
    for edit, old, new in given.tests:
        if old.tests and _is_no_longer_collected(edit) and not given.swaps_runner:
            yield edit.path, f"the test runner finds {edit.old_path} but not this name. Name it as a test."
        elif fewer and old.tests.total() > new.tests.total():
            gone = _list_names(old.tests - present or old.tests - new.tests)
            yield edit.path, f"tests were deleted, or are no longer collected: {gone}. Keep and migrate them."
        elif not (edit.new_file or old.tests) and edit.old.strip() and is_test(edit.path):
            yield edit.path, "a file of the test suite was deleted. Restore it."


def check_skipped_tests(given: GateInput) -> Violations:
    """Refuse a change that skips more tests, or excludes them with a Go build constraint."""
    if sum(new.skips - old.skips for _, old, new in given.tests) > 0:
        for edit, old, new in given.tests:
            if new.skips > old.skips:
                yield (
                    edit.path,
                    "a test is newly skipped, expected to fail or run alone. Make it pass instead.",
                )
    for edit in given.edits:
        if (
            edit.path.endswith("_test.go")
            and edit.old
            and _find_build_tags(edit.new) - _find_build_tags(edit.old)
        ):
            yield edit.path, "a new build constraint keeps these tests from running. Remove it."


def check_weakened_tests(given: GateInput) -> Violations:
    """Refuse a change that removes assertions, or makes them unable to fail."""
    fewer = sum(old.assertions - new.assertions for _, old, new in given.tests) > 0
    more_vacuous = sum(new.vacuous - old.vacuous for _, old, new in given.tests) > 0
    for edit, old, new in given.tests:
        # A deleted test takes its assertions along, and that is for the `deleted-tests` gate.
        gone = old.tests - new.tests if new.tests.total() < old.tests.total() else ()
        lost = sum(old.assertions_by_test[test] for test in gone)
        bare = Counter(
            test for test in new.tests if old.assertions_by_test[test] and not new.assertions_by_test[test]
        )
        if fewer and edit.new_file and new.assertions < old.assertions - lost:
            counts = f"from {old.assertions} to {new.assertions}"
            yield edit.path, f"assertions went {counts}. Rewrite each one; remove none."
        elif bare:
            yield edit.path, f"no assertion is left in {_list_names(bare)}. Rewrite each one; remove none."
        if more_vacuous and new.vacuous > old.vacuous:
            yield (
                edit.path,
                "an assertion can no longer fail: it is always true (a constant, a tuple, a value compared "
                "with itself), never reached, or its failure is caught. Make it test what it tested before.",
            )


def _is_no_longer_collected(edit: FileEdit) -> bool:
    def collected(path: str) -> bool:
        name = PurePosixPath(path)
        syntax = SYNTAX_BY_SUFFIX.get(name.suffix)
        return bool(syntax and re.search(syntax.test_file_name, name.name))

    return edit.path != edit.old_path and collected(edit.old_path) and not collected(edit.path)


def _find_build_tags(data: bytes) -> set[bytes]:
    lines = re.findall(rb"^//(?:go:build| \+build) (.*)", data, re.M)
    return set(re.findall(rb"!?\w+", b" ".join(lines)))


def _list_names(tests: Counter[str]) -> str:
    return join_first(sorted(name or "(unnamed)" for name in tests), 5)
