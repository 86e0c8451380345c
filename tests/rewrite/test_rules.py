import ast

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from bot.core.data.recipes import Recipe, Rule
from bot.core.data.sites import Site
from bot.core.errors import Refused
from bot.rewrite.rules import Rewriter
from bot.sites.matcher import Matcher
from tests.rewrite.rewriting import rewritten

EQUAL = Rule("eq($A, $B)", "assert $A == $B")
PLUS = Rule("add($A, $B)", "$A + $B")
RENAME = Rule("old($$$A)", "new($$$A)")
METHOD = Rule("$A.old($B)", "$A.new($B)")
LONG = "x" * 45


@pytest.mark.parametrize(
    ("path", "rule", "before", "after"),
    [
        ("a.js", METHOD, "x = a\n  .b()\n  .old(1)\n  .c();", "x = a\n  .b()\n  .new(1)\n  .c();"),
        ("a.js", METHOD, "a\n  .old(1)\n  .old([\n    2,\n  ]);", "a\n  .new(1)\n  .new([\n    2,\n  ]);"),
        ("a.py", METHOD, "x = (\n    a\n    .old(1)\n)", "x = (\n    a\n    .new(1)\n)"),
        ("a.go", METHOD, "package a\nvar x = a.\n\told(1)\n", "package a\nvar x = a.\n\tnew(1)\n"),
        ("a.py", EQUAL, "eq(a or b, c + d,)", "assert (a or b) == c + d"),
        ("a.py", EQUAL, "eq(a < b, lambda: c)", "assert (a < b) == (lambda: c)"),
        ("a.py", EQUAL, "eq(\n    a,\n    [\n        1,\n    ],\n)", "assert a == [\n    1,\n]"),
        ("a.py", EQUAL, "eq(a, 'x'\n      'y')", "assert a == (\n    'x'\n    'y'\n)"),
        ("a.py", EQUAL, "eq(a, [1,\n       2])", "assert a == [1,\n             2]"),
        ("a.py", EQUAL, "if x:\n\teq(\n\t\ta, '''\n\t\tb''')", "if x:\n\tassert a == '''\n\t\tb'''"),
        ("a.py", EQUAL, f"eq({LONG},\n   {LONG})", f"assert {LONG} == (\n    {LONG}\n)"),
        ("a.py", EQUAL, "eq(a,  # noqa\n   b)\n", "assert a == b  # noqa\n"),
        ("a.py", EQUAL, "if x:\n  eq(\n # 1\n a, # 2\n b)", "if x:\n  # 1\n  # 2\n  assert a == b"),
        ("a.py", PLUS, "f(add(a, b), add(a, b) * 2)", "f(a + b, (a + b) * 2)"),
        ("a.py", PLUS, "add(add(a, b), add(c, d))", "a + b + (c + d)"),
        ("a.py", PLUS, "f('add(a, b)', add(a, b))", "f('add(a, b)', a + b)"),
        ("a.py", RENAME, "old(\n    a,  # why\n    k=1,\n)", "new(\n    a,  # why\n    k=1,\n)"),
        ("a.py", Rule("old($$$A)", "new($$$A, k=1)"), "old(); old(a,)", "new(k=1); new(a, k=1)"),
        ("a.py", Rule("old($A)", "$A.new()"), "old(1); old(-a)", "(1).new(); (-a).new()"),
        ("a.py", Rule("old($A)", "a = $A\nb(a)"), "if x:\n  old(1)\n", "if x:\n  a = 1\n  b(a)\n"),
        ("a.py", RENAME, "f(old(  # 1\n    a,  # 2\n))", "f(new(  # 1\n    a,  # 2\n))"),
        ("a.py", Rule("old()", ""), "a\nold()\nb\n", "a\nb\n"),
        ("a.py", Rule("c.old()", "c.new()"), "def f(c): c.old()", "def f(c): c.new()"),
        ("a.py", Rule("$A.old($B)", "$A.new_$B()"), "a.old(b).old(c)", "a.new_b().new_c()"),
        ("a.js", Rule("var $A = $B", "let $A = $B"), "var a = 1;\nvar b = 2\n", "let a = 1;\nlet b = 2\n"),
        ("a.js", Rule("fail($A)", "throw $A"), "if (a) fail(b);", "if (a) throw b;"),
        ("a.js", Rule("or($A, $B)", "$A ?? $B"), "x = or(a || b, c) && d", "x = ((a || b) ?? c) && d"),
        ("a.ts", Rule("box($A)", "{ a: $A }"), "f(() => box(1), box(2))", "f(() => ({ a: 1 }), { a: 2 })"),
        ("a.go", PLUS, "package a\nvar x = 2 * add(a, b|c)\n", "package a\nvar x = 2 * (a + (b|c))\n"),
        ("a.rs", PLUS, "fn m() { add(a, b).c(); }", "fn m() { (a + b).c(); }"),
        ("a.txt", Rule(r"v(\d)\.(?P<m>\d)$", r"$$${m}-\1", regex=True), "v1.2\r\nv3.4", "$2-1\r\n$4-3"),
    ],
)
def test_code_keeps_its_meaning_comments_and_layout(path, rule, before, after):
    assert rewritten(path, before, rule) == (after, [])


