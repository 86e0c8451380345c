"""Syntax that our parsers do not know can be edited and written, and excuses no further error."""

import re

import pytest

from bot.core.data.changes import GateException

PYTHON = [
    "type Id = int\n",
    "class Box[\n    T: (int, list[str]) = int,\n]: ...\n",
    'name = f"{row["a"]}" + t"{b}"\n',
    "try: pass\nexcept A, B: pass\n",
    'print "old"\n',
]
CASES = [
    *(("a.py", head + "old(x)\n", "new(x)", bad) for head in PYTHON for bad in ("new(x))", "  new(x)")),
    ("a.py", 'type Id = int\nf"{old(x)}"\n', "new(x)", "new(x))"),
    ("a.py", "print({{ name }} $)\nold(x)\n", "new(x)", "new(x"),
    ("a.tsx", 'const a = <a href="/f?a=1&b=2" onClick={old(x)}>Q&A</a>;\n', "new_(x, y)", "new_(x))"),
    ("a.js", "function f(a: number) {}\nold(x);\n", "new_(x)", "new_(x"),
    ("a.go", "package a\nvar p = new(1 + 2)\nfunc f() { old(x) }\n", "g(x)", "g(x))"),
    ("a.c", "API int EXPORT f(void) NOTHROW;\nint g() { old(x); }\n", "h(x)", "h(x}"),
    ("tsconfig.json", '{\n  // why\n  "a": "old(x)",\n}\n', 'b", "c": "d', 'b" "c": "d'),
    ("a.yml", "{{- if .On }}\na: old(x)\nb: {{ .B }}-c\n{{- end }}\n", "[b]", "[b"),
    ("a.toml", 'a = {\n  b = 1, # why\n}\nc = "old(x)"\n', "d", 'd"'),
]


@pytest.mark.parametrize(("path", "old", "right", "wrong"), CASES)
def test_only_the_new_error_is_refused(judge, path, old, right, wrong):
    assert judge({path: (old, old.replace("old(x)", right))}) == []
    [failure] = judge({path: (old, old.replace("old(x)", wrong))})
    assert failure.gate == "syntax"
    if path.endswith(".py"):
        assert f"line {old.count(chr(10))}:" in failure.message


UNKNOWN = {
    "a.cs": "class A<T> where T : allows ref struct { }\n",
    "a.java": "value record Point(int x) { }\n",
    "a.kt": "context(log: Logger) fun f() { log.a() }\n",
    "a.swift": "struct Vector<let count: Int, Element> { }\n",
    "a.rs": "macro twice($a:expr) { $a + $a }\n",
    "a.php": "<?php\n$a = clone($b, ['c' => 1]);\n",
    "a.rb": "def greet(name) = puts name\n",
    "a.cpp": "int f(int a) pre(a > 0) post(r: r > 0) { return a; }\n",
    "a.ts": "interface A { abstract: boolean; accessor: 3 }\n",
}
"""Valid code that the grammars refuse, and for which there is no workaround."""


def ask(path):
    return {"exceptions": (GateException("syntax", path, "the compiler's latest release has it"),)}


@pytest.mark.parametrize(("path", "code"), UNKNOWN.items())
def test_an_author_may_write_unknown_syntax_by_an_exception_if_a_check_will_judge_it(judge, path, code):
    [failure] = judge({path: (None, code)}, checks=("make",))
    assert str(failure).count("ask in `exceptions`") == 1
    assert judge({path: (None, code)}, checks=("make",), **ask(path)) == []
    [failure] = judge({path: (None, code)}, **ask(path))
    assert ("--check" in str(failure), "exceptions" in str(failure)) == (True, False)


@pytest.mark.parametrize(
    ("path", "code"),
    [
        *((path, re.sub(r"[)}]", "", code, count=1)) for path, code in UNKNOWN.items()),
        ("a.py", "x = = 1\n"),
        ("a.json", '{"a" 1}\n'),
    ],
)
def test_no_exception_covers_what_is_surely_an_error(judge, path, code):
    [failure] = judge({path: (None, code)}, checks=("make",), **ask(path))
    assert (failure.gate, "exceptions" in str(failure)) == ("syntax", False)


@pytest.mark.parametrize(
    ("path", "old"),
    [
        *UNKNOWN.items(),
        ("a.cpp", "void f() { if consteval { } else { } if !consteval { } }\n"),
        ("a.cpp", "void f() { template for (auto a : b) { } }\n"),
        ("a.cs", "class A { void F() {\n#if X\n if (a) {\n#else\n if (b) {\n#endif\n G(); } } }\n"),
        ("a.kt", "enum class A { B, C; companion object { const val X = 1u } }\n"),
    ],
)
def test_unknown_syntax_hides_no_lost_or_added_bracket(judge, path, old):
    for found in re.finditer(r"[(){}]", old):
        for new in (old[: found.start()] + old[found.end() :], old[: found.end()] + old[found.start() :]):
            assert [failure.gate for failure in judge({path: (old, new)})] == ["syntax"], new
