"""A check passes only if it ran: shell operators, runners that stop early, lost tests and flaky passes."""

import json
import os
import shutil
import socket
import sys
import threading
from contextlib import contextmanager, suppress

import pytest

from bot.core.errors import Refused
from tests.verify.workshop import on

PYTEST = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.executable} -m pytest -q"
UNITTEST = f"{sys.executable} -S -m unittest"


def python_tests(**bodies):
    methods = "".join(f"    def test_{name}(self): {body}\n" for name, body in bodies.items())
    return {"test_it.py": f"import os, unittest\nclass T(unittest.TestCase):\n{methods}"}


async def check(shop, checks, files):
    (result,) = await checks.run_suites(shop.base, await shop.edit(files), retry=False)
    return result


@contextmanager
def exit_codes(*codes):
    """Give a command that exits with each of these codes in turn, and then with 0."""
    with socket.create_server(("127.0.0.1", 0)) as server:

        def answer():
            remaining = iter(codes)
            with suppress(OSError):
                while True:
                    with server.accept()[0] as connection:
                        connection.sendall(b"%d\n" % next(remaining, 0))

        threading.Thread(target=answer, daemon=True).start()
        yield f"read code < /dev/tcp/127.0.0.1/{server.getsockname()[1]}; exit $code"
        server.shutdown(socket.SHUT_RDWR)


@pytest.mark.parametrize(
    "command",
    [
        "sh run | tee log.txt",
        "sh run 2>&1 | head -1",
        "sh run; echo done",
        "sh run || true",
        "sh run\necho done",
        "echo é; (sh run || echo failed) | cat",
        "for n in 1 2; do sh run; done; true",
        "sh run || [ $? -eq 5 ]; true",
        'echo "$(sh run)"',
        "sh -c 'sh run | tee log.txt'",
    ],
)
async def test_a_failure_counts_wherever_it_is_in_the_command(shop, command):
    shop.open({"run": "seq 50000"})
    checks = await shop.checks(command)
    assert (await check(shop, checks, {"other": ""})).passed
    result = await check(shop, checks, {"run": "seq 50000; exit 3"})
    assert not result.passed
    assert result.detail.endswith("exited with 3")


@pytest.mark.parametrize(
    "command",
    [
        "yes | sh run",
        "! sh run | grep -q bad",
        "grep -q bad run || sh run",
        "sh gone || sh run",
        "sh -c 'exit 5' || [ $? -eq 5 ]",
        "sh -c 'exit 5'; test $? -le 5",
        "false && exit 1; sh run",
        "echo run | xargs grep -l bad | wc -l",
    ],
)
async def test_a_failure_that_the_command_expects_does_not_count(shop, command):
    shop.open({"run": "true"})
    assert (await check(shop, await shop.checks(command), {"other": ""})).passed


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (f"{UNITTEST} && sh lint", "`sh lint` never ran"),
        (f"{PYTEST} --junitxml={{junit}} && sh lint", "`sh lint` never ran"),
        (f"{UNITTEST} -f", "drop --failfast"),
        ("sh all", "may do more than run the failing tests"),
    ],
)
async def test_a_failing_test_on_the_base_may_not_keep_the_rest_from_running(shop, command, cause):
    shop.open(python_tests(a="pass", b="1/0", c="pass") | {"lint": "", "all": f"{UNITTEST} && sh lint"})
    with pytest.raises(Refused, match=cause):
        await shop.checks(command)


async def test_pytest_runs_every_test_though_its_settings_say_to_stop(shop):
    tests = python_tests(a="pass", b="1/0", c="assert not os.path.exists('bad')")
    shop.open(tests | {"pytest.ini": "[pytest]\naddopts = -x\n"})
    result = await check(shop, await shop.checks(f"{PYTEST} | tee log.txt"), {"bad": ""})
    assert (result.passed, result.detail) == (False, "1 test newly fails")
    assert "test_c" in result.output