@pytest.mark.parametrize(
    ("path", "rule", "code", "reason"),
    [
        ("a.py", EQUAL, "x = eq(a, b)", "part of an expression"),
        ("a.py", EQUAL, "eq(a, second=b)", "not a plain argument"),
        ("a.py", EQUAL, "eq(a, b)\ndef (:", "does not parse"),
        ("a.py", PLUS, "f(add(a,  # why\n b), c)", "nowhere to go"),
        ("a.py", Rule("old($A)", "wrap(old($A))"), "old(1)", "its own output"),
        ("a.py", Rule("old($A)", "$A * $A"), "old(f())", "more than once"),
        ("a.py", Rule("old($A)", "lambda x: $A"), "old(x + 1)", "binds `x`"),
        ("a.py", Rule("old($A)", "len($A)"), "def f(len): old(1)", "`len` is shadowed"),
        ("a.py", Rule("old($A)", "len($A)"), "def len(): pass\nold(1)", "`len` is shadowed"),
        ("a.py", RENAME, "from m import old\ndef f():\n  for a, old in b: old()", "`old` is shadowed"),
        ("a.py", Rule("import mock", "from unittest import mock"), "import mock, os", "would lose"),
        ("a.py", Rule("old()", ""), "if a:\n  old()\n", "does not parse"),
        ("a.js", RENAME, "old(); // x\nfunction (", "does not parse"),
        ("a.js", Rule("old($A)", "neu($A)"), "const f = ({ neu }) => old(1)", "`neu` is shadowed"),
        ("a.js", Rule("old($A)", "[$A].f()"), "a = b\nold(1)", "means something else"),
        ("a.js", Rule("old()", "a(); b();"), "if (x) old();", "means something else"),
        ("a.go", Rule("old()", "io.X()"), "package a\nfunc f() { io := 1; old() }\n", "`io` is shadowed"),
        ("a.txt", Rule("mock", "unittest.mock", regex=True), "mock", "its own output"),
    ],
)
def test_what_a_rule_cannot_do_surely_is_a_doubt(path, rule, code, reason):
    result, [doubt] = rewritten(path, code, rule)
    assert result == code
    assert reason in doubt


def test_the_rest_of_a_file_goes_on_around_doubts():
    rule = Rule("old($A)", "if $A:\n    pass")
    result, doubts = rewritten("a.py", "old(1)\nx; old(2)\nold(3)\n", rule)
    assert (result, len(doubts)) == ("if 1:\n    pass\nx; old(2)\nif 3:\n    pass\n", 1)


def test_where_and_requires_choose_the_sites():
    rule = Rule("$X.now()", "$X.later()", where={"$X": "d|e"}, requires=("from m import d",))
    scout = {"patterns": ("$X.now()",)}
    result = rewritten("a.py", "from m import (c, d)\nd.now(); dd.now()", rule, **scout)
    assert result == ("from m import (c, d)\nd.later(); dd.now()", ["no rule matches it"])
    assert "lacks `from m import d`" in rewritten("a.py", "import d\nd.now()", rule, **scout)[1][0]


def test_only_the_given_sites_are_touched():
    data = b"old(old(1))\nold(2)\n"
    outer = Matcher(Recipe(rules=(RENAME,))).sites("a.py", data)[0]
    assert Rewriter([RENAME]).apply("a.py", data, [outer]).data == b"new(old(1))\nold(2)\n"


def test_a_listed_line_is_done_whole_or_not_at_all():
    lines = ["f(add(a, b), add(c, d))", "f(add(a, b), add(c, *d))"]
    sites = [Site(f"a.py:{n}", "a.py", n, n, text) for n, text in enumerate(lines, 1)]
    result = Rewriter([PLUS], ["python"]).apply("a.py", "\n".join(lines).encode(), sites)
    assert (result.data.decode(), list(result.doubts)) == (f"f(a + b, c + d)\n{lines[1]}", ["a.py:2"])


