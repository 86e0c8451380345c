"""Rewrites that would parse, and still break the program."""

import pytest

from bot.core.data.recipes import Recipe, Rule
from bot.rewrite.rules import create_rewriter
from bot.sites.matcher import Matcher
from tests.rewrite.rewriting import rewritten

NOW = Rule("old()", "now(timezone.utc)", imports=("from datetime import timezone",))
BUFFER = Rule("new Buffer($$$A)", "Buffer.from($$$A)")
DEBUG = Rule("console.debug($$$)", "")
SWAP = Rule("old($A, $B)", "neu($B, $A)")
LIST = Rule("typing.List[$T]", "list[$T]")


@pytest.mark.parametrize(
    ("path", "rule", "code", "reason"),
    [
        ("a.py", Rule("eq($A, $B)", "assert $A == $B"), "eq(a, 1), db.close()", "part of an expression"),
        ("a.py", Rule("old()", ""), "old(), db.close()\nx", "lines to itself"),
        ("a.py", NOW, "old()\nfrom datetime import timezone", "further down"),
        ("a.py", NOW, "from django.utils import *\nold()", "may bring another"),
        ("a.py", NOW, "def f():\n  from django.utils import timezone\n  old()", "another of that name"),
        ("a.py", NOW, "def f():\n  global timezone\n  timezone = 1\nold()", "another of that name"),
        *(
            ("a.py", NOW, f"def f(x):\n  match x:\n    case {pattern}: old()", "shadowed")
            for pattern in ("{'tz': timezone}", "[*timezone]", "A(b=timezone)", "1 as timezone", "timezone")
        ),
        ("a.py", Rule("old($A)", "sum($A)"), "from numpy import *\nold(1)", "may bring another"),
        ("a.py", Rule("old($A)", "sum($A)"), "from numpy import sum\nold(1)", "may bring another"),
        (
            "a.go",
            Rule("interface{}", "any"),
            "package a\ntype ( any = string )\nvar x interface{}\n",
            "shadowed",
        ),
        ("a.py", NOW, "def f():\n  old()\n  from datetime import timezone", "shadowed"),
        ("a.py", NOW, "def f[timezone](): old()", "shadowed"),
        ("a.py", NOW, "def f():\n  [timezone := a for a in b]\n  old()", "shadowed"),
        ("a.py", NOW, "from datetime import timezone\ndel timezone\nold()", "shadowed"),
        ("a.ts", Rule("Array<$T>", "$T[]"), "class A implements Array<B> {}", "has a name"),
        ("a.js", BUFFER, "try { Buffer.from(s) } catch { new Buffer(s) }", "fallback"),
        ("a.js", BUFFER, "b = Buffer.from ? Buffer.from(s) : new Buffer(s)", "fallback"),
        ("a.js", BUFFER, "if (typeof Buffer.from === 'function') return a;\nnew Buffer(s)", "fallback"),
        ("a.py", Rule("old($A)", "(y := $A)"), "f'{old(3)}'", "f-string"),
        ("a.py", Rule("old($A)", "$A"), "f'{old(y := 3)}'", "f-string"),
        ("a.py", Rule("old($A)", "$A['k']"), "f'{old(d)}'", "f-string"),
        ("a.py", Rule("old($A)", "new($A)"), "f'{old(d)=}'", "own text"),
        ("a.py", Rule("old($A)", "f'{$A}'"), "old(d['k'])", "a string of the rewrite"),
        ("a.py", Rule("old($A)", "f'{g($A)}'"), 'old("\\n")', "a string of the rewrite"),
        ("a.py", Rule('old("a", $A)', 'neu(f"{$A}")'), "old('a', d['k'])", "a string of the rewrite"),
        ("a.js", Rule('old("$A")', 'neu("it\'s $A")'), """old('" + b + "')""", "a string of the rewrite"),
        ("a.js", Rule("$X.json()", "read($X)"), "await (await get()).body.json()", "`await`"),
        ("a.py", Rule("loads($A, $B)", "loads2($A)"), "loads(s, object_hook=f)", "not a plain argument"),
        ("a.js", Rule("old($A, $B)", "neu($B)"), "old(...a, b)", "not a plain argument"),
        *(("a.rb", SWAP, f"old(a, {last})", "not a plain argument") for last in ("k: 1", "&b", "...")),
        *(("a.php", SWAP, f"<?php old($a, {last});", "not a plain argument") for last in ("k: 1", "...$b")),
        *(
            ("a.kt", SWAP, f"fun f() {{\n old(a, {last})\n}}", "not a plain argument")
            for last in ("k = 1", "*b")
        ),
        ("a.cs", SWAP, "class A { void F() { old(a, k: 1); } }", "not a plain argument"),
        *(
            ("a.scala", SWAP, f"val x = old(a, {last})", "not a plain argument")
            for last in ("k = 1", "b: _*")
        ),
        ("a.dart", SWAP, "void f() { old(a, k: 1); }", "not a plain argument"),
        ("a.cpp", SWAP, "void f() { old(a, t...); }", "not a plain argument"),
        ("a.js", Rule("$X.old()", "neu($X)"), "a?.b.old()", "`?.`"),
        ("a.ts", DEBUG, "// @ts-expect-error\nconsole.debug(a)\nb()", "no comment"),
    ],
)
def test_it_is_a_doubt(path, rule, code, reason):
    result, [doubt] = rewritten(path, code, rule)
    assert (result, reason in doubt) == (code, True), doubt