@pytest.mark.parametrize("command", [PYTEST, UNITTEST], ids=["pytest", "unittest"])
async def test_python_tests_may_not_go_missing_or_be_skipped(shop, command):
    shop.open(python_tests(a="pass", b="pass"))
    checks = await shop.checks(command)
    for tests in (python_tests(a="pass"), python_tests(a="pass", b="self.skipTest('')")):
        result = await check(shop, checks, tests)
        assert (result.passed, result.detail) == (False, "1 test that passed is gone or skipped")
    renamed = await check(shop, checks, python_tests(a="pass", c="pass"))
    assert (renamed.passed, renamed.detail) == (True, "2 tests pass")


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
async def test_node_tests_are_counted_through_a_package_script(shop):
    def tests(second):
        return {"a.test.js": f"const test = require('node:test'); test('a', () => {{}}); {second}"}

    manifest = json.dumps({"scripts": {"test": "node --test"}})
    shop.open(tests("test('b', () => {})") | {"package.json": manifest})
    result = await check(shop, await shop.checks("npm test"), tests("test.skip('b', () => {})"))
    assert (result.passed, result.detail) == (False, "1 test that passed is gone or skipped")


async def test_reports_in_mavens_folder_are_compared_and_renamed_tests_pair_up(shop):
    def results(*names):
        cases = "".join(f"<testcase classname='T' name='{name}'/>" for name in names)
        return {"results": f"<testsuite>{cases}</testsuite>"}

    shop.open(results("m[1.2]", "m[1.3]", "n") | {"pom.xml": ""})
    checks = await shop.checks(
        "mkdir -p target/surefire-reports && cp results target/surefire-reports/TEST-T.xml"
    )
    renamed = await check(shop, checks, results("m{String, int}[1]", "m{String, int}[2]", "n"))
    assert (renamed.passed, renamed.detail) == (True, "3 tests pass")
    assert (await check(shop, checks, results("n"))).detail == "2 tests that passed are gone or skipped"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "--- PASS: TestA (0.00s)\n--- PASS: TestB (0.00s)\nPASS\nok  \tm/p\t0.1s\n",
            "--- PASS: TestA (0.00s)\n--- SKIP: TestB (0.00s)\nPASS\nok  \tm/p\t0.1s\n",
        ),
        (
            "test a ... ok\ntest b ... ok\n\ntest result: ok. 2 passed; 0 failed; 0 ignored; 0 measured\n",
            "test a ... ok\n\ntest result: ok. 1 passed; 0 failed; 0 ignored; 0 measured\n",
        ),
    ],
    ids=["go", "cargo"],
)
async def test_tests_are_counted_from_what_go_and_cargo_print(shop, before, after):
    shop.open({"output": before})
    result = await check(shop, await shop.checks("cat output"), {"output": after})
    assert (result.passed, result.detail) == (False, "1 test that passed is gone or skipped")


async def test_a_pass_after_a_failure_does_not_count_if_the_base_never_fails(shop):
    shop.open({"a": ""})
    with exit_codes(0, 1, 0) as command:
        (result,) = await (await shop.checks(command)).run_suites(shop.base, await shop.edit({"a": "x"}))
    assert not result.passed
    assert "the base never failed this way" in result.detail


async def test_a_pass_after_a_failure_counts_if_the_base_is_flaky_too(shop):
    shop.open({"a": ""})
    with exit_codes(0, 1, 0, 0, 1) as command:
        (result,) = await (await shop.checks(command)).run_suites(shop.base, await shop.edit({"a": "x"}))
    assert result.passed
    assert "the base is flaky in the same way" in result.detail


async def test_a_files_check_may_not_lose_tests_unless_the_user_allows_it(shop):
    shop.open(python_tests(a="pass", b="pass"))
    entries = await shop.edit(python_tests(a="pass"))
    command = f"{UNITTEST} {{files}}"
    (refused,) = await (await shop.checks(command)).run_file_checks(shop.base, entries)
    assert not refused.passed
    checks = await shop.checks(command, UNITTEST, allow=("deleted-tests",))
    for (result,) in (
        await checks.run_file_checks(shop.base, entries),
        await checks.run_suites(shop.base, entries),
    ):
        assert result.detail == "1 test passes; 1 is gone or skipped"


