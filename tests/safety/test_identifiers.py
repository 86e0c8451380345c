"""A variable that looks secret may hold a name that the repository uses too, and that must stay whole."""

import json
import zipfile

import pytest

from tests.crew import MIGRATE, Crew, done, edit, modules, path_of, site_ids, statuses, verdicts
from tests.fakes.model import call, output
from tests.panel import Panel, claim, claims

NAME = "billing_api"
PATH = f"{NAME}/a.py"


@pytest.fixture(params=["SONAR_PROJECT_KEY", "DB_PASSWORD"])
def named(request, monkeypatch):
    monkeypatch.setenv(request.param, NAME)


def test_paths_and_branches_stay_whole_and_free_text_is_redacted(project, wf, model, named, tmp_path):
    project.commit(modules(f"{NAME}/a", "other/b"))
    model.answer = Crew(reviewer=lambda request: verdicts(request, reason=f"The key {NAME} is unused."))

    result = wf.json(*MIGRATE, "--max-files", 1, *model.flags)

    assert statuses(result) == {f"{PATH}:1": "migrated", "other/b.py:1": "migrated"}
    assert project.show(result["batches"][0]["branch"], PATH) == b"value = new(1)\n"
    assert result["batches"][0]["branch"] in wf("runs", "show", "last").out
    wf("runs", "report", "last", "--out", page := tmp_path / "report.html")
    assert PATH in page.read_text() and "The key [redacted] is unused." in page.read_text()


def test_an_agent_finds_reads_and_edits_code_that_holds_the_name(project, wf, model, named):
    project.commit({PATH: f"import {NAME}\nvalue = old({NAME})\n"})
    look = [call("read_file", file_path=PATH), call("grep_search", pattern="import"), call("list_directory")]
    change = [edit(PATH, f"old({NAME})", f"new({NAME}, {NAME}.DEFAULT)"), done()]
    model.answer = Crew(lambda request: look if request.turn == 1 else change)

    result = wf.json(*MIGRATE, *model.flags)

    read = f"1\timport {NAME}\n2\tvalue = old({NAME})"
    assert model.requests[1].results == [read, f"{PATH}:1:import {NAME}", f"{NAME}/"]
    assert statuses(result) == {f"{PATH}:2": "migrated"}


def test_a_resume_keeps_an_option_and_a_result_that_are_the_name(project, wf, model, named):
    script = "return await agent(args.folder, {schema: {type: 'object', properties: {title: {}}}});"
    project.commit({"ask.js": script})
    model.answer = lambda request: output({"title": request.prompt})

    wf.json("run", "ask.js", "--args", json.dumps({"folder": NAME}), *model.flags)
    again = wf.json("runs", "resume", "last")

    assert again["result"] == {"title": NAME} and len(model.requests) == 1


def test_a_shard_keeps_a_commit_and_a_path_that_variables_hold(project, wf, github, monkeypatch, tmp_path):
    project.commit(modules("svc_a1b2c3d4/a"))
    github.host(project)
    monkeypatch.setenv("BUILD_KEY", base := project.git("rev-parse", "HEAD"))
    monkeypatch.setenv("SERVICE_KEY", "svc_a1b2c3d4")
    options = (*MIGRATE[2:], "--rewrite", "new($A)")

    wf.json(*MIGRATE[:2], *options, "--shard", "1/1", "--out", tmp_path / "out")
    result = wf.json("publish", tmp_path / "out", *options)

    with zipfile.ZipFile(tmp_path / "out/shard-1-of-1.zip") as shard:
        assert json.loads(shard.read("shard.json"))["base"] == base
    assert statuses(result) == {"svc_a1b2c3d4/a.py:1": "migrated"}


def test_a_secret_in_the_reason_for_leaving_a_site_does_not_lose_the_verdict(project, wf, model, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", "dummy-4711")
    project.commit({"a.py": "value = old(1)\nother = old(2)\n"})

    def author(request):
        return [edit(path_of(request), "old(1", "new(1"), done([(site_ids(request)[1], "Needs dummy-4711.")])]

    model.answer = Crew(author)

    result = wf.json(*MIGRATE, *model.flags)

    assert statuses(result) == {"a.py:1": "migrated", "a.py:2": "left"}
    assert result["sites"][1]["reason"] == "Needs [redacted]."


def test_a_finding_keeps_its_path_and_its_suggestion(project, wf, model, named, tmp_path):
    project.commit({PATH: ""})
    project.commit({PATH: f"x = f({NAME})\n"})
    model.answer = Panel(finder=claims(claim(PATH, f"x = f({NAME})", suggestion=f"x = g({NAME})")))

    result = wf.json("review", "--base", "HEAD~", "--sarif", sarif := tmp_path / "out.sarif", *model.flags)

    assert [(each["path"], each["suggestion"]) for each in result["findings"]] == [(PATH, f"x = g({NAME})")]
    assert PATH in sarif.read_text()
