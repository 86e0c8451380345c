from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.verify.results.junit import Comparison, SuiteReport, compare, read_report

SAME = Comparison([], [])


def passing(*names, place="t"):
    return SuiteReport(passed=Counter((place, name) for name in names))


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("test[2027-01-02T09:00:01]", "test[2027-01-02T09:00:07]"),
        ("test[/tmp/xkqpz/a]", "test[/tmp/mmwrb/a]"),
        ("parses 3fa85f64-5717 at 1700000000", "parses 9b1deb4d-3b7d at 1700000009"),
        ("TestFile//tmp/xkqpz", "TestFile//tmp/mmwrb"),
    ],
)
def test_an_id_that_changes_from_run_to_run_is_the_same_test(before, after):
    assert compare(passing(before), passing(after)) == SAME


@pytest.mark.parametrize(
    ("before", "after", "lost"),
    [
        (["t[1]", "t[2]"], ["t[1]"], "t[2]"),
        (["t[1]", "t[2]"], ["t[3]"], "t[2]"),
        (["test_1"], ["test_2"], "test_1"),
        (["twin", "twin"], ["twin"], "twin"),
    ],
)
def test_a_test_that_is_really_gone_is_lost(before, after, lost):
    assert compare(passing(*before), passing(*after)).lost == [("t", lost)]


def test_a_skipped_test_is_not_made_up_for_by_a_new_one():
    now = SuiteReport(passed=Counter([("t", "x[2]")]), skipped=Counter([("t", "x[1]")]))
    assert compare(passing("x[1]"), now).lost == [("t", "x[1]")]


def test_a_namesake_in_another_file_stands_in_only_after_a_move():
    assert compare(passing("x"), passing("x", place="new")).lost == [("t", "x")]
    assert compare(passing("x"), passing("x", place="new"), moved=True) == SAME


def test_reports_in_a_folder_are_read_with_nested_and_bare_tests(tmp_path):
    (tmp_path / "a.xml").write_text("<testsuites><testcase name='bare'/></testsuites>")
    nested = "<testsuite><testsuite><testcase name='deep'><error/></testcase></testsuite></testsuite>"
    (tmp_path / "b.xml").write_text(nested)
    report = read_report(tmp_path)
    assert (list(report.passed), list(report.failed)) == ([("", "bare")], [("", "deep")])


TESTS = st.lists(st.tuples(st.sampled_from("ab"), st.text("x[1] ", max_size=4))).map(Counter)


@given(TESTS, TESTS, st.booleans())
def test_fewer_passing_tests_never_go_unnoticed(before, after, moved):
    assert compare(SuiteReport(before), SuiteReport(before), moved=moved) == SAME
    assert (
        len(compare(SuiteReport(before), SuiteReport(after), moved=moved).lost)
        >= before.total() - after.total()
    )
