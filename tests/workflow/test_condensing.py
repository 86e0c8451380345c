import difflib
import re

from hypothesis import given
from hypothesis import strategies as st

from bot.workflow.changes.condensing import build_line_mapper, condense_diff
from bot.workflow.changes.forms import MAX_CHARACTERS


def diff_between(old, new):
    rows = difflib.unified_diff(old, new, "a/f", "b/f", n=0, lineterm="")
    return "".join(f"{row}\n" for row in ["diff --git a/f b/f", *rows])


def test_identical_edits_are_shown_once_and_a_change_of_indentation_still_shows():
    old = ["  a", "x", "    a", "y", "  b", "z"]
    new = ["  A", "x", "    A", "y", "    b", "z", "    added"]

    assert (
        condense_diff(diff_between(old, new))
        == "+++ b/f\n@@ 1, 3\n-a\n+A\n@@ 5\n-b\n+  b\n@@ 7\n+    added\n"
    )


def test_edits_of_one_form_share_their_old_side_and_an_odd_one_stands_first():
    old = ["  eq(a, 1)", "  eq(b[0], 2)", "x", "eq(a, 1)", "y", "eq(c, 3)", "z", "eq(d == e, 4)"]
    new = ["  is a == 1", "  is b[0] == 2", "x", "is a == 1", "y", "is c != 3", "z", "is d == e == 4"]

    assert condense_diff(diff_between(old, new)).splitlines() == [
        "+++ b/f",
        *("@@ 6", "-eq(c, 3)", "+is c != 3"),
        *("@@ 8", "-eq(d == e, 4)", "+is d == e == 4"),
        *("@@ form", "-eq(«1», «2»)", "+is «1» == «2»", "1, 4: is a == 1", "2: is b[0] == 2"),
    ]


def test_code_that_takes_the_place_of_a_blank_line_keeps_its_indentation():
    assert condense_diff(diff_between([""], ["    return"])) == "+++ b/f\n@@ 1\n-\n+    return\n"


def test_only_indentation_is_taken_from_a_line_that_looks_blank():
    old = ["  f(a)", "x", "  f(b)", "y", "  c"]
    new = ["  g(a", "\xa0", "  )", "x", "  g(b", "\xa0", "  )", "y", "  C", "\f"]

    shown = condense_diff(diff_between(old, new))

    assert "\n1: g(a\n+\xa0\n+)\n" in shown and "\n+C\n+\f\n" in shown


def test_a_long_statement_is_shown_whole_however_few_its_tokens():
    old = [f"f({name * MAX_CHARACTERS})" for name in "ab"]
    assert "@@ form" not in condense_diff(diff_between(old, [f"g{line[1:]}" for line in old]))


def readings(texts, code):
    """Every way to fill the gaps between the texts so as to get the code."""
    first, *rest = texts
    if not (rest and code.startswith(first)):
        return [[]] if [code] == texts else []
    code = code[len(first) :]
    return [[code[:end], *more] for end in range(len(code) + 1) for more in readings(rest, code[end:])]


def old_sides(shown):
    """By new line number, as a reader who has only the condensed diff must work them out."""
    for block in re.split(r"(?m)^@@ ", shown)[1:]:
        head, *rows = re.split(r"(?m)^(?=\d)", block.partition("\n")[2])
        old, new = ("\n".join(re.findall(rf"(?m)^[{mark}](.*)", head)) for mark in "-+")
        if not block.startswith("form"):
            yield from ((int(line), old) for line in block.partition("\n")[0].split(", "))
        for lines, _, result in (row[:-1].replace("\n+", "\n").partition(": ") for row in rows):
            (parts,) = readings(re.split(r"«\d»", new), result)
            before = re.sub(r"«(\d)»", lambda found, parts=parts: parts[int(found[1]) - 1], old)
            yield from ((int(line), before) for line in lines.split(", "))


CODE = st.lists(st.sampled_from(["a", "b1", " == ", "=", ", ", "f(x)", "'('", "«1»"]), min_size=1, max_size=3)
REWRITES = [("eq({}, {})", "is {} == {}"), ("eq(\n  {},\n  {}\n  )", "is {}=={}"), ("eq({}, {})", "is({}{})")]


@given(st.lists(st.tuples(st.sampled_from(REWRITES), CODE, CODE), max_size=8))
def test_each_old_text_can_be_told_from_the_condensed_diff(edits):
    old, new, expected = [], [], {}
    for number, (rewrite, *values) in enumerate(edits):
        before, after = (side.format(*map("".join, values)) for side in rewrite)
        expected[len(new) + 1] = before
        old += [*before.split("\n"), f"# {number}"]
        new += [after, f"# {number}"]

    assert dict(old_sides(condense_diff(diff_between(old, new)))) == expected


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 2)), max_size=12))
def test_a_line_that_stays_is_found_after_the_edits(steps):
    old, new = [f"line {number}" for number in range(len(steps))], []
    for line, (kept, added) in zip(old, steps, strict=True):
        new += [line] * kept + ["added"] * added

    moved = build_line_mapper(diff_between(old, new))

    assert all(new[moved(number) - 1] == line for number, line in enumerate(old, 1) if line in new)
