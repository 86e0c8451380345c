"""A file that our parsers already fail on excuses no further error."""

import pytest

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
