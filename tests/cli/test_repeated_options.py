import pytest

from tests.crew import MIGRATE, modules


@pytest.mark.parametrize(
    ("command", "option"),
    [
        (["runs", "list", "-C", ".", "-C", ".."], "-C"),
        (["doctor", "-C.", "-C.."], "-C"),
        ([*MIGRATE, "--rewrite", "new($A)", "--rewrite=newer($A)"], "--rewrite"),
        ([*MIGRATE, "--setup", "true", "--setup", "false"], "--setup"),
        (["review", "--fail-on", "low", "--fail-on", "high"], "--fail-on"),
        (["runs", "resume", "last", "--budget", "1m", "--budget", "2m"], "--budget"),
    ],
)
def test_an_option_with_two_values_is_refused(project, wf, command, option):
    project.commit(modules("a") | {"one.js": "return 1;"})
    wf.json("run", "one.js")

    assert f"{option} is given more than once" in wf.json(*command, code=2)["error"]


def test_a_first_value_that_is_not_valid_is_not_passed_over(wf):
    assert "does not exist" in wf.json("runs", "list", "-C", "nowhere", "-C", ".", code=2)["error"]


def test_equal_values_flags_and_repeatable_options_may_repeat(project, wf):
    project.commit(modules("a"))
    repeats = ["-C", ".", "-C", project.root, "--yes", "-y", "--check", "true", "--check", "! false"]

    result = wf.json(*MIGRATE, "--rewrite", "new($A)", *repeats, "--dry-run")

    assert result["status"] == "done"


def test_a_value_that_looks_like_an_option_is_no_repeat(project, wf):
    project.commit({"a.txt": "--name\n"})

    assert wf("migrate", "--name", "x", "--grep", "--name", "--dry-run", "--", "--name=y").code == 0
