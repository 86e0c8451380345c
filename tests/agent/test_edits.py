import codecs

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.agent.tools.edits import EditError, replace_content, replace_text
from bot.git.errors import TreeError

BOM = codecs.BOM_UTF8
LINES = st.lists(st.tuples(st.text("ab é\t\f\x85", max_size=5), st.sampled_from(["\n", "\r\n"])), max_size=6)
SAVED_AS = st.sampled_from(
    [(b"", "utf-8"), (BOM, "utf-8"), (b"", "latin-1"), (codecs.BOM_UTF16_LE, "utf-16-le")]
)


def joined(lines):
    return "".join(text + end for text, end in lines)


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"a\r\nb\r\nc\r\n", "a\nb", "a\nx\nb", b"a\r\nx\r\nb\r\nc\r\n"),
        (b"a\r\nb", "b", "b\nc", b"a\r\nb\r\nc"),
        (b"a\r\nb\r\n", "\nb", "", b"a\r\n"),
        (b"a\nb\n", "a\r\nb", "x\r\ny", b"x\ny\n"),
        (b"a\nb\r\nc\nd\r\n", "a\nb\nc\nd\n", "z\na\nb\nC\nd\n", b"z\na\nb\r\nC\nd\r\n"),
        (BOM + b"a\fb", "a", "x", BOM + b"x\fb"),
        (b"caf\xe9 = 1\n", "café = 1", "café = 'è'", b"caf\xe9 = '\xe8'\n"),
        (b"a.b", ".", r"\1\n", rb"a\1\nb"),
    ],
)
def test_an_edit_is_written_as_the_file_is(before, old, new, after):
    assert replace_text(before, old, new) == (after, 1)


def test_replace_all_follows_the_line_end_of_each_place():
    assert replace_text(b"x\nx\r\n", "x", "y\nz", every=True) == (b"y\nz\ny\r\nz\r\n", 2)


@pytest.mark.parametrize(
    ("before", "old", "new", "message"),
    [
        (b"x\r\nx\nx\n", "x\n", "y", "matches 3 times"),
        (b"aaa", "aa", "b", "matches 2 times"),
        (b"top\nif x:\n\treturn total\n", "if x:\n  return totals", "", "are:\n2\tif x:\n3\t\treturn total"),
        (b"abc", "xyz", "", "Nothing in the file"),
        (b"abc", "", "x", "is empty"),
        (b"abc", "b", "b", "the same"),
        (b"caf\xe9", "caf", "€", "cannot hold '€'"),
    ],
)
def test_an_edit_that_is_in_doubt_is_refused_with_the_reason(before, old, new, message):
    with pytest.raises(EditError, match=message):
        replace_text(before, old, new)


def test_an_edit_that_would_make_a_huge_file_is_refused_before_it_is_made():
    with pytest.raises(TreeError, match="over the limit"):
        replace_text(b"x" * 100_000, "x", "y" * 100_000, every=True)


@pytest.mark.parametrize(
    ("before", "content", "after"),
    [
        (b"", "a\r\nb\n", b"a\r\nb\n"),
        (BOM + b"a\r\n", "\ufeffé\nb\n", BOM + "é\r\nb\r\n".encode()),
        (b"\xe9\n", "è\r\n", b"\xe8\n"),
        (b"a\nb\r\nc\n", "b\nc\nd\n", b"b\r\nc\nd\n"),
    ],
)
def test_a_rewrite_keeps_the_files_form(before, content, after):
    assert replace_content(before, content) == after


@given(LINES, LINES, LINES, LINES, SAVED_AS, st.sampled_from(["", "no final newline"]))
def test_no_edit_alters_a_byte_outside_its_range(head, middle, new, tail, saved_as, last):
    mark, encoding = saved_as
    before, after = mark + f"é{joined(head)}".encode(encoding), (joined(tail) + last).encode(encoding)
    old, wanted = f"<{joined(middle)}>", f"[{joined(new)}]".replace("\r", "")
    result, _ = replace_text(before + old.encode(encoding) + after, old.replace("\r", ""), wanted)
    assert result.startswith(before)
    assert result.endswith(after)
    assert result[len(before) : len(result) - len(after)].decode(encoding).replace("\r", "") == wanted


@given(LINES.filter(bool), SAVED_AS)
def test_writing_back_what_was_read_changes_nothing(lines, saved_as):
    mark, encoding = saved_as
    data = mark + joined(lines).encode(encoding)
    assert replace_content(data, joined(lines).replace("\r", "")) == data