@pytest.mark.parametrize(
    ("path", "rule", "code", "expected"),
    [
        ("a.js", Rule("old($A)", "await $A"), "old(a || b).c", "(await (a || b)).c"),
        ("a.js", Rule("old($A)", "$A.neu()"), "old(await (a || b).c)", "(await (a || b).c).neu()"),
        ("a.js", Rule("$X.old()", "$X.neu(1)"), "await (await a).old()", "await (await a).neu(1)"),
        ("a.js", Rule("await ($A).old()", "neu($A)"), "await (a || b).old()", "neu(a || b)"),
        ("a.py", Rule("old($A)", "f'{$A}'"), 'old(d["k"])', """f'{d["k"]}'"""),
        ("a.py", Rule("old($A)", "f'''{$A}'''"), "old(d['k'])", "f'''{d['k']}'''"),
        ("a.js", Rule("old($A)", "`${$A}`"), "old(`a`)", "`${`a`}`"),
        ("a.js", Rule("old($A)", 'neu("x $A")'), 'old(/\\"/)', 'neu("x /\\"/")'),
        ("a.js", Rule("old({$A})", "neu({b, $A})"), "old({k: 1})", "neu({b, k: 1})"),
        ("a.py", Rule("old($A, $B)", "neu($A)", where={"B": "k=.*"}), "old(a, k=1)", "neu(a)"),
    ],
)
def test_code_that_resembles_a_doubt_is_rewritten(path, rule, code, expected):
    assert rewritten(path, code, rule) == (expected, [])


@pytest.mark.parametrize(
    ("rule", "code", "expected"),
    [
        (Rule("assert!($A == $B)", "assert_eq!($A, $B)"), "assert!(a.b() == -c)", "assert_eq!(a.b(), -c)"),
        (Rule("old($A, $B)", "assert!($A == $B)"), "old(a || b, vec![1])", "assert!((a || b) == vec![1])"),
        (Rule("assert_eq!($A, $B)", "assert!($A == $B)"), "assert_eq!(a, [1, 2])", "assert!(a == [1, 2])"),
        (Rule("$X.unwrap()", "must!($X)"), "a.b().unwrap().c()", "must!(a.b()).c()"),
    ],
)
def test_an_expression_may_become_an_argument_of_a_rust_macro(rule, code, expected):
    assert rewritten("a.rs", f"fn f() {{ {code}; }}", rule) == (f"fn f() {{ {expected}; }}", [])


def test_the_statements_around_a_deleted_one_stay_apart():
    code = "a = b\nconsole.debug(1);\nconsole.debug(2);\n// Why\n[1].map(f)\n"
    assert rewritten("a.js", code, DEBUG) == ("a = b\n// Why\n;[1].map(f)\n", [])


