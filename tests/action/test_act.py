"""The workflows that `init` writes, and action.yml's steps, run by act on this machine."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.action.events import KEY
from tests.commands import SCRIPT
from tests.crew import MIGRATE, Crew, done, edit
from tests.fakes.github_checks import finish_job
from tests.fakes.github_reviews import Inline, add, on
from tests.fakes.model import output

ROOT = Path(__file__).parents[2]
ACT, NODE = shutil.which("act"), shutil.which("node")
HOST_MODE = (
    "-P ubuntu-latest=-self-hosted --no-cache-server --container-daemon-socket - --action-offline-mode "
    "--artifact-server-addr 127.0.0.1 --cache-server-addr 127.0.0.1"
)
# GitHub's own actions need the network. These take the same inputs, and keep the files in $KEPT.
STAND_INS = {
    "restore": """for (const name of fs.readdirSync(env.KEPT))
        if (name.startsWith(env["INPUT_RESTORE-KEYS"])) fs.cpSync(`${env.KEPT}/${name}`, env.INPUT_PATH)""",
    "save": "fs.cpSync(env.INPUT_PATH, `${env.KEPT}/${env.INPUT_KEY}`)",
    "": "fs.cpSync(env.INPUT_PATH, `${env.KEPT}/${env.INPUT_NAME}.html`)",
}

pytestmark = pytest.mark.skipif(not (ACT and NODE), reason="act or node is not installed")


def stand_in(folder, script):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "action.yml").write_text("runs: {using: node24, main: main.js}")
    (folder / "main.js").write_text(f'const fs = require("fs"), env = process.env;\n{script}')


@pytest.fixture
def act(events, wf, project, github, model, tmp_path, home):
    actions, kept = tmp_path / "actions", tmp_path / "kept"
    kept.mkdir()
    for name, script in STAND_INS.items():
        stand_in(actions / name, script)
    shutil.copytree(ROOT / "scripts", tmp_path / "wf-bot/scripts")
    text = Path(shutil.copy(ROOT / "action.yml", tmp_path / "wf-bot")).read_text()
    local = [f"{name}@{ref}={actions}" for name, ref in re.findall(r"uses: (actions/[\w-]+)\S*@(\w+)", text)]
    local.append(f"OWNER/wf-bot@main={tmp_path / 'wf-bot'}")
    assert wf("init").code == 0
    variables = {
        **{"GITHUB_API_URL": github.api_url, "GITHUB_REPOSITORY": github.repository, "KEPT": kept},
        **{"WF_BOT_MODEL": "openai:scripted", "WF_BOT_BASE_URL": model.url, "WF_BOT_WRITE_SECONDS": 0},
    }

    def act(event, workflow):
        name, payload = event
        (tmp_path / "event.json").write_text(json.dumps(payload))
        written = (project.root / f".github/workflows/wf-bot-{workflow}.yml").read_text()
        written = re.sub(
            r" +ref: .*\n", "", written
        )  # act copies the folder only for a checkout with no ref.
        (tmp_path / "workflow.yml").write_text(f"{written}          executable: {SCRIPT}\n")
        command = [
            ACT,
            name,
            *HOST_MODE.split(),
            "-W",
            tmp_path / "workflow.yml",
            "-e",
            tmp_path / "event.json",
        ]
        command += ["-s", f"GITHUB_TOKEN={github.token()}", "-s", f"WF_BOT_API_KEY={KEY}"]
        command += [f"--local-repository={each}" for each in local]
        command += [f"--env={name}={value}" for name, value in variables.items()]
        env = {
            "HOME": str(home),
            "PATH": f"{os.defpath}:{Path(NODE).parent}",
            "ACT_DISABLE_VERSION_CHECK": "1",
        }
        done = subprocess.run(command, cwd=project.root, env=env, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    act.kept = kept
    return act


def test_a_pull_request_gets_a_review_an_annotation_and_a_report(act, events, github):
    log = act(events.pull_request(), "review")
    assert len(on(github, Inline)) == 1
    assert "file=a.py,line=2" in log
    assert len(list(act.kept.glob("*.html"))) == 1


def test_a_schedule_audits_and_the_next_job_gets_its_state(act, events, github, model):
    act(events.schedule(), "audit")
    (issue,) = github.issues.values()
    assert "Divides by zero" in issue.body
    paid = len(model.requests)
    github.issues.clear()

    act(events.schedule(), "audit")
    assert len(model.requests) == paid


def test_a_dispatch_migrates(act, events, github):
    act(events.dispatch(recipe="call-new"), "migrate")
    (pull,) = github.pulls.values()
    assert github.git("show", f"{pull.head}:b.py") == "value = new(1)"


def test_a_comment_starts_only_the_workflow_that_it_names(act, events, github):
    event = events.comment("/wf-bot review", on_pull=True)
    assert "Choose what to do" not in act(event, "migrate")
    act(event, "review")
    assert len(on(github, Inline)) == 1


@pytest.mark.parametrize("trigger", ["comment", "review", "failed CI"])
def test_each_trigger_mends_our_pull_request(act, events, wf, github, model, trigger):
    model.answer = Crew()
    wf.json(*MIGRATE, "--pr", *model.flags)
    (pull,) = github.pulls.values()
    model.answer = Crew(lambda _: [edit("b.py", "1", "2"), done()], other=lambda _: output({"general": []}))
    if trigger == "failed CI":
        finish_job(github, pull.head_sha, "b.py:1:1: error: must be 2")
        event = events.failed_ci(pull)
    else:
        add(
            github,
            Inline,
            pull.number,
            "Use 2.",
            author="maintainer",
            commit=pull.head_sha,
            path="b.py",
            line=1,
        )
        event = events.comment("/wf-bot fix", on_pull=True, number=pull.number)

    act(events.review(pull) if trigger == "review" else event, "fix")

    assert github.git("show", f"{pull.head}:b.py") == "value = new(2)"
