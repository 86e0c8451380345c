"""The ways in which rules avoid a parse must give what the parse would have."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.core.data.recipes import Recipe, Rule
from bot.rewrite.rules import Rewriter
from bot.sites.matcher import Matcher
from bot.syntax.languages import detect_grammar, find_syntax_error
from bot.syntax.shortening import leave_out_unedited
from bot.syntax.source import Source, TextEdit
from bot.syntax.trees import parse_file
from tests.rewrite.rewriting import rewritten
from tests.rewrite.test_properties import FILES, FORMS, PROGRAMS, expressions

FILLER = "f(1234567890)\n" * 20
LONG_FILES = {
    "a.py": (
        "@d\ndef a():\n{long}\nclass B:\n    def c(self):\n{longer}\n    def e(self):\n{longer}"
        "        x = old(1, 2)\n\nclass F:\n    def g(self):\n{longer}"
    ),
    "a.ts": (
        "export const a = () => {{\n{long}}}\nclass B {{\n  c() {{\n{long}  }}\n  e() {{\n{long}"
        "    x = old(1, 2)\n  }}\n}}\ntest('g', function () {{\n{long}}})\n"
    ),
    "a.go": (
        "package a\n\nfunc a() {{\n{long}}}\n\nfunc (b B) e() {{\n\tif x {{\n{long}\t}}\n{long}"
        "\tx = old(1, 2)\n}}\n\nvar g = func() {{\n{long}}}\n"
    ),
}


def long_file(path):
    long, longer = (FILLER.replace("f(", f"{indent}f(") for indent in (" " * 4, " " * 8))
    return LONG_FILES[path].format(long=long, longer=longer)


def apply(rewriter, path, code):
    sites = Matcher(Recipe(langs=(detect_grammar(path),), rules=rewriter.rules)).sites(path, code.encode())
    result = rewriter.apply(path, code.encode(), sites)
    return result.data.decode(), result.doubts


@given(PROGRAMS, st.sampled_from(["neu($B, $A)", "n.eu(1, g($A))", "neu($A, $A, $B)", "neu($A).b($B)"]))
def test_a_call_that_keeps_its_arguments_is_rewritten_as_any_other(program, rewrite):
    path, code = program
    # Only a match that is spelled as the pattern takes the shortcut.
    assert rewritten(path, code, Rule("old($A, $B)", rewrite)) == rewritten(
        path, code, Rule("old( $A, $B )", rewrite)
    )


@pytest.mark.parametrize(
    ("code", "rule", "expected"),
    [
        ("old(a + b, c)", Rule("old($A, $B)", "$A.neu($B)"), "(a + b).neu(c)"),
        ("old(a + b, c)", Rule("old($A, $B)", "neu($A * $B)"), "neu((a + b) * c)"),
        ("old(a, k=1)", Rule("old($$$A)", "neu(1, $$$A)"), "neu(1, a, k=1)"),
        ("old()", Rule("old($$$A)", "neu(1, $$$A)"), "neu(1)"),
        ("old(a, k=1)", Rule("old($$$A)", "neu($$$A, 1)"), "old(a, k=1)"),
        ("old(k=1)", Rule("old($$$A)", "neu(2, k=3).b($$$A)"), "neu(2, k=3).b(k=1)"),
        ("old(a)", Rule("old($A)", "neu({1: 2}, $A)"), "neu({1: 2}, a)"),
        ("x = not(a).old(b)", Rule("$X.old($A)", "$X.neu(1, $A)"), "x = not(a).neu(1, b)"),
    ],
)
def test_a_capture_that_changes_its_role_is_still_parsed(code, rule, expected):
    assert rewritten("a.py", f"{code}\n", rule)[0] == f"{expected}\n"


@pytest.mark.parametrize(
    ("code", "rule", "expected"),
    [
        ("old(a, g(/* why */ 1))", Rule("old($A, $B)", "neu($A)"), "neu(a) /* why */"),
        ("old(/* why */)", Rule("old($$$A)", "neu(1, $$$A)"), "neu(1) /* why */"),
    ],
)
def test_a_call_keeps_a_comment_that_is_in_none_of_its_new_arguments(code, rule, expected):
    assert rewritten("a.js", code, rule) == (expected, [])


@pytest.mark.parametrize("path", FILES)
@given(st.data(), st.sampled_from(["$B % $A", "$A.neu($B)", "-$A"]))
def test_earlier_files_do_not_change_a_result(path, data, rewrite):
    rules, langs = [Rule("old($A, $B)", rewrite)], [detect_grammar(path)]
    calls = st.builds("old({}, {})".format, *[expressions(FORMS[path][2:])] * 2)
    *earlier, code = data.draw(st.lists(st.builds(FILES[path].format, calls, calls), min_size=2, max_size=4))
    used = Rewriter(rules, langs)
    for each in (*earlier, code.replace("(a", "(other").replace("1", "27")):
        apply(used, path, each)
    assert apply(used, path, code) == apply(Rewriter(rules, langs), path, code)


def test_a_result_that_a_rule_matches_is_noticed_after_one_that_differs_only_in_names():
    code, doubts = rewritten("a.py", "old(a)\nold(b)\n", Rule("old($A)", "$A.neu()"), Rule("b.neu()", "c"))
    assert (code, doubts) == ("a.neu()\nold(b)\n", ["another rule matches the output"])


@pytest.mark.parametrize("path", LONG_FILES)
def test_statements_away_from_an_edit_are_left_out_of_the_parse(path):
    source, grammar = Source(long_file(path).encode()), detect_grammar(path)
    start = source.text.index("old(1, 2)")
    edits = leave_out_unedited(
        parse_file(source.text, grammar).root, grammar, [TextEdit(start, start + 9, "a")]
    )
    short = source.apply_edits(edits)
    assert (short.text.count("f(1234567890)"), find_syntax_error(path, short.data)) == (1, None)


@pytest.mark.parametrize("path", LONG_FILES)
def test_a_long_file_is_rewritten_whole_and_parenthesized_where_needed(path):
    code = long_file(path).replace("old(1, 2)", "3 * old(1, 2)")
    assert rewritten(path, code, Rule("old($A, $B)", "$A + $B")) == (code.replace("old(1, 2)", "(1 + 2)"), [])


@pytest.mark.parametrize(
    ("head", "far_away", "rewrite"),
    [
        ("def", "def inner():\n        nonlocal y", "z = 5"),
        ("def", "global z", "y = z"),
        ("async def", "return 1", "y = yield"),
        ("def", "z = 1", "global z"),
    ],
)
def test_an_error_between_distant_statements_of_a_function_is_found(head, far_away, rewrite):
    lines = ["y = 5", *FILLER.split(), far_away][:: -1 if rewrite == "global z" else 1]
    code = f"{head} outer():\n" + "".join(f"    {line}\n" for line in [*lines, *FILLER.split()])
    assert rewritten("a.py", code, Rule("y = 5", rewrite)) == (code, ["the result does not parse here"])


@pytest.mark.parametrize(
    ("path", "pattern", "code"),
    [
        ("a.py", "a.old($A)", "(a  # why\n .old(1))"),
        ("a.py", "ab.old($A)", "ab \\\n  . old(1)"),
        ("a.js", "ab.old($A)", "ab /* why */ .old(1)"),
        ("a.lua", "ab.old($A)", "ab --[[why]] .old(1)"),
        ("a.php", "$this->old($A)", "<?php $this->old(1);"),
        ("a.rs", "try!($A)", "fn f() { try!(a); }"),
    ],
)
def test_the_search_for_leftover_sites_misses_no_spelling(path, pattern, code):
    matcher = Matcher(Recipe(patterns=(pattern,), langs=(detect_grammar(path),)))
    assert len(matcher.exact_sites(path, code.encode())) == 1


@pytest.mark.parametrize("rule", [Rule("old($$$A)", "[1, $$$A, 2]"), Rule("old($A, $$$B)", "-$A")])
def test_a_comment_in_a_capture_is_not_lost_with_it(rule):
    assert "/* why */" in rewritten("a.js", "old(a, b /* why */);\n", rule)[0]


@pytest.mark.parametrize("path", LONG_FILES)
def test_a_search_of_only_the_parts_with_a_word_finds_long_and_nested_matches(path):
    rows = FILLER.replace("\n", ",\n") * 20
    code = long_file(path).replace("old(1, 2)", f"old(g({rows}), old(1, 2))")
    matcher = Matcher(Recipe(patterns=("old($A, $B)",), langs=(detect_grammar(path),)))
    assert [site.text[:6] for site in matcher.sites(path, code.encode())] == ["old(g(", "old(1,"]
