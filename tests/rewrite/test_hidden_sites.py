"""Code that a pattern means, though its syntax tree differs from the pattern's."""

import pytest

from bot.core.data.recipes import Rule
from tests.rewrite.rewriting import rewritten

OPTIONAL = Rule("Optional[$T]", "$T | None")
ARRAY = Rule("Array<$T>", "$T[]")
GET = Rule("$X.get($A)", "$X.fetch($A)")
TOTAL = Rule("total($$$A)", "math.fsum($$$A)")
TRY = Rule("$X.unwrap()", "$X?")
QUESTION = Rule("try!($E)", "$E?")
REQUIRE = Rule("require('x')", "require('y')")
DOCTEST = 'def f():\n    """Add.\n\n    >>> for x in y:\n    ...     {0}(x)\n    >>> {0}(1)"""\n'


@pytest.mark.parametrize(
    ("path", "rule", "before", "after"),
    [
        (
            "a.py",
            OPTIONAL,
            "def f(a: Optional[int]) -> Optional[a.B]: ...",
            "def f(a: int | None) -> a.B | None: ...",
        ),
        ("a.py", OPTIONAL, "x: List[Optional[Set[a]]] = Optional[b]", "x: List[Set[a] | None] = b | None"),
        ("a.py", OPTIONAL, "x: a | Optional[Optional[b | c]]", "x: a | b | c | None | None"),
        ("a.py", Rule("List[$T]", "list[$T]"), "x: List[List[int]] | None", "x: list[list[int]] | None"),
        ("a.py", Rule("Union[$A, $B]", "$A | $B"), "x: Union[List[a], Set[b]]", "x: List[a] | Set[b]"),
        ("a.ts", ARRAY, "let a: Array<Array<x.Y>>, b: Array<A | B>", "let a: x.Y[][], b: (A | B)[]"),
        ("a.ts", Rule("Maybe<$T>", "$T | null"), "let a: Maybe<string[]>[]", "let a: (string[] | null)[]"),
        (
            "a.go",
            Rule("old.T", "neu.T"),
            "package a\nvar x old.T = old.T{}\n",
            "package a\nvar x neu.T = neu.T{}\n",
        ),
        ("a.rs", Rule("Rc<$T>", "Arc<$T>"), "fn f(a: Rc<u8>) {}", "fn f(a: Arc<u8>) {}"),
        ("A.java", Rule("Vector<$T>", "List<$T>"), "class A { Vector<B> b; }", "class A { List<B> b; }"),
        ("a.ts", Rule("new Old($$$A)", "new rx.Neu($$$A)"), "new Old<A<B>>(a)", "new rx.Neu<A<B>>(a)"),
        (
            "a.ts",
            GET,
            "h?.get(u); h.get?.(u); await h!.get<T>(u)",
            "h?.fetch(u); h.fetch?.(u); await h!.fetch<T>(u)",
        ),
        ("a.js", GET, "h?.get(u).get(v); a?.b.get(u)", "h?.fetch(u).fetch(v); a?.b.fetch(u)"),
        ("a.rb", GET, "h&.get(u)", "h&.fetch(u)"),
        ("a.kt", Rule("$X.old($A)", "$X.neu($A)"), "h?.old<T>(u)\n", "h?.neu<T>(u)\n"),
        ("a.cs", GET, "class A { void F() { h?.get<T>(u); } }", "class A { void F() { h?.fetch<T>(u); } }"),
        ("a.rs", GET, "fn f() { h.get::<T>(u); }", "fn f() { h.fetch::<T>(u); }"),
        ("a.py", TOTAL, "total(x for x in y if x)", "math.fsum(x for x in y if x)"),
        ("a.py", TOTAL, '""">>> total(x for x in y)"""', '""">>> math.fsum(x for x in y)"""'),
        ("a.py", TOTAL, "[*total(x)]", "[*math.fsum(x)]"),
        ("a.py", Rule("$X.old()", "new($X)"), "x = [*a.b.old()]", "x = [*new(a.b)]"),
        ("a.py", TOTAL, DOCTEST.format("total"), DOCTEST.format("math.fsum")),
        (
            "a.rs",
            TRY,
            "fn f() { assert_eq!(a.unwrap(), vec![b.unwrap(); 2]); }",
            "fn f() { assert_eq!(a?, vec![b?; 2]); }",
        ),
        ("a.rs", TRY, "/// ```\n/// a.unwrap();\n/// ```\nfn f() {}", "/// ```\n/// a?;\n/// ```\nfn f() {}"),
        (
            "a.cpp",
            Rule("if (c) { $$$S }", "while (c) { $$$S }"),
            "void f() { if (c) { a(); b(); } }",
            "void f() { while (c) { a(); b(); } }",
        ),
        (
            "a.tsx",
            GET,
            '<a href="?a=1&b=2">Q&A {x && h.get(u)}</a>',
            '<a href="?a=1&b=2">Q&A {x && h.fetch(u)}</a>',
        ),
        ("a.go", GET, "package a\nvar x = new(1 + h.get(2))\n", "package a\nvar x = new(1 + h.fetch(2))\n"),
        ("a.py", GET, "type A[T = int] = T\n\nh.get(u)", "type A[T = int] = T\n\nh.fetch(u)"),
        (
            "a.cs",
            GET,
            "class A<T> where T : allows ref struct { int B => h.get(u); }",
            "class A<T> where T : allows ref struct { int B => h.fetch(u); }",
        ),
        (
            "a.cs",
            GET,
            "class E { extension(H h) { int N => h.get(u); } }",
            "class E { extension(H h) { int N => h.fetch(u); } }",
        ),
        (
            "a.kt",
            Rule("old($A)", "neu($A, 1)"),
            "class A(@all:B val a: C)\nfun f() { old(u) }\n",
            "class A(@all:B val a: C)\nfun f() { neu(u, 1) }\n",
        ),
        ("a.rs", QUESTION, "fn f() { try!(try!(a.b(1)).c()); }", "fn f() { a.b(1)?.c()?; }"),
        ("a.rs", QUESTION, "fn f() { g(try!(*a), r#try!(b.c)) }", "fn f() { g((*a)?, b.c?) }"),
        ("a.rs", QUESTION, 'fn f() { println!("{}", try!(a.b)); }', 'fn f() { println!("{}", a.b?); }'),
        (
            "a.rs",
            QUESTION,
            "/// ```\n/// try!(a.b());\n/// ```\nfn f() {}",
            "/// ```\n/// a.b()?;\n/// ```\nfn f() {}",
        ),
        ("a.rs", Rule("dbg!($E)", "$E"), "fn f() { 2 * dbg!(a + b) }", "fn f() { 2 * (a + b) }"),
        ("a.js", Rule("jest.$M", "vi.$M"), "a = jest\n  .spyOn(b)\n  .c();", "a = vi\n  .spyOn(b)\n  .c();"),
        (
            "a.py",
            Rule("old.f($A)", "neu.g($A, 1)"),
            "a = (\n  old\n  .f(b)\n)",
            "a = (\n  neu\n  .g(b, 1)\n)",
        ),
        ("a.js", REQUIRE, """require('x'); require("x")""", """require('y'); require("y")"""),
        ("a.rb", REQUIRE, """require('x'); require("x")""", """require('y'); require("y")"""),
        ("a.php", REQUIRE, """<?php require('x'); require("x");""", """<?php require('y'); require("y");"""),
        (
            "a.ts",
            Rule('import $A from "x"', 'import $A from "y"'),
            "import a from 'x';",
            "import a from 'y';",
        ),
        ("a.py", Rule("f('a', b'c')", """g('a', "it's")"""), """f("a", b'c')""", """g("a", "it's")"""),
        ("a.py", Rule("Literal['a']", "A"), 'x: Literal["a"]', "x: A"),
        ("a.js", Rule("f('$A', $B)", "g('$A', $B)"), """f('a', "b")""", """g('a', "b")"""),
        ("a.js", Rule("require('$M')", "load('$M')"), 'require("a")', 'load("a")'),
    ],
)
def test_it_is_a_site_and_keeps_what_the_pattern_does_not_say(path, rule, before, after):
    assert rewritten(path, before, rule) == (after, [])


