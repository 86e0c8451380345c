"""What must hold for any code, tried on generated programs."""

import ast
import re

from hypothesis import given
from hypothesis import strategies as st

from bot.core.data.recipes import Recipe, Rule
from bot.rewrite.compare import matches_approved_edit
from bot.sites.matcher import Matcher
from bot.syntax.languages import find_syntax_error
from tests.rewrite.rewriting import rewritten

SHARED = [
    "old({}, {})",
    "old({}, {})",
    "f({})",
    "({} + {})",
    "({} * {})",
    "(-{})",
    "a[{}]",
    "f({}).b",
    "f({},\n{})",
]
FORMS = {
    "a.py": [*SHARED, "({} or {})", "[*f({}), {}]", "f({} for a in {})", "(lambda: {})", "({} if a else {})"],
    "a.ts": [
        *SHARED,
        "({} || {})",
        "[...{}]",
        "f<T>({})",
        "a?.b({})",
        "(() => {})",
        "({} as T)",
        "`${{{}}}`",
    ],
    "a.go": [*SHARED, "({} || {})", "f({}...)", "[]T{{{}}}", "func() T {{ return {} }}()"],
}
FILES = {
    "a.py": "# old(é, 1)\ndef g():\n    x = {}  # Why\n    return 'old(1, 2) 😀', {}\n",
    "a.ts": "// old(é, 1)\nfunction g() {{\n  let x = {}; // Why\n  return ['old(1, 2) 😀', {}];\n}}\n",
    "a.go": 'package a\n\n// old(é, 1)\nfunc g() {{\n\tx := {} // Why\n\treturn "old(1, 2) 😀", {}\n}}\n',
}


def expressions(forms):
    def extend(inner):
        return st.builds(str.format, st.sampled_from(forms), inner, inner)

    return st.recursive(st.sampled_from(["a", "1", '"s"']), extend, max_leaves=8)


def programs(path):
    return st.tuples(st.just(path), st.builds(FILES[path].format, *[expressions(FORMS[path])] * 2))


PROGRAMS = st.one_of(*map(programs, FILES))


@given(PROGRAMS)
def test_a_rewrite_leaves_everything_outside_its_sites_the_same(program):
    path, code = program
    rule = Rule("old($A, $B)", "$B % $A")
    sites = Matcher(Recipe(rules=(rule,))).sites(path, code.encode())
    outside = re.escape(code)
    for site in sorted(sites, key=lambda site: -len(site.text)):
        outside = outside.replace(re.escape(site.text), ".+")
    assert re.fullmatch(outside, rewritten(path, code, rule)[0], re.DOTALL)


@given(PROGRAMS, st.sampled_from(["$B % $A", "neu($B, 2, $A)", "$A.neu($B)"]))
def test_a_rule_and_its_inverse_give_back_the_same_tree(program, rewrite):
    path, code = program
    there, doubts = rewritten(path, code, Rule("old($A, $B)", rewrite))
    back, more_doubts = rewritten(path, there, Rule(rewrite, "old($A, $B)"))
    assert there.count("old(") == 2 + len(doubts)
    if more_doubts:
        assert all("`?.`" in doubt for doubt in more_doubts)
    elif path == "a.py":
        assert ast.dump(ast.parse(back)) == ast.dump(ast.parse(code))
    else:
        assert matches_approved_edit(path, code.encode(), back.encode(), code.encode())


@given(programs("a.py"))
def test_python_finds_the_same_sites(program):
    path, code = program
    calls = [node for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Call)]
    expected = [call.lineno for call in calls if getattr(call.func, "id", "") == "f"]
    found = Matcher(Recipe(patterns=("f($$$A)",))).sites(path, code.encode())
    assert [site.line for site in found] == sorted(expected)


@given(programs("a.py"), st.integers(min_value=0))
def test_newer_syntax_in_a_file_hides_no_mistake_elsewhere(program, place):
    path, code = program
    place %= len(code)
    damaged = code[:place] + code[place + 1 :]
    newer = "type A[T = int] = T\nx = t'{a['b']}'\n"
    assert bool(find_syntax_error(path, (newer + damaged).encode())) == bool(
        find_syntax_error(path, damaged.encode())
    )
