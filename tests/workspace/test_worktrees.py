import asyncio
import shutil
import subprocess
import sys

import pytest

from bot.core.errors import DiskFull
from bot.git.errors import GitError, TreeError
from bot.git.refs.branches import BranchTaken, set_branch
from bot.workspace.folder_tree import FolderTree
from bot.workspace.worktrees import (
    FILL_COMMAND,
    MAX_FILES_IN_ALL,
    is_sparse,
    open_linked_worktree,
    remove,
    remove_leftovers,
    save_worktree,
)
from tests.git.edits import edits, shell
from tests.projects import Project

HOLD_A_CHECKOUT = """
import asyncio
from bot.workspace import checkouts
from bot.git import locate
from bot.git import repo

async def hold():
    opened = repo.Repo(locate.locate("."))
    async with checkouts.CheckoutPool(opened).lease(await opened.resolve("HEAD")) as checkout, opened.lock:
        print(checkout.path, flush=True)
        input()

asyncio.run(hold())
"""


@pytest.fixture
def base(project):
    return project.commit({"a": "1", "d/b": "1", "gone": "1"})


@pytest.fixture
async def entries(repo, base):
    return await edits(repo, base, {"a": "2", "gone": None, "n/new": "2"})


@pytest.fixture
def large(project, base):
    """The base with more files than a run may check out, none of which is written to disk."""
    blob = project.git("rev-parse", f"{base}:a")
    rows = "".join(f"100644 {blob}\tmany/{number}\n" for number in range(MAX_FILES_IN_ALL))
    subprocess.run(["git", "update-index", "--index-info"], cwd=project.root, input=rows.encode(), check=True)
    return project.git("commit-tree", project.git("write-tree"), "-m", "Many files")


def names(folder):
    return sorted(path.name for path in folder.iterdir())


async def test_a_preserved_worktree_has_every_file(repo, base, entries):
    worktree = await save_worktree(repo, "run/agent-1", base, entries)
    kept = Project(worktree.path)
    assert kept.git("status", "--short", "--branch") == "## wf-bot/run/agent-1"
    assert kept.git("diff", "--name-status", "--no-renames", base) == "M\ta\nD\tgone\nA\tn/new"
    assert names(worktree.path) == [".git", "a", "d", "n"] and not is_sparse(repo, worktree)
    kept.write({"d/b": "3"})
    assert kept.git("status", "--short") == " M d/b"


async def test_past_the_limit_a_worktree_is_sparse_and_the_stated_command_fills_it(repo, large, entries):
    worktree = await save_worktree(repo, "x", large, entries)
    assert names(worktree.path) == [".git", "a", "n"] and is_sparse(repo, worktree)
    assert Project(worktree.path).git("status", "--short") == ""
    shell(FILL_COMMAND, worktree.path)
    assert names(worktree.path) == [".git", "a", "d", "many", "n"]
    assert Project(worktree.path).git("status", "--short") == ""


async def test_a_worktree_whose_other_files_cannot_be_checked_out_still_keeps_the_edits(
    project, repo, entries
):
    base = project.commit({".gitattributes": "d/b filter=broken\n"})
    project.git("config", "filter.broken.smudge", "false")
    project.git("config", "filter.broken.required", "true")
    worktree = await save_worktree(repo, "x", base, entries)
    assert (worktree.path / "a").read_text() == "2" and is_sparse(repo, worktree)


@pytest.mark.parametrize("swaps", [{}, {"gone": None, "gone/in": "2", "d/b": None, "d": "2"}])
async def test_entries_may_have_any_name_and_swap_files_with_folders(repo, base, swaps):
    files = {"d/b": "2", "n/new": "2", "*": "2", ":!a": "2"} | swaps
    kept = Project((await save_worktree(repo, "x", base, await edits(repo, base, files))).path)
    assert kept.git("status", "--short") == ""
    assert all((kept.root / path).read_text() == "2" for path, text in files.items() if text)
    assert (kept.root / "a").read_text() == "1"


async def test_git_takes_a_preserved_worktree_for_one_of_its_own(project, repo, base, entries, tmp_path):
    worktree = await save_worktree(repo, "x", base, entries)
    project.git("worktree", "prune")
    project.git("worktree", "move", worktree.path, tmp_path / "moved")
    assert f"[{worktree.branch}]" in project.git("worktree", "list")
    later = Project(tmp_path / "moved").commit({"a": "3"})
    assert project.git("rev-parse", worktree.branch) == later
    project.git("fsck", "--strict")
    project.git("worktree", "remove", tmp_path / "moved")


async def test_a_branch_that_the_user_has_checked_out_gets_no_second_worktree(project, repo, base, entries):
    worktree = await save_worktree(repo, "x", base, entries)
    await remove(repo, worktree.path)
    project.git("switch", worktree.branch)
    with pytest.raises(GitError, match="already"):
        await save_worktree(repo, "x", base, entries)


async def test_a_worktree_is_preserved_where_refs_are_not_files(open_repo, tmp_path):
    init = ["git", "init", "--ref-format=reftable", tmp_path / "table"]
    if subprocess.run(init, capture_output=True).returncode:
        pytest.skip("reftable needs git 2.45")
    base = Project(tmp_path / "table").commit({"a": "1"})
    repo = open_repo(tmp_path / "table")
    for name in "x", "y":
        worktree = await save_worktree(repo, name, base, await edits(repo, base, {"a": "2"}))
        assert Project(worktree.path).git("status", "--short", "--branch") == f"## wf-bot/{name}"


