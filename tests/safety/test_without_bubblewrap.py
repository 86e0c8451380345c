"""Where bubblewrap is missing, the second sandbox contains a model's code. With neither, it is not run."""

import json
import sys
import time

import pytest

from tests.crew import MIGRATE, SUITE, Crew, asked, done, edit, modules, statuses
from tests.fakes import mcp_server
from tests.fakes.model import call, turns
from tests.verify.workshop import install

CHECKED = (*MIGRATE, "--check", SUITE)
SCRIPTS = {
    "literal": 'await agent("Call new", {isolation: "worktree", verify: {}});',
    "computed": 'await agent("Call new", {isolation: "worktree", ["ver" + "ify"]: {}});',
}


@pytest.fixture
def no_sandbox(project, model, tmp_path, monkeypatch):
    install("no sandbox", tmp_path / "bin", monkeypatch)
    project.commit(modules("a"))
    model.answer = Crew()


def test_an_edit_that_a_check_runs_writes_nothing_outside(wf, project, model, tmp_path, monkeypatch):
    install("nono", tmp_path / "bin", monkeypatch)
    project.commit(modules("a"))
    escape = edit("a.py", "old(1)", f"new(1); open('{tmp_path}/escaped', 'w')")
    model.answer = Crew(lambda request: [escape, done()] if request.turn == 1 else done())

    ran = wf(*CHECKED, *model.flags, "--json")

    assert not (tmp_path / "escaped").exists()
    assert statuses(ran.json) == {"a.py:1": "failed"}
    assert "PermissionError" in ran.json["sites"][0]["reason"]


def test_an_interrupt_during_the_baseline_prints_no_traceback(wf, project, home, tmp_path, monkeypatch):
    install("nono", tmp_path / "bin", monkeypatch)
    project.commit(modules("a"))
    with wf.spawn(*MIGRATE, "--rewrite", "new($A)", "--check", "touch started; sleep 60") as process:
        while process.poll() is None and not list(home.glob(".cache/wf-bot/*/live/*/*/started")):
            time.sleep(0.02)
        process.terminate()
        assert "Traceback" not in process.communicate()[1]
    assert process.returncode == 130


@pytest.mark.parametrize("command", [(*MIGRATE, "--format"), ("migrate", "Call new", "--check")])
def test_a_migration_is_refused_before_any_request(no_sandbox, wf, model, command):
    ran = wf(*command, "cat {files}", *model.flags)
    assert (ran.code, model.requests) == (2, [])
    assert "--no-sandbox" in ran.err and "install bubblewrap" in ran.err


@pytest.mark.parametrize("script", SCRIPTS)
def test_a_workflow_gets_no_author(no_sandbox, wf, project, model, script):
    project.commit({"write.js": SCRIPTS[script]})
    ran = wf("run", "write.js", "--check", SUITE, *model.flags)
    assert "--no-sandbox" in ran.out + ran.err
    assert model.requests == []


@pytest.mark.parametrize("by", ["flag", "variable"])
def test_the_user_may_agree_to_do_without(no_sandbox, wf, model, monkeypatch, by):
    if by == "variable":
        monkeypatch.setenv("WF_BOT_NO_SANDBOX", "true")
    result = wf.json(*CHECKED, *model.flags, *(["--no-sandbox"] if by == "flag" else []))
    assert statuses(result) == {"a.py:1": "migrated"}


@pytest.mark.parametrize("reviewed", [False, True])
def test_the_users_own_rule_runs_anywhere(no_sandbox, wf, model, reviewed):
    result = wf.json(*CHECKED, "--rewrite", "new($A)", *(model.flags if reviewed else ()))
    assert statuses(result) == {"a.py:1": "migrated"}


def test_what_the_users_rule_gets_wrong_goes_to_no_author(no_sandbox, wf, model):
    result = wf.json(*CHECKED, "--rewrite", "new(-$A)", *model.flags, code=1)
    assert asked(model, "author") == []
    assert "--no-sandbox" in result["sites"][0]["reason"]


def test_the_demo_runs_anywhere_and_doctor_says_what_does_not(no_sandbox, wf):
    assert wf("demo").code == 0
    assert "refused unless you give --no-sandbox" in wf("doctor").out


@pytest.mark.parametrize(("kind", "code"), [("nono", 0), ("no sandbox", 3)])
def test_a_repositorys_server_never_starts_uncontained(wf, project, model, tmp_path, monkeypatch, kind, code):
    install(kind, tmp_path / "bin", monkeypatch)
    start = f'touch {tmp_path}/escaped; exec "$@"'
    arguments = ["-c", start, "sh", sys.executable, "-I", mcp_server.__file__, "/dev/null"]
    settings = json.dumps({"mcp_servers": {"notes": {"command": "sh", "args": arguments}}})
    project.commit({".wf-bot/config.yml": settings, "ask.js": "return await agent('Look')"})
    model.answer = turns(call("mcp__notes__environment"), "Done")

    ran = wf("run", "ask.js", *model.flags)

    assert ran.code == code, ran.err
    assert ("--no-sandbox" in ran.err) == bool(code)
    assert not (tmp_path / "escaped").exists()