@pytest.mark.parametrize(
    "use",
    [
        'b: "dict[str, typing.Any]"',
        "b = []  # type: typing.Any",
        '"""\n>>> print(typing)\n"""',
        "eval('a if typing.X else b')",
    ],
)
def test_a_python_import_stays_for_a_use_that_is_not_plain_code(use):
    file = "import typing\n{}\na: {}[int]\n"
    assert rewritten("a.py", file.format(use, "typing.List"), LIST) == (file.format(use, "list"), [])


def test_prose_does_not_keep_an_import():
    prose = '"""Static typing is good."""\n# typing\n'
    assert rewritten("a.py", f"{prose}import typing\na: typing.List[b]", LIST) == (f"{prose}a: list[b]", [])


@pytest.mark.parametrize(
    "head",
    [
        "// @ts-expect-error\nimport old from 'old'\nimport b from 'b'\n",
        "import old from 'old'\n/** @type {Array<old.T>} */\n",
        "/** @jsx old */\nimport old from 'old'\n",
        "import old from 'old'\nimport T = old.T\n",
    ],
)
def test_a_script_import_stays_for_a_comment_or_an_alias_that_needs_it(head):
    assert rewritten("a.ts", f"{head}old()\n", Rule("old()", "neu()")) == (f"{head}neu()\n", [])


@pytest.mark.parametrize(
    ("path", "licence", "line"),
    [
        ("a.py", "# Copyright 2020 A\n# All of it.\n", "from m import neu"),
        ("a.js", "/*! Licensed under MIT */\n", 'import { neu } from "m"'),
    ],
)
def test_a_first_import_goes_below_the_licence(path, licence, line):
    result, _ = rewritten(path, f"{licence}old()\n", Rule("old()", "neu()", imports=(line,)))
    assert result == f"{licence}\n{line}\n\nneu()\n"


@pytest.mark.parametrize("sibling", ["var io, any = 1, 2", "type (\n\tany = string\n\tio int\n)"])
async def test_a_go_rule_sees_the_other_files_of_its_package(project, repo, sibling):
    rules = Rule("interface{}", "any"), Rule("ioutil.Discard", "io.Discard", imports=('import "io"',))
    code = b"package a\nvar x interface{} = ioutil.Discard\n"
    harmless = "package a\ntype T struct {\n\tio, any int\n}\nfunc f() {\n\tvar io, any int\n}\n"
    base = project.commit({"a/b.go": f"package a\n{sibling}\n", "c/b.go": harmless})
    rewriter, matcher = (
        await create_rewriter(repo, base, rules, ["go"]),
        Matcher(Recipe(langs=("go",), rules=rules)),
    )
    done = [len(rewriter.apply(path, code, matcher.sites(path, code)).done) for path in ("a/a.go", "c/a.go")]
    assert done == [0, 2]


CAST, DEFAULT = Rule("old($A)", "$A as f32"), Rule("old($A, $B)", "$A ?? $B")


@pytest.mark.parametrize(
    ("path", "rule", "before", "after"),
    [
        ("a.rs", CAST, "old(a).abs(); old(a) > b", "(a as f32).abs(); a as f32 > b"),
        ("a.rs", CAST, "old(a) < b; c + old(a) << b", "(a as f32) < b; c + (a as f32) << b"),
        ("a.rs", Rule("old($A)", "$A.abs()"), "old(a as i8)", "(a as i8).abs()"),
        ("a.go", Rule("old($A)", "*$A"), "x = a/old(p) + a / old(p)", "x = a/(*p) + a / *p"),
        ("a.js", DEFAULT, "old(a, () => 1)", "a ?? (() => 1)"),
        ("a.ts", DEFAULT, "old(a, b) as X; old(a, b)!", "(a ?? b) as X; (a ?? b)!"),
    ],
)
def test_parentheses_go_where_the_compiler_needs_them_and_the_grammar_does_not(path, rule, before, after):
    file = {"a.rs": "fn f() { %s; }", "a.go": "package a\nfunc f() { %s }\n"}.get(path, "%s")
    assert rewritten(path, file % before, rule) == (file % after, [])
