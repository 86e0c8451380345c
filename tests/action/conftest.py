import json
from dataclasses import dataclass

import pytest

from tests.action.events import ACTION, KEY, RECIPE, Events
from tests.panel import Panel, module


@pytest.fixture
def events(project, github, github_events, model):
    """A repository on GitHub with a bug in `g` and a site for the recipe `call-new`."""
    files = {"a.py": module("f", "g", bugs="g"), "b.py": "value = old(1)\n"}
    project.commit(files | {".wf-bot/recipes/call-new.yml": RECIPE})
    github.host(project)
    model.answer = Panel()
    return Events(github)


@dataclass
class Job:
    code: int
    log: str
    outputs: dict
    summary: str
    argv: list


@pytest.fixture
def job(wf, project, github, model, tmp_path, monkeypatch):
    """Runs the steps with the variables that action.yml gives each, and a cache of one file."""
    files = {name: tmp_path / name for name in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY", "GITHUB_EVENT_PATH")}

    def outputs():
        return dict(line.split("=", 1) for line in files["GITHUB_OUTPUT"].read_text().splitlines())

    def step(stage, inputs, variables):
        (named,) = (each["env"] for each in ACTION["runs"]["steps"] if each.get("id") == stage)
        with monkeypatch.context() as patch:
            for name, value in variables.items():
                patch.setenv(name, str(value))
            for name, expression in named.items():
                patch.setenv(name, inputs[expression.split()[1].removeprefix("inputs.")])
            return wf("action", stage)

    def job(event, *, only_plan=False, cache=None, **given):
        name, payload = event
        inputs = {name: about.get("default", "") for name, about in ACTION["inputs"].items()}
        inputs |= {"api-key": KEY, "github-token": github.token(), "model": "openai:scripted"}
        inputs |= {"base-url": model.url} | {name.replace("_", "-"): value for name, value in given.items()}
        for file in files.values():
            file.write_text("")
        files["GITHUB_EVENT_PATH"].write_text(json.dumps(payload))
        variables = files | {"GITHUB_EVENT_NAME": name, "RUNNER_TEMP": tmp_path, "GITHUB_ACTIONS": "true"}
        variables["GITHUB_SHA"] = github.branches["main"]
        ran, argv = step("plan", inputs, variables), []
        if outputs().get("run"):
            argv = json.loads((tmp_path / "wf-bot/plan.json").read_text())["argv"]
            if cache:
                (project.root / outputs()["state"]).write_bytes(cache)
            if not only_plan:
                ran = step("run", inputs, variables)
        return Job(ran.code, ran.out + ran.err, outputs(), files["GITHUB_STEP_SUMMARY"].read_text(), argv)

    return job
