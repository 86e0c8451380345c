import pytest

from bot.core.errors import Refused
from bot.syntax.languages import detect_grammar, find_syntax_error, parse_language


def test_the_extension_picks_the_grammar_and_a_name_picks_the_family():
    assert [detect_grammar(path) for path in ("a.PY", "b.tsx", "Makefile")] == ["python", "tsx", None]
    assert [parse_language(name) for name in (" Python", "tsx", "golang")] == ["python", "typescript", "go"]


def test_an_unknown_language_names_the_nearest():
    with pytest.raises(Refused, match='Did you mean "python"'):
        parse_language("pyton")


@pytest.mark.parametrize(
    ("path", "good", "bad"),
    [
        ("a.py", b"\xef\xbb\xbfdef f():\r\n    pass\r\n", b"def f():\npass\n"),
        ("a.py", b"# coding: latin-1\nx = '\xe9'\n", b"x = 1\0"),
        ("a.go", b"package a\nfunc f() { g(``) }", b"package a\nfunc f() { g(1 }"),
        ("a.ts", b"", b"let = ("),
        ("a.json", b"\xef\xbb\xbf{}", b"[" * 100_000),
        ("a.yml", b"a: !Ref b\n---\nc: 1", b"a: [1"),
        ("a.toml", b"a = 1", b"a ="),
    ],
    ids=range(7),
)
def test_syntax_errors_are_told_from_valid_files(path, good, bad):
    assert find_syntax_error(path, good) is None
    assert find_syntax_error(path, bad)


@pytest.mark.parametrize(
    ("path", "good", "mistake"),
    [
        ("a.py", "type Id = int", ("= int", "= int int")),
        ("a.py", "type Id[T] = list[T]\nif a:\n  b", ("  b", "b")),
        ("a.py", "def f[*Ts, T: (a, b) = a, **P = [a]](x): ...", ("(a, b)", "(a b)")),
        ("a.py", "class A[\n  T,  # Why\n]: ...", ("T,", "T U,")),
        ("a.py", "f'{a['b']!r:{c}}'", ("!r", "!x")),
        ("a.py", "t'{(lambda: 1)}'", ("(lambda: 1)", "lambda: 1")),
        ("a.py", "t'{f(a=1, b=2)}'", ("b=2", "2")),
        ("a.py", "try: a\nexcept A, B: b", ("B:", "B as c:")),
        ("a.py", "type A = b\nprint(a)", ("print(a)", "print a")),
        ("a.jsx", '<a href="/find?a=1&b=2">Q&A {a && b}</a>', ("&& b", "&&")),
        ("a.tsx", "<a>Q&A</a>", ("</a>", "")),
        ("a.go", "package a\nvar x, y = new(1 + 2), new([]int)", ("+ 2", "+")),
        ("a.go", "package a\nfunc (a A) F[T any](t T) {}", ("{}", "{")),
        ("a.ts", "export type * from 'a'\ninterface A<in out T> {}", ("from", "")),
        ("a.ts", "interface A {\n  (): B<C>\n  /** Why */\n  <T>(a: T): B\n}", ("a: T", "a T")),
        ("a.ts", "vi.importActual<typeof import('a')>('a')", (">(", ">((")),
        ("a.js", "export { a } from 'a' with { type: 'json' }", ("type:", "type")),
        ("a.rs", 'unsafe extern "C" { pub safe fn f(); }', ("f()", "f(")),
        ("a.rs", "fn f() { let a = try!(g(1)).b; }", ("(1)", "(1 2)")),
        ("a.ts", "let f: (any) => void", ("any", "any any")),
        ("a.cs", "static class E { extension(string s) { public int N => 1; } }", ("=> 1", "=>")),
        ("a.cs", "static class E { extension<T>(List<T>) where T : B { int N => 1; } }", ("T : B", "T B")),
        ("a.cs", "class A { void F() { a?.B.C += 1; a?[0] = b; } }", ("= b", "=")),
        ("a.cs", "class A { bool F() => a is [1, .. var rest]; }", ("1,", "1 2,")),
        ("A.java", "class A { A(int x) { check(x); super(x); } }", ("check(x);", "check(x)")),
        ("A.java", "class A { boolean b = a instanceof Shape.Circle(var r); }", ("var r", "var r s")),
        ("a.h", "template <class T> class A { public: T a; };", ("T a;", "T a = ;")),
    ],
)
def test_syntax_newer_than_our_parsers_passes_and_a_mistake_in_it_does_not(path, good, mistake):
    assert find_syntax_error(path, f"{good}\n".encode()) is None
    assert find_syntax_error(path, f"{good.replace(*mistake)}\n".encode())