@on("sandbox")
async def test_a_runner_is_found_in_a_conda_environment_with_no_lib_folder(shop, home, monkeypatch):
    for folder in ("bin", "conda-meta", "go"):
        (home / "env" / folder).mkdir(parents=True)
    (home / "env/go/runner").write_text("#!/bin/sh\n")
    (home / "env/go/runner").chmod(0o755)
    (home / "env/bin/runner").symlink_to("../go/runner")
    monkeypatch.setenv("PATH", str(home / "env/bin"), prepend=os.pathsep)
    shop.open({"a": ""})
    assert (await check(shop, await shop.checks("runner"), {"a": "x"})).passed


@pytest.mark.parametrize("command", ["! grep bad run; sh run", "! grep bad run | grep -v x\nsh run"])
async def test_a_negated_search_counts_before_another_command(shop, command):
    shop.open({"run": "true"})
    checks = await shop.checks(command)
    assert (await check(shop, checks, {"other": ""})).passed
    assert not (await check(shop, checks, {"run": "true bad"})).passed


@pytest.mark.parametrize(
    ("command", "bodies", "detail"),
    [
        ("sh both", {"a": "1/0", "b": "pass"}, "1 test newly fails"),
        (f"{PYTEST} --junitxml=own.xml", {"a": "self.skipTest('')", "b": "pass"}, "gone or skipped"),
    ],
    ids=["overwritten", "elsewhere"],
)
async def test_a_pytest_run_whose_report_is_not_ours_still_counts(shop, command, bodies, detail):
    both = f"{PYTEST} -k test_a; {PYTEST} -k test_b"
    shop.open(python_tests(a="pass", b="pass") | {"both": both})
    result = await check(shop, await shop.checks(command), python_tests(**bodies))
    assert not result.passed and detail in result.detail


@pytest.mark.parametrize(
    "command",
    [
        "sh $(git ls-files 'r*') $(git describe 2>/dev/null || echo untagged)",
        'test -z "$(grep -l absent run)" && [ "$(sh -c "echo usage; exit 2")" = usage ] && sh run',
        "tag=$(git describe) || tag=none; sh run",
        "bash -c 'false; false' || sh run",
    ],
)
async def test_a_nested_command_may_fail_as_on_the_base_if_the_check_expects_that(shop, command):
    shop.open({"run": "true"})
    checks = await shop.checks(command)
    assert (await check(shop, checks, {"other": ""})).passed
    assert not (await check(shop, checks, {"run": "exit 3"})).passed


@pytest.mark.parametrize("command", ['test -z "$(not_installed -l .)"', 'out=$(false); echo "$out"'])
async def test_a_substitution_that_hides_a_failure_on_the_base_is_refused(shop, command):
    shop.open({"run": "true"})
    with pytest.raises(Refused, match="exited with"):
        await shop.checks(command)


async def test_gradle_is_told_to_leave_no_daemon(shop):
    shop.open({"build.gradle": ""})
    checks = await shop.checks("echo $GRADLE_OPTS | grep -q org.gradle.daemon=false")
    assert (await check(shop, checks, {"notes": ""})).passed


@pytest.mark.parametrize("build", ["core/build", "build/core", "core/out"])
async def test_gradles_reports_are_found_in_a_module_with_no_build_file_of_the_usual_name(shop, build):
    def results(*names):
        cases = "".join(f'<testcase classname="T" name="{name}"/>' for name in names)
        return f"<testsuite>{cases}</testsuite>"

    fixture = "core/src/test/resources/build/test-results/TEST-Sample.xml"
    shop.open(
        {"settings.gradle": "", "core/build.gradle": "", fixture: results("x"), "new": results("a", "b")}
    )
    folder = f"other/{build}/test-results/test"
    checks = await shop.checks(f"test -f {fixture} || exit 1; mkdir -p {folder}; cp new {folder}/TEST-T.xml")

    assert (await check(shop, checks, {"notes": ""})).detail == "2 tests pass"
    assert (
        await check(shop, checks, {"new": results("a")})
    ).detail == "1 test that passed is gone or skipped"