@pytest.mark.parametrize(
    ("path", "rule", "code", "reason"),
    [
        ("a.ts", Rule("$X.get($A)", "get($X, $A)"), "h?.get(u)", "has `?`"),
        ("a.ts", Rule("new Old($A)", "create($A)"), "new Old<T>(a)", "has `<T>`"),
        ("a.py", Rule("total($A)", "total2($A, 0)"), "total(x for x in y)", "has `for x in y`"),
        ("a.py", Rule("[$A]", "wrap($A)"), "[*f(x)]", "has `*`"),
        ("a.rs", TRY, "fn f() { quote! { a.unwrap() }; }", "inside a macro"),
        (
            "a.py",
            Rule("total($A)", "fsum($A)", imports=("from math import fsum",)),
            '""">>> total(1)"""',
            "doctest",
        ),
        ("a.py", OPTIONAL, "x: Optional['Later']", "is a string"),
        ("a.rs", Rule("f!($E)", "g!($E)"), "fn f() { f![a.b]; }", "inside a macro"),
        ("a.rs", Rule("print!($E)", "eprint!($E)"), "fn f() { print![a.b]; }", "has `[]`"),
        ("a.kt", Rule("old()", "neu()"), "fun f() { g(old(), [: 1]) }\n", "cannot read"),
        ("a.js", Rule("old()", "neu()"), "function f(a ?? neu) {\n  old();\n}", "cannot read"),
    ],
)
def test_it_is_a_doubt_where_a_rule_would_lose_or_misread_something(path, rule, code, reason):
    result, [doubt] = rewritten(path, code, rule)
    assert (result, reason in doubt) == (code, True), doubt


@pytest.mark.parametrize(
    ("path", "pattern", "code"),
    [
        ("a.php", "f('$a')", '<?php f("$a");'),
        ("a.rb", "f('#{a}')", 'f("#{a}")'),
        ("a.php", "f('$A')", '<?php f("\\n");'),
        ("A.java", "f('a')", 'class A { int b = f("a"); }'),
        ("a.js", '"$A"', "f('a')"),
        ("a.rs", "try!($E)", "fn f() { try_(a); }"),
    ],
)
def test_other_quotes_or_a_like_name_do_not_match_where_they_mean_something_else(path, pattern, code):
    assert rewritten(path, code, Rule(pattern, "g()")) == (code, [])


def test_what_a_rule_writes_is_no_site_though_it_only_adds_to_the_pattern():
    assert rewritten("a.ts", "h.get(u)", Rule("$X.get($A)", "$X?.get($A)")) == ("h?.get(u)", [])