def test_a_pattern_rule_serves_sites_found_by_grep():
    assert rewritten("a.py", "old(1)  # old", RENAME, grep=("old",)) == (
        "new(1)  # old",
        ["no rule matches it"],
    )


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (Rule("f($A)", "g($B)"), r"uses \$B, and the pattern captures \$A"),
        (Rule("f($$$A)", "g($A)"), r"captures \$\$\$A"),
        (Rule("f($$$)", "g($$$)"), "give it a name"),
        (Rule("f($A)", "g($A"), "does not parse"),
        (Rule("f($A)", "g()", where={"B": "x"}), "`where` names B"),
        (Rule("f($A)", "g()", where={"A": "("}), "regular expression"),
        (Rule("f($A)", "g()", imports=("os",)), "such as `from os import path`"),
        (Rule("f(.)", "$2", regex=True), "groups are 0, 1"),
    ],
)
def test_a_bad_rule_says_what_to_mend(rule, message):
    with pytest.raises(Refused, match=message):
        Rewriter([rule], ["python"])


FORMS = [
    *(f"{{}} {operator} {{}}" for operator in "or and == in | ^ & << + - * ** @".split()),  # noqa: SIM905
    *("not {}", "-{}", "await {}", "lambda: {}", "{} if c else {}", "{}.x", "{}[0]", "[{},\n{}]", "{} +\n{}"),
]


def meaning(code):
    """The tree, in which `(a or b) or c` is `a or b or c`."""
    tree = ast.parse(code)
    for node in ast.walk(tree):
        while isinstance(node, ast.BoolOp) and type(getattr(node.values[0], "op", None)) is type(node.op):
            node.values[:1] = node.values[0].values
    return ast.dump(tree)


@example("{} ** {}", "await {}", "-{}")
@given(*[st.sampled_from(FORMS)] * 3)
def test_python_reads_the_result_as_the_rule_means_it(capture, template, context):
    capture = capture.format("a", "b")
    rule = Rule("old($A)", template.replace("\n", "").format("$A", "$A"))
    result, doubts = rewritten("a.py", f"async def f(): ({context.format(*[f'old({capture})'] * 2)})", rule)
    meant = context.format(*[f"({template.format(*[f'({capture})'] * 2)})"] * 2)
    if doubts:
        assert "more than once" in doubts[0] or (
            "lambda" in template + context and "await" in capture + template
        )
    else:
        assert meaning(result) == meaning(f"async def f(): ({meant})")


LINES = [b"old(1)", b"x = '\xf0\x9f\x98\x80'; old('\xe9')", b"# \xff \xc3\xa9 \xe2\x80\xa8 \t", b"\x0c", b""]


@given(st.booleans(), st.lists(st.tuples(st.sampled_from([b"\n", b"\r\n"]), st.sampled_from(LINES))))
def test_bytes_outside_the_edit_are_unchanged(marked, lines):
    data = b"\xef\xbb\xbf" * marked + b"old()" + b"".join(end + line for end, line in lines)
    assert rewritten("a.py", data, RENAME) == (data.replace(b"old", b"new"), [])


def test_new_lines_end_as_the_edited_line_does():
    result, _ = rewritten("a.py", b"x\neq(a, 'x'\r\n      'y')\r\ny\n", EQUAL)
    assert result == b"x\nassert a == (\r\n    'x'\r\n    'y'\r\n)\r\ny\n"


def test_utf8_is_not_written_into_another_encoding():
    result, [doubt] = rewritten("a.txt", b"caf\xe9 x", Rule("x", "é", regex=True))
    assert (result, "not UTF-8" in doubt) == (b"caf\xe9 x", True)


@pytest.mark.parametrize(
    ("path", "file"), [("a.dart", "void f() {{ x = {}; }}"), ("a.sol", "function f() {{ x = {}; }}")]
)
@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        (Rule("old($A, $B)", "$A * $B"), "(a + b) * c"),
        (Rule("old($A, $B)", "neu($A * $B)"), "neu((a + b) * c)"),
        (Rule("old($$$A)", "neu(1, $$$A)"), "neu(1, a + b, c)"),
    ],
)
def test_metavariables_work_where_names_must_be_ascii(path, file, rule, expected):
    assert rewritten(path, file.format("old(a + b, c)"), rule) == (file.format(expected), [])
