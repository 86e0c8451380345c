import os
from contextlib import closing
from urllib.parse import urlsplit

import pytest

from bot.core.errors import Refused, Stopped
from bot.git.locate import locate
from bot.git.repo import Repo
from bot.publish.destination import connect_for_publishing
from tests.publish.migration import CONFIG


async def target_of(root, target=None):
    with closing(Repo(locate(root))) as repo:
        destination = await connect_for_publishing(repo, CONFIG, await repo.resolve("HEAD"), target)
        destination.close()
        return destination.target


async def test_the_target_is_the_default_branch_and_nothing_is_written(hosted, github, monkeypatch):
    github.default_branch = "trunk"
    root = hosted()
    github.commit("trunk", {"later.py": ""})
    monkeypatch.delenv("GITHUB_REPOSITORY")
    monkeypatch.setenv("GH_HOST", urlsplit(os.environ["GITHUB_API_URL"]).netloc)
    monkeypatch.setenv("GH_ENTERPRISE_TOKEN", github.token())
    monkeypatch.delenv("GITHUB_API_URL")
    assert await target_of(root) == "trunk"
    assert (list(github.branches), github.writes) == (["trunk"], [])


@pytest.mark.parametrize(
    ("token", "message"), [({"write": False}, "cannot push.*contents: write"), ({"uses": 0}, "has expired")]
)
async def test_a_token_that_cannot_push_is_refused(hosted, github, monkeypatch, token, message):
    monkeypatch.setenv("GITHUB_TOKEN", github.token(**token))
    with pytest.raises(Refused, match=message):
        await target_of(hosted())


@pytest.mark.parametrize("variable", ["GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN"])
async def test_an_expired_token_is_reported_with_its_own_variable(hosted, github, monkeypatch, variable):
    monkeypatch.setenv(variable, github.token(uses=0))
    with pytest.raises(Refused, match=f"Put a new one in {variable}"):
        await target_of(hosted())


async def test_unpushed_commits_and_unknown_names_are_refused(hosted, project, monkeypatch):
    root = hosted()
    with pytest.raises(Refused, match="no branch 'release'"):
        await target_of(root, "release")
    project.commit({"private.py": ""})
    with pytest.raises(Refused, match="does not contain the base"):
        await target_of(root)
    monkeypatch.setenv("GITHUB_REPOSITORY", "acme/other")
    with pytest.raises(Refused, match="cannot see acme/other"):
        await target_of(root)


@pytest.mark.parametrize("path", ["/api/", r"\.git/"])
async def test_an_outage_is_a_stop(hosted, github, path):
    github.fail(path, 503, times=99)
    with pytest.raises(Stopped, match="unavailable"):
        await target_of(hosted())
