"""The smoke test that maintainers run against GitHub, tried here against the fake."""

import subprocess
import sys
from pathlib import Path


def smoke(github):
    command = [sys.executable, "-m", "scripts.smoke_github", github.repository]
    return subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)


def test_it_passes_and_leaves_nothing_open(github, project):
    base = project.commit({"README.md": ""})
    github.host(project)

    done = smoke(github)

    assert (done.returncode, done.stdout.count("ok: ")) == (0, 6), done.stdout + done.stderr
    assert github.branches == {"main": base}
    assert {post.state for post in (github.pulls | github.issues).values()} == {"closed"}


def test_it_fails_with_githubs_reason_and_still_cleans_up(github, project):
    base = project.commit({"README.md": ""})
    github.host(project)
    github.actions_may_open_pulls = False

    done = smoke(github)

    assert done.returncode == 1 and "not permitted to create" in done.stderr
    assert github.git("for-each-ref", "--format=%(objectname)") == base
