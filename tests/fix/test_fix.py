import sys

import pytest

from tests.crew import Crew, asked, done, edit, site_ids, statuses

CHECK = f"PYTHONPATH=vendor {sys.executable} -S -m unittest -q test_app"
# Installs a library whose function has another name in each major version.
SETUP = (
    "mkdir -p vendor && if grep -q ==1 requirements.txt; then n=old; else n=new; fi"
    ' && echo "def $n(x): return x" > vendor/lib.py'
)
FIX = ("fix", "--check", CHECK, "--setup", SETUP)
BRANCH = "wf-bot/fix-bump/all"
TESTS = """import unittest
import app, other

class Tests(unittest.TestCase):
    def test_app(self):
        self.assertEqual(app.value(), 1)

    def test_other(self):
        self.assertEqual(other.value(), 2)
"""


@pytest.fixture
def bumped(project):
    """A branch whose upgrade of `lib` breaks two files."""
    code = "import lib\n\n\ndef value():\n    return lib.old({})\n"
    files = {"app.py": code.format(1), "other.py": code.format(2), "test_app.py": TESTS}
    project.commit(files | {"requirements.txt": "lib==1.0\n", ".gitignore": "vendor/\n"})
    project.git("switch", "-qc", "bump")
    project.commit({"requirements.txt": "lib==2.0\n"})
    return project


def editing(*edits):
    """An author that makes these edits the first time that it can, and otherwise leaves its sites."""
    waiting = list(edits)

    def author(request):
        now, waiting[:] = list(waiting), []
        paths = [path for path, _, _ in now]
        left = [(site, "Elsewhere.") for site in site_ids(request) if site.partition(":")[0] not in paths]
        more = {"also_changed": paths} if "also_changed" in request.schema["properties"] else {}
        return [*(edit(*each) for each in now), done(left, **more)]

    return author


def test_a_broken_upgrade_is_fixed_by_one_author_who_knows_what_moved(bumped, wf, model):
    model.answer = Crew(editing(("app.py", "old", "new"), ("other.py", "old", "new")))

    result = wf.json(*FIX, *model.flags)

    assert statuses(result) == {"app.py:5": "migrated", "other.py:5": "migrated"}
    assert result["upgrades"] == [{"name": "lib", "from": "==1.0", "to": "==2.0"}]
    assert result["last_green"] == bumped.git("rev-parse", "main").strip()
    assert (
        bumped.git("log", "--format=%s", f"bump..{BRANCH}").strip()
        == "Fix the failing checks after upgrading lib"
    )
    (request,) = asked(model, "author")
    assert "lib from ==1.0 to ==2.0" in request.prompt
    assert "module 'lib' has no attribute 'old'" in request.prompt
    assert "A test may change only where" in asked(model, "reviewer")[0].prompt


def test_half_a_fix_gives_no_branch_and_says_what_remains(bumped, wf, model):
    model.answer = Crew(editing(("app.py", "old", "new")))

    result = wf.json(*FIX, *model.flags, code=1)

    assert not result["batches"]
    assert set(statuses(result).values()) == {"failed"}
    assert "test_other" in result["error"]
    assert "::test_app" not in result["error"]
    assert b"new(1)" in bumped.show(result["error"].split()[-1], "app.py")


def test_a_failure_that_names_no_file_goes_to_the_agent_with_a_shell(project, wf, model):
    project.commit({"state.txt": "bad\n"})
    model.answer = Crew(editing(("state.txt", "bad", "good")))

    result = wf.json("fix", "--check", "grep -q good state.txt", *model.flags)

    assert [batch["files"] for batch in result["batches"]] == [["state.txt"]]
    assert "run_shell_command" in asked(model, "author")[0].tools


def test_pinning_the_old_version_is_no_fix(bumped, wf, model):
    cheat = editing(("requirements.txt", "==2.0", "==1.0"))
    model.answer = Crew(lambda request: cheat(request) if request.turn < 3 else "I give up.")

    result = wf.json(*FIX, *model.flags, code=1)

    assert not result["batches"]
    assert "requirements.txt: it holds lib back at ==1.0" in asked(model, "author")[1].last


def test_fewer_tests_than_the_last_green_commit_had_is_no_fix(project, wf, model):
    case = '<testcase classname="t" name="{}"/>'
    project.commit({"cases.txt": case.format("a") + case.format("b")})
    project.commit({"cases.txt": "broken"})
    model.answer = Crew(editing(("cases.txt", "broken", case.format("a"))))
    check = '! grep broken cases.txt && echo "<testsuite>$(cat cases.txt)</testsuite>" > {junit}'

    result = wf.json("fix", "--check", check, *model.flags, code=1)

    assert not result["batches"]
    assert "only 1 test passes, and 2 did on" in result["error"]


@pytest.mark.parametrize(
    ("check", "code", "said"),
    [
        ("true", 0, None),
        ("echo 'Error: getaddrinfo EAI_AGAIN db'; false", 2, "the machine or the network (EAI_AGAIN)"),
        ("no-such-runner", 2, "A program was not found"),
    ],
)
def test_what_no_edit_would_fix_costs_no_request(project, wf, model, check, code, said):
    project.commit({"a.txt": ""})
    result = wf.json("fix", "--check", check, *model.flags, code=code)
    assert said in result["error"] if said else result["error"] is None
    assert not model.requests


def test_a_flaky_check_is_reported_and_costs_no_request(project, wf, model, flaky_check):
    project.commit({"a.txt": ""})
    assert "They are flaky" in wf.json("fix", "--check", flaky_check, *model.flags, code=1)["error"]
    assert not model.requests


def test_a_dry_run_lists_the_sites_and_needs_no_model(bumped, wf):
    assert statuses(wf.json(*FIX, "--dry-run")) == {"app.py:5": "pending", "other.py:5": "pending"}


def test_packages_from_before_the_upgrade_are_refused(project, wf):
    project.commit({"package.json": '{"dependencies": {"lib": "^1.0.0"}}', ".gitignore": "node_modules/\n"})
    project.commit({"package.json": '{"dependencies": {"lib": "^2.0.0"}}'})
    project.write({"node_modules/lib/package.json": '{\n  "version": "1.2.0"\n}'})
    assert "the checks ran with 1.2.0" in wf.json("fix", "--check", "true", code=2)["error"]


def test_authors_get_the_changelog_since_the_old_version(project, wf, model):
    project.commit({"package.json": '{"dependencies": {"lib": "^1.2.0"}}', ".gitignore": "node_modules/\n"})
    project.commit({"package.json": '{"dependencies": {"lib": "^2.0.0"}}', "state.txt": "bad\n"})
    changelog = "# Changes\n\n## [2.0.0]\n\n- Removed old.\n\n## [1.2.0]\n\n- Ancient news.\n"
    project.write({"node_modules/lib/package.json": "{}", "node_modules/lib/CHANGELOG.md": changelog})
    model.answer = Crew(editing(("state.txt", "bad", "good")))

    wf.json("fix", "--check", "grep -q good state.txt", *model.flags)

    prompt = asked(model, "author")[0].prompt
    assert "installed in node_modules/lib" in prompt
    assert prompt.count("Removed old.") == 1
    assert "Ancient news" not in prompt
