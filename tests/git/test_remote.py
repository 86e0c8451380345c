from contextlib import closing

import pytest

from bot.git.locate import locate
from bot.git.refs.remote import AccessDenied, RefMoved, Remote
from bot.git.repo import Repo
from tests.projects import Project

REF = "refs/heads/wf-bot/x"


@pytest.fixture
def repo(project, github):
    project.commit({"a": "1"})
    github.host(project)
    with closing(Repo(locate(project.root))) as repo:
        yield repo


def remote_of(repo, github, **token):
    return Remote(repo, github.clone_url, github.token(**token), 0.001)


async def test_the_users_refs_hooks_and_auth_header_play_no_part(repo, project, github):
    project.git("config", f"http.{github.url}/.extraheader", "AUTHORIZATION: basic b2xkOm9sZA==")
    project.git("config", "push.followTags", "true")
    project.git("tag", "--annotate", "--message=Private", "private")
    project.write({".git/hooks/pre-push": "#!/bin/sh\nexit 1\n"})
    (project.root / ".git/hooks/pre-push").chmod(0o755)
    before, later = project.git("for-each-ref"), github.commit("main", {"a": "2"})
    remote = remote_of(repo, github)
    await remote.fetch(later)
    await remote.push(later, {REF: None})
    assert await remote.refs() == {"refs/heads/main": later, REF: later}
    assert project.git("for-each-ref") == before
    assert not (project.root / ".git/FETCH_HEAD").exists()


async def test_a_rejected_token_asks_no_helper_and_no_person(repo, project, github, tmp_path):
    asker = tmp_path / "ask"
    asker.write_text(f"#!/bin/sh\ntouch {tmp_path}/asked\n")
    asker.chmod(0o755)
    project.git("config", "credential.helper", asker)
    project.git("config", "core.askPass", asker)
    with pytest.raises(AccessDenied):
        await remote_of(repo, github, uses=0).refs()
    assert not (tmp_path / "asked").exists()


async def test_a_stale_lease_moves_none_of_the_refs(repo, project, github):
    ours = project.commit({"a": "ours"})
    theirs = github.commit("wf-bot/x", {"a": "theirs"})
    with pytest.raises(RefMoved):
        await remote_of(repo, github).push(ours, {REF: github.branches["main"], "refs/heads/other": None})
    assert (github.branches["wf-bot/x"], "other" in github.branches) == (theirs, False)


@pytest.mark.parametrize(("status", "after"), [(502, False), (502, True), (None, True)])
async def test_a_push_or_deletion_that_breaks_off_is_completed(repo, project, github, status, after):
    ours, remote = project.commit({"a": "ours"}), remote_of(repo, github)
    for commit, lease in [(ours, None), (None, ours)]:
        github.fail("POST .*receive-pack", status, after=after)
        await remote.push(commit, {REF: lease})
        assert github.branches.get("wf-bot/x") == commit


async def test_a_shallow_clone_is_deepened_to_a_forks_merge_base_and_no_further(repo, github, tmp_path):
    def grow(commits):
        script = "commit refs/heads/main\ncommitter T <t@example.com> 1900000000 +0000\ndata 0\n"
        github.git("fast-import", input=(script + "from refs/heads/main^0\n" + script * commits).encode())
        return github.branches["main"]

    fork = grow(500)
    head = github.commit("feature", {"a": "feature"})
    github.open_pull("feature", fork="stranger")
    tip = grow(100)
    clone = Project(tmp_path)
    clone.git("clone", "--quiet", "--depth=1", github.bare.as_uri(), "shallow")
    with closing(Repo(locate(tmp_path / "shallow"))) as shallow:
        assert await remote_of(shallow, github).merge_base(tip, head) == fork
    assert clone.git("-C", "shallow", "rev-parse", "--is-shallow-repository") == "true"