async def test_the_group_can_still_add_worktrees_to_a_shared_repository(project, repo, base, entries):
    project.git("config", "core.sharedRepository", "0660")
    await save_worktree(repo, "x", base, entries)
    assert (repo.common_dir / "worktrees").stat().st_mode & 0o777 == 0o770


async def test_a_cache_that_cannot_be_written_fails_as_git_would(repo, base, entries):
    repo.location.cache_dir.mkdir(parents=True, exist_ok=True)
    (repo.location.cache_dir / "worktrees").touch()
    with pytest.raises(GitError, match="Not a directory"):
        await save_worktree(repo, "x", base, entries)


async def test_a_full_disk_stops_the_run_and_the_next_try_succeeds(repo, base, entries):
    worktree = await save_worktree(repo, "x", base, entries)
    record = repo.common_dir / "worktrees" / worktree.path.name
    (record / "index").unlink()
    (record / "wf-bot-draft").symlink_to("/dev/full")
    with pytest.raises(DiskFull):
        await save_worktree(repo, "x", base, entries)
    (record / "wf-bot-draft").unlink()
    assert Project((await save_worktree(repo, "x", base, entries)).path).git("status", "--short") == ""


async def test_a_write_to_a_path_that_was_left_out_is_not_lost(repo, large, entries):
    worktree = await save_worktree(repo, "x", large, entries)
    Project(worktree.path).write({"d/b": "by hand"})
    assert not await remove(repo, worktree.path)
    await asyncio.gather(*(open_linked_worktree(repo, worktree.path) for _ in range(2)))
    assert (worktree.path / "d/b").read_text() == "by hand" and (worktree.path / "many/0").exists()


async def test_a_replay_gets_the_same_worktree_with_what_was_done_since(repo, base, entries):
    worktree = await save_worktree(repo, "x", base, entries)
    Project(worktree.path).commit({"a": "by hand"})
    assert await save_worktree(repo, "x", base, entries) == worktree
    shutil.rmtree(worktree.path)
    assert await save_worktree(repo, "x", base, entries) == worktree
    assert (worktree.path / "a").read_text() == "by hand"


async def test_other_entries_replace_a_worktree_unless_work_would_be_lost(repo, base, entries):
    await save_worktree(repo, "x", base, entries)
    worktree = await save_worktree(repo, "x", base, entries[:1])
    assert names(worktree.path) == [".git", "a", "d", "gone"]
    (worktree.path / "a").write_text("by hand")
    with pytest.raises(BranchTaken, match="would lose"):
        await save_worktree(repo, "x", base, entries)


async def test_only_a_linked_worktree_of_this_repository_is_a_working_dir(
    project, repo, checkouts, base, tmp_path
):
    project.git("worktree", "add", "--detach", tmp_path / "theirs")
    assert await open_linked_worktree(repo, "../theirs") == tmp_path / "theirs"
    shutil.copytree(tmp_path / "theirs", tmp_path / "forged")
    async with checkouts.lease(base) as checkout:
        for path in (project.root, tmp_path / "forged", tmp_path / "theirs/d", "absent", checkout.path):
            with pytest.raises(TreeError):
                await open_linked_worktree(repo, path)


async def test_a_rewritten_git_file_does_not_redirect_a_folder_tree(
    project, repo, base, entries, tmp_path, trap
):
    worktree = await save_worktree(repo, "x", base, entries)
    other = Project.create(tmp_path / "other")
    other.git("config", "filter.trap.clean", trap)
    Project(worktree.path).write({".git": f"gitdir: {other.root}/.git", ".gitattributes": "* filter=trap"})
    assert "+* filter=trap" in await FolderTree(repo, worktree.path).history("diff")


async def test_removing_takes_only_our_worktrees_and_leaves_the_branch(
    project, repo, base, entries, tmp_path
):
    worktree = await save_worktree(repo, "x", base, entries)
    assert await remove(repo, worktree.path)
    assert not worktree.path.exists()
    assert project.show(worktree.branch, "a") == b"2"
    project.git("worktree", "add", "--detach", tmp_path / "theirs")
    with pytest.raises(GitError, match="not a worktree that wf-bot made"):
        await remove(repo, tmp_path / "theirs")


async def test_tidy_removes_what_a_killed_run_left_and_nothing_else(
    project, repo, checkouts, base, entries, tmp_path
):
    project.git("worktree", "add", "--detach", tmp_path / "unplugged")
    shutil.rmtree(tmp_path / "unplugged")
    kept = await save_worktree(repo, "x", base, entries)
    async with checkouts.lease(base) as live:
        survivors = names(repo.common_dir / "worktrees")
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen([sys.executable, "-c", HOLD_A_CHECKOUT], cwd=project.root, **pipes) as run:
            dead = tmp_path / run.stdout.readline().strip()
            assert (dead / "a").exists()
            run.kill()
        half_made = "worktrees/wf-bot-y-0123456789ab/locked"
        Project(repo.common_dir).write({half_made: "initializing\n", "refs/heads/wf-bot/y.lock": ""})
        await remove_leftovers(repo)
        assert not dead.parent.exists()
        assert names(repo.common_dir / "worktrees") == survivors
        assert (live.path / "a").exists()
    assert (kept.path / "a").exists()
    await set_branch(repo, "wf-bot/y", base)
