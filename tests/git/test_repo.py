import asyncio
import os

import pytest

from bot.core.errors import Refused
from bot.git.content.commits import commit
from bot.git.content.diffs import diff
from bot.git.errors import GitError
from bot.git.refs import keep_blobs
from bot.git.refs.branches import set_branch
from bot.workspace.checkouts import CheckoutPool
from bot.workspace.folder_tree import FolderTree
from bot.workspace.git_folder import GitFolder
from bot.workspace.lazy_tree import LazyTree
from bot.workspace.trees import GrepHit
from bot.workspace.worktrees import open_linked_worktree, save_worktree
from tests.git.edits import contents, edits, shell
from tests.projects import Project

ODD_NAMES = [
    "a b",
    "-rf",
    "q\"uo'te",
    "é.py",
    "*",
    "[a]",
    ":(top)x",
    "tab\tand\nline",
    os.fsdecode(b"\xff.py"),
]


async def work(repo, base, path="a.py"):
    """Takes a file that holds "old" through every kind of git call, and returns the diff."""
    checkouts = CheckoutPool(repo)
    tree = LazyTree(repo, checkouts, base)
    assert list(await tree.grep("^old$", path)) == [GrepHit(path, 1, "old")]
    assert path in await repo.files_containing(base, ["old"])
    async with tree.on_disk() as folder:
        (folder / path).write_text("new\n")
    entries = await tree.entries()
    assert await contents(repo, entries) == {path: b"new\n"}
    for kind in ("log", "show", "diff", "blame"):
        assert "\x1b" not in await tree.history(kind, path=path)
    await tree.close()
    await checkouts.close()
    await keep_blobs(repo, "run", entries)
    await set_branch(repo, "wf-bot/batch", await commit(repo, base, entries, "Renew", publish=True))
    kept = FolderTree(
        repo, await open_linked_worktree(repo, (await save_worktree(repo, "kept", base, entries)).path)
    )
    assert await kept.read(path) == b"new\n"
    assert await kept.entries(base) == entries
    assert await kept.paths() == sorted(await repo.files(base))
    assert all((kept.root / name).exists() for name in await repo.files(base))
    return await diff(repo, entries)


async def test_nothing_that_the_user_configured_runs_or_alters_output(project, repo, trap):
    base = project.commit({"a.py": "old\n\nend\n", ".gitattributes": "*.py diff=odd\n"})
    hooks = project.root / ".git/hooks"
    hooks.mkdir()
    for name in ("post-checkout", "reference-transaction", "post-index-change", "pre-commit"):
        (hooks / name).symlink_to(trap)
    for key in ("core.fsmonitor", "diff.external", "diff.odd.textconv", "diff.odd.command", "core.pager"):
        project.git("config", key, trap)
    for key in (
        "diff.noprefix",
        "diff.suppressBlankEmpty",
        "grep.column",
        "core.splitIndex",
        "core.ignoreStat",
    ):
        project.git("config", key, "true")
    for key in ("color.ui", "color.diff", "color.grep"):
        project.git("config", key, "always")
    project.git("config", "blame.ignoreRevsFile", "absent")
    assert (await work(repo, base)).endswith("--- a/a.py\n+++ b/a.py\n@@ -1,3 +1 @@\n-old\n-\n-end\n+new\n")
    assert not await repo.is_dirty()
    assert await GitFolder.at(repo, repo.root).ignored() == []


async def test_the_users_checkout_index_stash_config_and_branches_are_untouched(project, repo):
    base = project.commit({"a.py": "old\n"})
    project.write({"a.py": "stashed\n"})
    project.git("stash")
    project.write({"staged": "1"})
    project.git("add", "staged")
    project.write({"a.py": "dirty\n", "untracked": "2"})
    status = project.git("status", "--porcelain", "--ignored")
    names = [
        "a.py",
        *(f".git/{name}" for name in ("index", "config", "HEAD", "refs/stash", "refs/heads/main")),
    ]
    before = [(project.root / name).read_bytes() for name in names]
    await work(repo, base)
    assert await repo.is_dirty()
    uncommitted = await contents(repo, await FolderTree(repo, project.root).entries(base))
    assert uncommitted == {"a.py": b"dirty\n", "staged": b"1", "untracked": b"2"}
    assert [(project.root / name).read_bytes() for name in names] == before
    assert project.git("status", "--porcelain", "--ignored") == status
    project.git("fsck", "--strict")


async def test_variables_inherited_from_a_hook_are_dropped(project, tmp_path, monkeypatch, open_repo):
    base = project.commit({"a.py": "old\n"})
    other = Project.create(tmp_path / "other")
    monkeypatch.setenv("GIT_DIR", str(other.root / ".git"))
    monkeypatch.setenv("GIT_INDEX_FILE", str(tmp_path / "index"))
    monkeypatch.setenv("GIT_OBJECT_DIRECTORY", str(other.root / ".git/objects"))
    repo = open_repo(project.root)
    await work(repo, base)
    assert not await repo.is_dirty()
    assert not (tmp_path / "index").exists()


