import shutil
import sys
import sysconfig
import venv

import pytest

from bot.core.errors import RunError
from tests.verify.workshop import EVERYWHERE, PYTHON, on

SITE = sysconfig.get_path("purelib", "venv", vars={"base": ".venv"})
PACKAGE = {"src/pkg/__init__.py": "", "src/pkg/core.py": "VALUE = 1\n", ".gitignore": ".venv/\n"}
ASSERT = '.venv/bin/python -c "from pkg.core import VALUE; assert VALUE == 1"'
HARMLESS = {"src/pkg/core.py": "VALUE = 0 + 1\n"}


def packages(*names):
    return {f"{name}/__init__.py": "" for name in names}


def touched(*names):
    return {f"{name}/__init__.py": "x = 1\n" for name in names}


@on(*EVERYWHERE)
async def test_an_editable_install_sees_the_edit(shop):
    venv.create(shop.root / ".venv", symlinks=True)
    shop.open(PACKAGE, {f"{SITE}/__editable__.pkg.pth": f"{shop.root}/src\n"})
    checks = await shop.checks(ASSERT)
    (result,) = await checks.run_suites(
        shop.base, await shop.edit({"src/pkg/core.py": "VALUE = 2\n"}), retry=False
    )
    assert "AssertionError" in result.output
    assert await checks.prove(shop.base, await shop.edit(HARMLESS)) == {ASSERT: ()}


@on(*EVERYWHERE)
async def test_an_environment_that_only_ignores_itself_is_lent(shop):
    venv.create(shop.root / ".venv", symlinks=True)
    (shop.root / ".venv/.gitignore").write_text("# Made by uv\n*\n")
    shop.open({"a.py": ""})
    checks = await shop.checks()
    for text in "print(1)", "print(2)":
        entries = await shop.edit({"a.py": text})
        assert (
            await checks.capture_output(".venv/bin/python a.py", shop.base, entries)
        ).output == f"{text[-2]}\n"


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
@on(*EVERYWHERE)
async def test_a_workspace_link_leads_to_the_edit(shop):
    shop.open({"packages/lib/index.js": "exports.x = 1", ".gitignore": "node_modules/\n"})
    (shop.root / "node_modules").mkdir()
    (shop.root / "node_modules/lib").symlink_to("../packages/lib")
    entries = await shop.edit({"packages/lib/index.js": "exports.x = 2"})
    assert (
        await (await shop.checks()).capture_output("node -p 'require(\"lib\").x'", shop.base, entries)
    ).output == "2\n"


@on("sandbox", "no sandbox")
async def test_a_suite_that_reads_an_installed_copy_stops_the_run(shop):
    venv.create(shop.root / ".venv", symlinks=True)
    shop.open(PACKAGE, {f"{SITE}/pkg/__init__.py": "", f"{SITE}/pkg/core.py": "VALUE = 1\n"})
    with pytest.raises(RunError, match=r"reads \S+site-packages/pkg/core.py in place of src/pkg/core.py"):
        await (await shop.checks(ASSERT)).prove(shop.base, await shop.edit(HARMLESS))


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
@on("sandbox", "no sandbox")
async def test_a_node_suite_that_reads_an_installed_copy_stops_the_run(shop):
    module = "exports.answer = () => 41 + 1;\n"
    shop.open(
        {"lib/index.js": module, ".gitignore": "node_modules/\n"}, {"node_modules/lib/index.js": module}
    )
    checks = await shop.checks("node -e 'require(\"lib\").answer()'")
    with pytest.raises(RunError, match=r"reads \S*node_modules/lib/index.js in place of lib/index.js"):
        await checks.prove(shop.base, await shop.edit({"lib/index.js": "exports.answer = () => 42;\n"}))


