import re
import shlex
from pathlib import Path

import pytest

from bot.core.errors import Refused
from bot.verify.checks.commands import FormatFailed
from tests.verify.workshop import EVERYWHERE, on

REPORT = "cat report.xml > {junit}; ! grep -q failure report.xml"


def report(**results):
    inner = {"pass": "", "fail": "<failure message='it broke'/>", "skip": "<skipped/>"}
    cases = (
        f"<testcase classname='t' name='{name}'>{inner[how]}</testcase>" for name, how in results.items()
    )
    return {"report.xml": f"<testsuite>{''.join(cases)}</testsuite>"}


async def test_a_check_that_fails_on_the_base_is_refused_with_its_log(shop):
    shop.open({"a": ""})
    with pytest.raises(Refused, match=r'check "echo why; false" fails on \w+ before any change') as raised:
        await shop.checks("echo why; false")
    assert "write JUnit XML to {junit} so that only new failures count" in str(raised.value)
    assert Path(re.search(r"log: (\S+)\)", str(raised.value))[1]).read_text() == "why\n"


@pytest.mark.parametrize(
    ("recipe", "cause"),
    [
        ({"checks": [REPORT]}, "passes no test"),
        ({"checks": [": {junit}"]}, "wrote no report"),
        ({"checks": ["no-such-runner {junit}"]}, "not found. Install it.*\\n.*no-such-runner.* not found"),
        ({"checks": ["no-such-runner"]}, "not found. Install it.*\\n.*no-such-runner.* not found"),
        ({"checks": ["ln -s $PWD/report.xml {junit}"]}, "wrote no report"),
        ({"checks": ["echo x > {junit}"]}, "not JUnit XML"),
        ({"checks": ["no-such-linter {files}"]}, "no-such-linter is not found"),
        ({"checks": ["true"], "setup": "exit 3"}, 'setup "exit 3" exited with 3'),
    ],
)
async def test_a_command_that_could_pass_no_change_is_refused(shop, recipe, cause):
    shop.open(report(a="fail", b="skip"))
    with pytest.raises(Refused, match=cause):
        await shop.checks(*recipe.pop("checks"), **recipe)


async def test_with_junit_only_what_is_worse_than_on_the_base_fails(shop):
    shop.open(report(a="pass", b="pass", old="fail"))
    checks = await shop.checks(REPORT)

    async def result(files):
        return (await checks.run_suites(shop.base, await shop.edit(files), retry=False))[0]

    same = await result({"x": ""})
    assert (same.passed, same.detail) == (True, "2 tests pass; 1 fails as it does on the base")
    worse = await result(report(a="fail", b="skip", old="fail"))
    assert not worse.passed
    assert worse.output == "FAILED t::a\nGONE OR SKIPPED t::b\n\nt::a\nit broke"


async def test_with_junit_a_failure_outside_the_tests_still_fails(shop):
    shop.open(report(a="pass"))
    (result,) = await (await shop.checks(f"{REPORT} && test ! -e x")).run_suites(
        shop.base, await shop.edit({"x": ""})
    )
    assert (result.passed, result.detail) == (False, "exited with 1, though no test newly fails")


@pytest.mark.parametrize(("manifest", "warns"), [("Gemfile", True), ("pom.xml", False)])
async def test_a_result_says_if_a_changed_manifest_needed_an_install(shop, manifest, warns):
    shop.open(report(a="pass"))
    (result,) = await (await shop.checks(REPORT)).run_suites(shop.base, await shop.edit({manifest: "new"}))
    assert ("nothing was installed" in result.detail) == warns


async def test_a_tree_is_checked_once_and_a_failure_once_more(shop):
    shop.open({"a": ""})
    checks = await shop.checks("test ! -e bad")
    good, bad = await shop.edit({"good": ""}), await shop.edit({"bad": ""})
    runs = []
    for entries, retry in [(good, True), (good, True), (bad, False), (bad, True), (bad, True)]:
        (result,) = await checks.run_suites(shop.base, entries, retry=retry)
        runs.append((result.passed, checks.runs))
    assert runs == [(True, 2), (True, 2), (False, 3), (False, 4), (False, 4)]


async def test_a_check_that_hangs_has_not_passed(shop):
    shop.open({"a": ""}, check_seconds=0.2)
    (result,) = await (await shop.checks("sleep 60; : {files}")).run_file_checks(
        shop.base, await shop.edit({"b": ""})
    )
    assert not result.passed
    assert "timed out" in result.detail


async def test_an_author_gets_the_useful_part_of_a_long_output(shop):
    shop.open({"a": ""})
    command = "seq 9000; echo 'error: the cause'; seq 9000; echo summary; false {files}"
    (result,) = await (await shop.checks(command)).run_file_checks(shop.base, await shop.edit({"b": ""}))
    assert "error: the cause" in result.output[:50]
    assert result.output.endswith("summary")
    assert len(result.output) < 7000


async def test_files_are_given_safely_and_deleted_ones_not_at_all(shop):
    shop.open({"gone": ""})
    names = ["-n", "a b", "it's", '"$(exit)"', "é*", "{junit}"]
    checks = await shop.checks("cat {files}; false")
    (result,) = await checks.run_file_checks(
        shop.base, await shop.edit({"gone": None} | dict.fromkeys(names, "x"))
    )
    assert result.output == "x" * len(names)
    assert await checks.run_file_checks(shop.base, await shop.edit({"gone": None})) == ()


