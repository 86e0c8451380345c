import asyncio

import pytest

from bot.git.content.commits import commit
from bot.git.errors import GitError
from bot.git.refs import keep_blobs, list_branches, release_blobs
from bot.git.refs.branches import BranchTaken, set_branch
from tests.git.edits import edits


async def test_kept_blobs_survive_gc_under_few_refs_until_forgotten(project, repo):
    base = project.commit({})
    entries = await edits(repo, base, {f"f{n}": f"{n}" for n in range(150)})
    for entry in entries[1:100]:
        await keep_blobs(repo, "run", [entry])
    await asyncio.gather(*(keep_blobs(repo, "run", [entry]) for entry in entries[100:]))
    await keep_blobs(repo, "run-2", entries[:1])
    assert len(project.git("for-each-ref", "refs/wf-bot/run").splitlines()) <= 3

    def survivors():
        project.git("prune", "--expire=now")
        present = project.git("cat-file", "--batch-all-objects", "--batch-check")
        return tuple(entry for entry in entries if entry.new.blob in present)

    assert survivors() == entries
    await release_blobs(repo, "run")
    assert survivors() == entries[:1]


async def test_a_later_run_moves_our_branch_but_not_once_somebody_has_committed(project, repo, open_repo):
    base = project.commit({"a": ""})
    first, second, third = [await commit(repo, base, (), message) for message in "123"]
    await set_branch(repo, "wf-bot/x/1", first)
    project.git("gc", "--quiet")
    await set_branch(open_repo(project.root), "wf-bot/x/1", second)
    assert await list_branches(repo, "wf-bot/x") == {"wf-bot/x/1": second}

    project.git("switch", "wf-bot/x/1")
    await set_branch(repo, "wf-bot/x/1", second)
    with pytest.raises(BranchTaken, match="checked out"):
        await set_branch(repo, "wf-bot/x/1", third)
    theirs = project.commit({"a": "by hand"})
    project.git("switch", "main")
    with pytest.raises(BranchTaken, match="did not write"):
        await set_branch(repo, "wf-bot/x/1", third)
    assert await list_branches(repo, "wf-bot/") == {"wf-bot/x/1": theirs}


async def test_only_well_formed_branches_under_our_prefix_are_set(project, repo):
    base = project.commit({"a": ""})
    await set_branch(repo, "wf-bot/taken", base)
    for name in (
        "main",
        "wf-bot/../main",
        "wf-bot/a\ndelete refs/heads/main",
        "wf-bot/",
        "wf-bot/taken/deeper",
    ):
        with pytest.raises(GitError):
            await set_branch(repo, name, base)
    await set_branch(repo, "wf-bot/fine", base)
    assert list(await list_branches(repo, "")) == ["main", "wf-bot/fine", "wf-bot/taken"]
