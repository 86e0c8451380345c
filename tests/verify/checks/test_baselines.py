import pytest

from bot.core.errors import Refused

FILES = {".gitignore": "vendor/\n", "a.txt": "ok"}
CHECK = "grep -q ok a.txt"


def report(*cases):
    return f"echo '<testsuite>{''.join(cases)}</testsuite>' > {{junit}}"


async def test_a_base_that_passed_is_not_run_again_and_its_tests_are_still_compared(shop):
    shop.open({"r.xml": '<testsuite><testcase name="a"/><testcase name="b"/></testsuite>'})
    assert (await shop.checks("cp r.xml {junit}")).runs == 1
    checks = await shop.checks("cp r.xml {junit}")
    assert checks.runs == 0
    entries = await shop.edit({"r.xml": '<testsuite><testcase name="a"/></testsuite>'})
    (result,) = await checks.run_suites(shop.base, entries)
    assert (result.passed, result.failing_tests) == (False, ("b",))


@pytest.mark.parametrize("changed", ["commit", "ignored file", "variable", "setup"])
async def test_the_base_is_run_again_when_something_that_it_depends_on_changes(shop, monkeypatch, changed):
    shop.open(FILES, {"vendor/lib": "1"})
    await shop.checks(CHECK)
    if changed == "commit":
        shop.base = shop.project.commit({"b.txt": ""})
    elif changed == "ignored file":
        shop.project.write({"vendor/lib": "22"})
    elif changed == "variable":
        monkeypatch.setenv("FEATURE", "on")
    assert (await shop.checks(CHECK, setup="true" if changed == "setup" else None)).runs == 1


async def test_a_base_with_a_failing_test_is_always_run(shop):
    shop.open(FILES)
    command = report('<testcase name="a"/>', '<testcase name="b"><failure/></testcase>')
    assert [(await shop.checks(command)).runs for _ in range(2)] == [1, 1]


async def test_no_change_is_blamed_for_what_broke_the_base_since_it_was_remembered(shop, tmp_path):
    (service := tmp_path / "service").write_text("up")
    shop.open(FILES)
    await shop.checks(command := f"grep -q up {service}")
    service.write_text("down")
    checks = await shop.checks(command)
    with pytest.raises(Refused, match="before any change"):
        await checks.run_suites(shop.base, await shop.edit({"a.txt": "ok!"}))


@pytest.mark.parametrize(("command", "wants_report"), [("sh test.sh", True), ("sh lint.sh", False)])
async def test_a_refusal_shows_the_last_lines_and_asks_only_tests_for_a_report(shop, command, wants_report):
    shop.open(dict.fromkeys(["test.sh", "lint.sh"], "seq 100; echo the cause; exit 1"))
    with pytest.raises(Refused, match=r"It ended with:\n  90\n(.*\n)+  the cause$") as raised:
        await shop.checks(command)
    assert ("JUnit" in str(raised.value)) is wants_report
