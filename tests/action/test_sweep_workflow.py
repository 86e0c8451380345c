"""The reusable workflow, called as a user would call it and run by act on this machine."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.action.test_act import ACT, HOST_MODE, NODE, ROOT, stand_in
from tests.commands import SCRIPT
from tests.crew import modules

# GitHub's own actions need the network. These take the same inputs, and keep the artifacts in $KEPT.
STAND_INS = {
    "checkout": 'require("child_process").execFileSync("git", ["clone", env.ORIGIN, env.INPUT_PATH])',
    "upload-artifact": "fs.cpSync(env.INPUT_PATH, `${env.KEPT}/${env.INPUT_NAME}`, {recursive: true})",
    "download-artifact": """const start = (env.INPUT_NAME || env.INPUT_PATTERN).replace("*", "");
        for (const name of fs.readdirSync(env.KEPT).filter((name) => name.startsWith(start)))
            fs.cpSync(`${env.KEPT}/${name}`, `${env.INPUT_PATH}/${name}`, {recursive: true})""",
}
RULE = "--pattern 'old($A)' --lang python --rewrite 'new($A)'"
OPTIONS = f"{RULE} --max-files 1 --check 'cat a/* b/* | grep old'"


def call_workflow(name, job, stand_ins, project, github, tmp_path, home):
    """Run a workflow whose one job calls the reusable workflow of that name."""
    workflow = ROOT / ".github/workflows" / name
    caller = {"on": "push", "jobs": {"migrate": {"uses": f"./.github/workflows/{name}", **job}}}
    project.write({".github/workflows/caller.yml": json.dumps(caller)})
    shutil.copy(workflow, project.root / ".github/workflows")
    command = [ACT, "push", *HOST_MODE.split(), "--no-skip-checkout", "-s", f"GITHUB_TOKEN={github.token()}"]
    for action, ref in set(re.findall(r"uses: actions/([\w-]+)@(\w+)", workflow.read_text())):
        stand_in(tmp_path / action, stand_ins[action])
        command.append(f"--local-repository=actions/{action}@{ref}={tmp_path / action}")
    variables = {"GITHUB_API_URL": github.api_url, "GITHUB_REPOSITORY": github.repository}
    variables |= {"ORIGIN": github.bare, "KEPT": tmp_path / "kept", "WF_BOT_WRITE_SECONDS": 0}
    command += [f"--env={name}={value}" for name, value in variables.items()]
    env = {"HOME": str(home), "PATH": f"{os.defpath}:{Path(NODE).parent}", "ACT_DISABLE_VERSION_CHECK": "1"}
    return subprocess.run(command, cwd=project.root, env=env, capture_output=True, text=True, timeout=240)


@pytest.mark.skipif(not (ACT and NODE), reason="act or node is not installed")
def test_only_the_shards_that_pass_together_are_published(project, github, tmp_path, home):
    inputs = {"goal": "Call new", "options": OPTIONS, "shards": 2, "executable": str(SCRIPT)}
    project.commit(modules("a/x", "b/x", "c/x"))
    github.host(project)

    done = call_workflow("sweep.yml", {"with": inputs}, STAND_INS, project, github, tmp_path, home)

    assert [pull.head[-1] for pull in github.pulls.values()] == ["a", "c"], done.stdout + done.stderr
    assert done.returncode and "Together with wf-bot/call-new/a" in done.stdout