async def test_git_gets_no_keys(project, repo, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "made-up-provider-key")
    monkeypatch.setenv("GITHUB_TOKEN", "made-up-github-token")
    seen = await repo.git("-c", "alias.variables=!env", "variables")
    assert b"HOME=" in seen
    assert b"made-up" not in seen


async def test_odd_file_names_work_everywhere(project, repo, checkouts):
    base = project.commit(dict.fromkeys(ODD_NAMES, "old\n"))
    await work(repo, base, ODD_NAMES[-1])
    for tree in (LazyTree(repo, checkouts, base), FolderTree(repo, project.root)):
        for name in ODD_NAMES:
            assert list(await tree.grep("old", name)) == [GrepHit(name, 1, "old")]
            await tree.move(name, f"{name}{name}")
        assert await tree.paths() == sorted(name * 2 for name in ODD_NAMES)


async def test_a_sha256_repository_works(project, tmp_path, open_repo):
    project.git("init", "--object-format=sha256", tmp_path / "wide")
    wide = Project(tmp_path / "wide")
    base = wide.commit({"a.py": "old\n", "sub/b": ""})
    assert "+new" in await work(open_repo(wide.root), base)
    wide.git("fsck", "--strict")


async def test_a_detached_linked_worktree_works_from_its_own_head(project, tmp_path, open_repo):
    base = project.commit({"a.py": "old\n", "sub/b": ""})
    project.git("worktree", "add", "--detach", tmp_path / "linked")
    project.commit({"a.py": "later\n"})
    repo = open_repo(tmp_path / "linked/sub")
    assert await repo.resolve("HEAD") == base
    await work(repo, base)


async def test_the_users_sparse_checkout_hides_nothing_from_ours(project, repo):
    base = project.commit({"in/a": "", "out/a.py": "old\n", "out/b": ""})
    project.git("sparse-checkout", "set", "--sparse-index", "in")
    await work(repo, base, "out/a.py")
    assert await FolderTree(repo, project.root).entries(base) == ()
    assert await FolderTree(repo, project.root).paths() == ["in/a"]
    assert not (project.root / "out").exists()
    kept = next((repo.location.cache_dir / "worktrees").iterdir())
    assert shell("git reset -q --hard && ls out", kept) == "a.py\nb\n"


async def test_an_empty_repository_and_a_bad_ref_say_what_is_wrong(project, repo):
    with pytest.raises(Refused, match="no commit yet"):
        await repo.resolve("HEAD")
    project.commit({"a": ""})
    for ref in ("absent", "--all", "HEAD:a", "^HEAD", "a\0b", ""):
        with pytest.raises(Refused, match="is not a commit"):
            await repo.resolve(ref)


async def test_a_missing_object_fails_one_read_and_not_the_next(repo):
    blob = await repo.write(b"\0\r\n\xff")
    for name in ("1" * 40, f"{blob}\n{blob}"):
        with pytest.raises(GitError, match="has no object"):
            await repo.read(name)
    assert await repo.read(blob) == b"\0\r\n\xff"


async def test_a_command_that_hangs_is_ended(repo):
    with pytest.raises(GitError, match="no answer"):
        await repo.git("-c", "alias.hang=!sleep 60", "hang", timeout=0.05)


async def test_closing_ends_a_command_that_ignores_sigterm(project, open_repo, tmp_path):
    repo, begun, ended = open_repo(project.root), tmp_path / "begun", tmp_path / "ended"
    hang = f"alias.hang=!trap '' TERM; touch {begun}; sleep 20; touch {ended}"
    running = asyncio.create_task(repo.git("-c", hang, "hang"))
    while not begun.exists():
        await asyncio.sleep(0.01)
    repo.close()
    with pytest.raises(GitError):
        await running
    assert not ended.exists()


async def test_attributes_and_literals_come_from_the_commit(project, repo):
    base = project.commit(
        {"a": "x y", "b": "x\0", "gen/c": "y\nx", "gen/.gitattributes": "c made=yes -text\n"}
    )
    project.write({"gen/.gitattributes": "", ".gitattributes": "* made\n", "b": "x y"})
    found = await repo.attributes(base, ["a", "gen/c"], ["made", "text"])
    assert found == {"a": {}, "gen/c": {"made": "yes", "text": "unset"}}
    assert await repo.files_containing(base, ["y"]) == ["a", "gen/.gitattributes", "gen/c"]
    assert "b" in await repo.files_containing(base, ["x", "y"])


async def test_ignored_folders_are_collapsed(project, repo):
    project.commit({".gitignore": ".env\nnode_modules/\n", "src/a": ""})
    project.write({"src/.env": "", "new/.env": "", "node_modules/x/y": ""})
    assert sorted(await GitFolder.at(repo, repo.root).ignored()) == ["new/.env", "node_modules", "src/.env"]


async def test_ancestry(project, repo):
    base = project.commit({"a": ""})
    child = await commit(repo, base, await edits(repo, base, {"a": "1"}), "Child")
    assert await repo.is_ancestor(base, child)
    assert await repo.is_ancestor(base, base)
    assert not await repo.is_ancestor(child, base)
