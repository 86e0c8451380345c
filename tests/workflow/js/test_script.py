import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.core.errors import Refused
from bot.core.library import Library
from bot.workflow.catalogue.lookup import find_workflow
from bot.workflow.js.script import MAX_SCRIPT_BYTES, DeclaredPhase, ScriptDialect, WorkflowMeta, load_script
from tests.workflow.scripts import HELIX, QWEN, Scripts


@pytest.fixture
def load(tmp_path):
    return lambda source, name="main.js", folder=QWEN: load_script(
        Scripts(tmp_path).save(source, name, folder)
    )


def test_meta_is_read_and_unknown_fields_are_dropped(load):
    script = load("""/* é😀 */ export const meta = {
      name: 'a\\u00e9', "description": `two
lines`, whenToUse: "now", // why
      phases: [{ title: "One", detail: "first", model: "x" }, { title: "Two" },], extra: [-1, true, null],
    }
    for (;;);""")
    assert script.meta == WorkflowMeta(
        "aé", "two\nlines", "now", (DeclaredPhase("One", "first"), DeclaredPhase("Two"))
    )
    assert load("return 1").meta is None


def test_any_text_survives_as_a_description(load):
    @given(st.text("a\0\n\r\"'`\\$}é😀\u2028"))
    def survives(text):
        literal = json.dumps("x" + text, ensure_ascii=False)
        script = load(f"export const meta = {{name: 'a', description: {literal}}}; return 1")
        assert script.meta.description == "x" + text
        assert "; return 1" in script.code

    survives()


@pytest.mark.parametrize(
    "entry",
    [
        "x: y",
        "x: f()",
        "x: `${1}`",
        "...y",
        "y",
        "['x']: 1",
        "x: 'a' + 'b'",
        "get x() { for (;;); }",
        "x: [y]",
    ],
)
def test_meta_must_be_a_pure_literal(load, entry):
    with pytest.raises(Refused, match=r"main\.js:2: meta must be a pure literal"):
        load(f"export const meta = {{ name: 'a', description: 'b',\n{entry} }}")


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("export const meta = { description: 'b' }", "needs a name"),
        ("export const meta = { name: 'a' }", "needs a description"),
        ("export const meta = { name: 'a', description: 'b', phases: [{}] }", "title"),
        ("export const meta = { name: 'a' description: 'b' }", "SyntaxError"),
        ("export const meta = []", "must be an object"),
        ("export const meta = " + "[" * 50 + "]" * 50, "nested more than"),
        ("export default 1", "exports one"),
        ("if (false) await import('fs')", "cannot import"),
        ("import fs from 'fs'", "cannot import"),
        ("const n: number = 1", "TypeScript"),
        ("const f = (x) => x as string", "TypeScript"),
        ("interface A { b: string }", "TypeScript"),
        ("const = 1", "SyntaxError"),
        ("let a; let a", "SyntaxError"),
        ("if (true) {", "SyntaxError"),
        ("log('\0')", "NUL"),
        ("if (false) Math.random()", r"Math\.random\(\) is not allowed"),
        ("Math['random']()", r"Math\.random\(\) is not allowed"),
        ("log(`${Date?.now()}`)", r"Date\.now\(\) is not allowed"),
        ("Date()", "not allowed"),
        ("new Date", "not allowed"),
        ("new Date(0)", "not allowed"),
        ("Date.parse('2020')", "not allowed"),
        ("Date.UTC(2020)", "not allowed"),
        ("function f(Date) {} Date.now()", "not allowed"),
        ("{ const Math = {} } Math.random()", "not allowed"),
    ],
    ids=lambda text: text[:40],
)
def test_an_unfit_script_is_refused_with_its_file_and_line(load, source, reason):
    with pytest.raises(Refused, match=rf"main\.js:2: .*{reason}.*\n  2 \| "):
        load(f"await agent('first');\n{source}\n")


@pytest.mark.parametrize(
    "source",
    [
        "await agent('Replace Date.now() and import(x)') // Math.random()",
        "log(`new Date()`, /Date.now()/, Math.max(1, 2), args.Date.now(), args.import('x'))",
        "const Date = args.clock; Date.now()",
        "const { Date, m: Math } = args; Date.now(); Math.random()",
        "const f = (Math) => Math.random(), g = Date => Date()",
        "function Date() {} new Date()",
        "class Date {} new Date()",
        "{ var Date = args.clock } Date.now()",
        "for (const Math of args) Math.random()",
    ],
)
def test_only_real_calls_are_refused(load, source):
    assert load(source).source == source


def test_the_folder_picks_the_dialect(load):
    helix = load("export const meta = {\n  name: 'a',\n}\nreturn new Date()", "a.ts", HELIX)
    assert (helix.dialect, helix.meta) == (ScriptDialect.HELIX, WorkflowMeta("a"))
    assert load("", folder=".qwen/workflows").dialect is ScriptDialect.QWEN


def test_a_script_over_the_size_limit_is_refused(load):
    with pytest.raises(Refused, match="limit of 1 MiB"):
        load(" " * (MAX_SCRIPT_BYTES + 1))


def test_a_script_nested_past_the_parsers_stack_is_refused(load):
    with pytest.raises(Refused, match="nested too deeply"):
        load("return " + "[" * 20000 + "]" * 20000)


def test_a_workflow_is_found_by_file_name_then_by_meta(tmp_path):
    path = Scripts(tmp_path).save("export const meta = { name: 'by-meta' }", "by-file.ts", HELIX)
    Scripts(tmp_path).save("(", "broken.js")
    library = Library(tmp_path)
    assert find_workflow(library, "by-file") == find_workflow(library, "by-meta") == path
    with pytest.raises(Refused, match='Did you mean "by-file"'):
        find_workflow(library, "by-fiel")