@on("no sandbox")
async def test_a_suite_that_reads_the_users_checkout_stops_the_run(shop):
    shop.open(PACKAGE)
    checks = await shop.checks(f"cd {shop.root}/src && {PYTHON} -c 'import pkg.core'")
    with pytest.raises(RunError, match="cannot see the change"):
        await checks.prove(shop.base, await shop.edit(HARMLESS))
    assert shop.project.git("status", "--porcelain", "--ignored") == ""


async def test_each_package_is_proved_once_and_one_that_is_never_loaded_is_reported(shop):
    shop.open(packages("a", "b", "unused"))
    command = f"{PYTHON} -c 'import a, b'"
    checks = await shop.checks(command)
    entries = await shop.edit(touched("a", "b", "unused"))
    assert await checks.prove(shop.base, entries) == {command: ("unused/__init__.py",)}
    runs = checks.runs
    assert await checks.prove(shop.base, await shop.edit(touched("b"))) == {command: ()}
    assert (await checks.run_suites(shop.base, entries))[0].uncovered == ("unused/__init__.py",)
    assert checks.runs == runs


async def test_one_run_proves_all_the_packages_that_its_output_names(shop):
    shop.open(packages("a", "b", "c"))
    checks = await shop.checks(
        f"{PYTHON} -c 'import a' & {PYTHON} -c 'import b'; wait; {PYTHON} -c 'import c'"
    )
    entries = await shop.edit(touched("a", "b", "c"))
    await checks.run_suites(shop.base, entries)
    runs = checks.runs
    assert list((await checks.prove(shop.base, entries)).values()) == [()]
    assert checks.runs == runs + 1


async def test_a_silent_failure_counts_only_for_the_package_that_causes_it(shop):
    shop.open({"a.txt": "ok", "b.csv": "ok"})
    uncovered = await (await shop.checks("grep -q ok a.txt")).prove(
        shop.base, await shop.edit({"a.txt": "ok!", "b.csv": "!"})
    )
    assert list(uncovered.values()) == [("b.csv",)]


async def test_a_broken_test_proves_a_change_to_tests_but_not_one_to_code(shop):
    shop.open({"tests/check.py": "", "code.py": ""})
    command = f"{PYTHON} tests/check.py"
    checks = await shop.checks(command)
    assert await checks.prove(shop.base, await shop.edit({"tests/check.py": "x = 1"})) == {command: ()}
    both = await shop.edit({"tests/check.py": "x = 1", "code.py": "x = 1"})
    assert await checks.prove(shop.base, both) == {command: ("code.py",)}


async def test_a_tree_that_fails_anyway_is_no_proof(shop):
    shop.open({"a.txt": ""})
    uncovered = await (await shop.checks("test ! -e bad.txt")).prove(
        shop.base, await shop.edit({"a.txt": "x", "bad.txt": ""})
    )
    assert list(uncovered.values()) == [("a.txt", "bad.txt")]


async def test_a_real_pytest_suite_is_compared_across_a_move_and_changing_ids(shop):
    tests = "import pytest, time\n@pytest.mark.parametrize('t', [time.time()])\ndef test_a(t): pass\n"
    shop.open({"test_old.py": f"{tests}def test_b(): assert 0\n"})
    pytest_ = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.executable} -m pytest -q --junitxml={{junit}}"
    moved = await shop.edit({"test_old.py": None, "test_new.py": f"{tests}def test_b(): assert 0\n"})
    (result,) = await (await shop.checks(pytest_)).run_suites(shop.base, moved)
    assert (result.passed, result.detail) == (True, "1 test passes; 1 fails as it does on the base")


@on("no sandbox")
async def test_a_linter_in_the_same_command_does_not_hide_tests_that_read_a_copy(shop):
    venv.create(shop.root / ".venv", symlinks=True)
    shop.open(PACKAGE, {f"{SITE}/pkg/__init__.py": "", f"{SITE}/pkg/core.py": "VALUE = 1\n"})
    lint, entries = "grep -q VALUE src/pkg/core.py", await shop.edit(HARMLESS)
    with pytest.raises(RunError, match="cannot see the change"):
        await (await shop.checks(f"{lint} && {ASSERT}")).prove(shop.base, entries)
    both = f"{lint} && {ASSERT} && PYTHONPATH=src {ASSERT}"
    assert await (await shop.checks(both)).prove(shop.base, entries) == {both: ()}


