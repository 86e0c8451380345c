import json
from pathlib import Path

import pytest
import yaml

from bot.core.settings.loading import load_config
from bot.jobs.setup.init import PLACEHOLDER, TEMPLATES, find_action_address

PYTEST = "pytest -q"
NODE = {"package.json": '\ufeff{"scripts": {"test": "vitest"}}'}
PYTHON = {"pyproject.toml": "[project]\r\noptional-dependencies = {test = []}\r\n", "tests/test_a.py": ""}
MIGRATE = ".github/workflows/wf-bot-migrate.yml"


@pytest.mark.parametrize(
    ("files", "checks", "install"),
    [
        (PYTHON, [f"python3 -m {PYTEST}"], "pip install pytest -e '.[test]'"),
        (PYTHON | {"uv.lock": ""}, [f"uv run --no-sync {PYTEST}"], "uv sync"),
        (PYTHON | {".venv/pyvenv.cfg": ""}, [f".venv/bin/python -m {PYTEST}"], "python3 -m venv .venv"),
        ({"a.py": "", "test_a.py": ""}, [f"python3 -m {PYTEST}"], "pip install pytest"),
        (NODE | {"package-lock.json": ""}, ["npm test"], "npm ci"),
        (
            NODE | {"pnpm-lock.yaml": "", "a/package.json": NODE["package.json"]},
            ["pnpm test"],
            "pnpm install",
        ),
        (NODE | {"yarn.lock": ""}, ["yarn test"], "yarn install --frozen-lockfile"),
        ({"Cargo.toml": "", "examples/go.mod": ""}, ["cargo test --workspace --no-fail-fast"], "cargo fetch"),
        ({"settings.gradle.kts": "", "app/build.gradle.kts": ""}, ["gradle test --continue"], ""),
        (
            {"my api/go.mod": "", "pom.xml": ""},
            ["cd './my api' && go test ./...", "mvn --batch-mode test"],
            "go mod",
        ),
        ({"Makefile": "test: all\n", "package.json": "{}"}, ["make test"], ""),
        ({"${{ secrets }}/go.mod": ""}, [], ""),
    ],
)
def test_it_finds_the_tests_and_what_ci_must_install_for_them(wf, project, files, checks, install):
    project.write(files)

    assert wf.json("init")["checks"] == checks

    assert list(load_config(project.root, {}).checks) == checks
    steps = yaml.safe_load((project.root / MIGRATE).read_text())["jobs"]["migrate"]["steps"]
    assert install in "".join(step.get("run", "") for step in steps)
    assert steps[-1]["uses"] == PLACEHOLDER


def test_it_overwrites_nothing(wf, project):
    mine = {".wf-bot/config.yaml": "budget: 1k\n", MIGRATE: "mine"}
    project.commit(mine | {"a.go": "", "b.go": "", "c.py": "", "d.json": ""})

    first = wf.json("init")

    assert (first["kept"], first["languages"]) == (list(mine), ["go", "python"])
    assert project.git("diff") == ""
    assert wf.json("init")["written"] == []


def test_it_writes_through_no_link(wf, project, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (project.root / ".github").symlink_to(tmp_path / "elsewhere")
    assert "leads out of the repository" in wf("init").err
    assert list((tmp_path / "elsewhere").iterdir()) == []


def test_the_actions_address_is_given_or_is_where_we_were_installed_from(wf, project):
    assert wf("init", "--action", "nonsense").code == 2
    assert PLACEHOLDER not in wf("init", "--action", "acme/bot@v1").out + (project.root / MIGRATE).read_text()
    assert "acme/bot/v1/schemas/config.json" in (project.root / ".wf-bot/config.yml").read_text()
    for url in "https://github.com/acme/bot", "ssh://git@github.com/acme/bot.git":
        assert (
            find_action_address(json.dumps({"url": url, "vcs_info": {"commit_id": "abc"}})) == "acme/bot@abc"
        )
    assert (
        find_action_address('{"url": "file:///bot", "dir_info": {}}')
        == find_action_address(None)
        == PLACEHOLDER
    )


def test_this_repository_reviews_itself_with_the_template():
    ours = Path(__file__).parents[2] / ".github/workflows/wf-bot-review.yml"
    assert ours.read_text() == (TEMPLATES / ours.name).read_text().replace(PLACEHOLDER, "./")


def test_no_comment_cancels_a_job_that_it_does_not_trigger():
    """A workflow's own `concurrency` applies before any job's `if`."""
    workflows = [yaml.safe_load(path.read_text()) for path in TEMPLATES.glob("*.yml")]
    assert workflows
    for workflow in workflows:
        (job,) = workflow["jobs"].values()
        assert "concurrency" in job and "concurrency" not in workflow
        if "issue_comment" in workflow[True]:  # YAML 1.1 reads the key `on` as true.
            assert "startsWith(github.event.comment.body, '/wf-bot " in job["if"]


def test_the_fix_workflow_follows_the_repositorys_ci(wf, project):
    flows = {"a.yml": "name: 'Tests: all'\non: [pull_request]", "b.yaml": "on: schedule", "c.yml": "- ["}
    project.write({f".github/workflows/{name}": text for name, text in flows.items()})
    wf.json("init")
    written = yaml.safe_load((project.root / ".github/workflows/wf-bot-fix.yml").read_text())
    assert written[True]["workflow_run"]["workflows"] == ["Tests: all"]
