"""Publishing where the repository's settings forbid unsigned commits, or pull requests from Actions."""

import pytest

from tests.commands import WfBot
from tests.crew import MIGRATE, Crew, modules
from tests.publish.migration import migrate


def our_refs(github):
    return [ref for ref in github.git("for-each-ref", "--format=%(refname)").split() if "/wf-bot-" in ref]


@pytest.mark.parametrize("branches", ["main", "*"])
async def test_github_signs_a_jobs_commits_where_a_ruleset_asks(hosted, github, project, tmp_path, branches):
    hosted()
    github.commit("main", {"b.txt": ""})
    project.git("clone", "--quiet", "--depth=1", github.bare.as_uri(), tmp_path / "shallow")
    github.signed_branches = branches

    run = await migrate(tmp_path / "shallow")

    assert run.published.error is None
    assert (run.outcomes, our_refs(github)) == ({"a": "opened"}, [])
    assert "\ngpgsig " in github.git("cat-file", "commit", "refs/pull/1/head")
    assert github.git("log", "--format=%s", "main..refs/pull/1/head") == "Renew"
    assert github.git("show", "refs/pull/1/head:a/one.py") == "import new\nnew()"
    assert (await migrate(tmp_path / "shallow")).outcomes == {"a": "current"}


async def test_a_persons_unsigned_push_is_declined_with_the_rules_name(hosted, github, monkeypatch):
    root = hosted()
    github.signed_branches = "*"
    monkeypatch.setenv("GITHUB_TOKEN", github.token(login="maintainer"))

    error = str((await migrate(root)).published.error)

    assert "Commits must have verified signatures" in error and "commit.gpgSign" in error


def test_a_fresh_clone_opens_forbidden_pull_requests_for_nothing(
    hosted, github, project, wf, model, tmp_path
):
    hosted(modules("a/x", "b/x"))
    model.answer, github.actions_may_open_pulls = Crew(), False
    command = (*MIGRATE, "--no-learn", "--max-files", 1, "--pr", *model.flags)
    assert "The next run, on any machine" in wf.json(*command, code=1)["error"]
    paid = len(model.requests)
    project.git("clone", "--quiet", "--single-branch", github.bare.as_uri(), tmp_path / "fresh")
    fresh = WfBot(tmp_path / "fresh")

    assert "Settings > Actions" in fresh.json(*command, code=2)["error"]
    github.actions_may_open_pulls = True
    result = fresh.json(*command)

    assert [(pull.head[-1], pull.labels) for pull in github.pulls.values()] == [(x, ["wf-bot"]) for x in "ab"]
    assert {site["status"] for site in result["sites"]} == {"migrated"}
    assert (len(model.requests), our_refs(github)) == (paid, [])
