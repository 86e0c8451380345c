"""The reusable workflow for many repositories, run by act on this machine."""

import pytest

from tests.action.test_act import ACT, NODE
from tests.action.test_sweep_workflow import RULE, STAND_INS, call_workflow
from tests.commands import SCRIPT
from tests.crew import modules

# The fake's tokens stand in for the Apps' keys.
APP = 'fs.appendFileSync(env.GITHUB_OUTPUT, `token=${env["INPUT_PRIVATE-KEY"]}\\n`)'


@pytest.mark.skipif(not (ACT and NODE), reason="act or node is not installed")
def test_shards_read_and_one_job_opens_the_pull_requests(project, github, tmp_path, home):
    project.commit(modules("a"))
    hubs = [github.add_repository("acme/gadgets"), github]
    for hub in hubs:
        hub.host(project)
    inputs = {"goal": "Call new", "options": f"{RULE} --org acme", "shards": 2, "executable": str(SCRIPT)}
    job = {
        "with": inputs | {"read-app": "reader", "write-app": "writer"},
        "secrets": {"read-app-key": github.token(write=False), "write-app-key": github.token()},
    }

    done = call_workflow(
        "repos.yml", job, STAND_INS | {"create-github-app-token": APP}, project, github, tmp_path, home
    )

    assert (done.returncode, [len(hub.pulls) for hub in hubs]) == (0, [1, 1]), done.stdout + done.stderr