@pytest.mark.parametrize(
    ("manifest", "tested", "untested"),
    [("go.mod", "x/a/a.go", "x/b/b.go"), ("package.json", "lib/a.js", "dist/a.js")],
)
async def test_folders_under_one_manifest_are_proved_apart(shop, manifest, tested, untested):
    shop.open({manifest: "", tested: "// ok", untested: "// ok"})
    entries = await shop.edit({tested: "// ok!", untested: "// ok!"})
    uncovered = await (await shop.checks(f"grep -q ok {tested}")).prove(shop.base, entries)
    assert list(uncovered.values()) == [(untested,)]


STALE = {
    "package.json": "{}",
    ".gitignore": "dist/\n",
    "src/index.js": "exports.answer = () => 41 + 1;\n",
    "test.js": "require('assert').equal(require('./dist').answer(), 42);\n",
}
REWRITTEN = {"src/index.js": "exports.answer = () => 42;\n"}


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
async def test_nodes_syntax_check_does_not_hide_tests_that_load_a_stale_copy(shop):
    shop.open(STALE, {"dist/index.js": STALE["src/index.js"]})
    checks = await shop.checks("node --check src/index.js && node test.js")
    with pytest.raises(RunError, match=r"reads \S*dist/index.js in place of src/index.js"):
        await checks.prove(shop.base, await shop.edit(REWRITTEN))


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
@pytest.mark.parametrize(
    ("build", "uncovered"), [(":", ("src/index.js",)), ("sed 's/ = /=/' src/index.js > dist/index.js", ())]
)
async def test_tests_of_a_build_cover_the_source_only_if_the_check_builds_it(shop, build, uncovered):
    shop.open(STALE, {"dist/index.js": "exports.answer=()=>42"})
    command = f"node --check src/index.js && {build} && node test.js"
    assert await (await shop.checks(command)).prove(shop.base, await shop.edit(REWRITTEN)) == {
        command: uncovered
    }


async def test_compiling_python_does_not_count_as_testing_it(shop):
    shop.open(packages("a", "b") | {"check.py": "import a\n"})
    command = f"{PYTHON} -m compileall -q a b && {PYTHON} check.py"
    entries = await shop.edit(touched("a", "b"))
    assert await (await shop.checks(command)).prove(shop.base, entries) == {command: ("b/__init__.py",)}


@pytest.mark.parametrize("language", ["python", "node"])
async def test_one_run_proves_any_number_of_packages_though_the_first_error_would_end_it(shop, language):
    names = [f"p{number}" for number in range(8)]
    if language == "python":
        files, command = packages(*names), f"{PYTHON} -c 'import {', '.join(names)}' >/dev/null 2>&1"
    elif shutil.which("node"):
        files = {f"{name}/index.js": "" for name in names}
        command = f"""node -e '{"; ".join(f'require("./{name}")' for name in names)}' 2>/dev/null"""
    else:
        pytest.skip("needs Node")
    shop.open(files)
    checks = await shop.checks(command)
    assert await checks.prove(shop.base, await shop.edit(dict.fromkeys(files, "x = 1\n"))) == {command: ()}
    assert checks.runs == 3


async def test_a_suite_that_runs_the_code_and_ignores_its_errors_covers_nothing(shop):
    shop.open(packages("a", "b") | {"check.sh": f"{PYTHON} -c 'import a, b'; exit 0"})
    uncovered = await (await shop.checks("sh check.sh")).prove(shop.base, await shop.edit(touched("a", "b")))
    assert uncovered == {"sh check.sh": ("a/__init__.py", "b/__init__.py")}
