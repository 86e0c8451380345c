import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.review.findings.quotes import QuotedFile

CODE = "def f(x):\n    if x:\n        return 1\n    return 2\n\n\ndef g(x):\n    return 2\n"


def quotable(text):
    return QuotedFile("a.py", "blob", text.encode())


@given(
    above=st.integers(0, 30), newline=st.sampled_from(["\n", "\r\n"]), mark=st.sampled_from(["", "\ufeff"])
)
def test_place_and_identity_follow_the_code_however_the_file_is_saved(above, newline, mark):
    code = quotable(mark + ("# \f\n" * above + CODE).replace("\n", newline))

    lines = code.find("if x:\n  return  1", near=1)

    assert lines == range(above + 2, above + 4)
    assert code.identity("correctness", lines) == quotable(CODE).identity("correctness", range(2, 4))


def test_repeated_code_is_told_apart():
    code = quotable(CODE)
    first, second = code.find("return 2", near=5), code.find("return 2", near=7)

    assert (first.start, second.start) == (4, 8)
    assert code.identity("correctness", first) != code.identity("correctness", second)
    assert code.find(" \n", near=1) is None


@pytest.mark.parametrize(
    ("quote", "suggestion", "expected"),
    [
        ("        return 1", "        return 3\n", "        return 3"),
        ("return 1", "        return 3", "        return 3"),
        ("return 1", "log()\nreturn 3", "        log()\n        return 3"),
        ("if x:\n        return 1", "if not x:\n        return 1", "    if not x:\n        return 1"),
        ("if x:\n    return 1", "if not x:\n    return 1", "    if not x:\n        return 1"),
        ("    return 1", "    log()\n    return 3", "        log()\n        return 3"),
        ("if x", "if x > 0", "    if x > 0:"),
        ("        return 1", "return 3", "        return 3"),
        ("x:\n  return 1", "y:\n        return 1", "    if y:\n        return 1"),
    ],
)
def test_a_suggestion_becomes_whole_lines_that_parse(quote, suggestion, expected):
    code = quotable(CODE)

    assert code.replacement(code.find(quote, near=1), quote, suggestion) == expected


def test_an_error_that_the_file_already_had_does_not_cost_the_suggestion():
    code = quotable(f"print 'old'\n{CODE}")

    assert code.replacement(range(4, 5), "return 1", "return 3") == "        return 3"