@on("sandbox")
async def test_a_path_is_shown_if_the_user_wrote_it_but_not_if_a_file_name_holds_it(shop, home):
    (home / "named").write_text("named ")
    (home / "private").write_text("private")
    shop.open({"a": ""})
    checks = await shop.checks(f"cd {home} && cat {home}/named private 2>/dev/null; false {{files}}")
    (result,) = await checks.run_file_checks(shop.base, await shop.edit({f"x {home}/private": ""}))
    assert result.output == "named"


async def test_a_files_check_that_already_failed_says_so_and_does_not_pass(shop):
    shop.open({"a": "bad", "b": "good"})
    checks = await shop.checks("! grep -q bad {files}")
    results = [
        (await checks.run_file_checks(shop.base, await shop.edit(files)))[0]
        for files in ({"a": "bad still"}, {"b": "bad"}, {"a": "mended"})
    ]
    assert [(result.passed, "also fails" in result.detail) for result in results] == [
        (False, True),
        (False, False),
        (True, False),
    ]


async def test_formatting_keeps_only_what_it_did_to_the_change(shop):
    shop.open({"a": "", "other": ""})
    checks = await shop.checks(format="for f in {files} other .coverage; do echo formatted >> $f; done")
    assert await checks.format(shop.base, await shop.edit({"a": "new "})) == await shop.edit(
        {"a": "new formatted\n"}
    )
    with pytest.raises(FormatFailed, match="cannot parse"):
        await (await shop.checks(format="echo cannot parse {files}; false")).format(
            shop.base, await shop.edit({"a": "x"})
        )


async def test_prepare_gives_its_own_diff_without_caches_or_what_setup_made(shop):
    shop.open({"requirements.txt": "1\n"})
    checks = await shop.checks(setup="echo x > installed; echo x >> requirements.txt")
    entries = await checks.prepare("echo 2 >> requirements.txt; touch .coverage", shop.base)
    assert entries == await shop.edit({"requirements.txt": "1\n2\n"})
    with pytest.raises(Refused, match='prepare "false" exited with 1'):
        await checks.prepare("false", shop.base)


@on("sandbox", "no sandbox")
async def test_listed_sites_are_relative_to_the_tree(shop):
    shop.open({"a": ""})
    checks = await shop.checks()
    assert (await checks.capture_output('echo "$PWD/a:1: x"; exit 1', shop.base, ())).output == "a:1: x\n"
    assert (await checks.capture_output("no-such-linter", shop.base, ())).code == 127


@on(*EVERYWHERE)
async def test_setup_runs_once_and_again_in_a_fresh_environment_when_a_manifest_changed(shop):
    shop.open({"package.json": "old ", ".gitignore": "node_modules/\n"}, {"node_modules/log": "users "})
    checks = await shop.checks(
        setup="cat package.json >> node_modules/log; echo $RANDOM$RANDOM >> node_modules/log"
    )
    seen = [
        (await checks.capture_output("cat node_modules/log", shop.base, await shop.edit(files))).output
        for files in ({"a": ""}, {"b": ""}, {"package.json": "new "}, {"a": ""})
    ]
    assert [text.rstrip("0123456789\n") for text in seen] == [
        "users old ",
        "users old ",
        "users new ",
        "users old ",
    ]
    assert seen[0] == seen[1]
    assert (shop.root / "node_modules/log").read_text() == "users "


@on(*EVERYWHERE)
@pytest.mark.parametrize("in_checkout", [True, False])
async def test_setup_never_installs_into_the_users_active_environment(shop, home, monkeypatch, in_checkout):
    shop.open({".gitignore": "env/"})
    env = (shop.root if in_checkout else home) / "env"
    (env / "lib").mkdir(parents=True)
    (env / "pyvenv.cfg").touch()
    monkeypatch.setenv("VIRTUAL_ENV", str(env))
    checks = await shop.checks(setup="echo installed > $VIRTUAL_ENV/lib/x")
    assert (await checks.capture_output("cat $VIRTUAL_ENV/lib/x", shop.base, ())).output == "installed\n"
    assert not (env / "lib/x").exists()


@on(*EVERYWHERE)
async def test_a_build_may_remove_its_output_folder_and_the_users_stays(shop):
    shop.open({".gitignore": "dist/\n"}, {"dist/old": "built "})
    done = await (await shop.checks()).capture_output(
        "cat dist/old && rm -r dist && echo gone", shop.base, ()
    )
    assert done.output == "built gone\n"
    assert (shop.root / "dist/old").exists()


@on("sandbox", "no sandbox")
async def test_a_check_finds_the_submodules(shop, tmp_path):
    inner = type(shop.project).create(tmp_path / "inner")
    inner.commit({"lib.txt": "from the submodule"})
    shop.project.git("-c", "protocol.file.allow=always", "submodule", "add", inner.root, "sub")
    shop.open({})
    checks = await shop.checks()
    assert await checks.prepare(shlex.join(["grep", "submodule", "sub/lib.txt"]), shop.base) == ()
