"""What both kinds of tree must do alike, and then what is particular to each."""

import os

import pytest

from bot.git.errors import TreeError
from bot.workspace.folder_tree import FolderTree
from bot.workspace.lazy_tree import LazyTree
from bot.workspace.trees import MAX_FILE_BYTES, GrepHit
from tests.git.edits import contents, shell

FILES = {
    ".gitignore": ".env\nbuild/\n",
    "src/.gitignore": "*.log\n",
    "src/a.py": "one\r\ntwo é\r\n",
    "src/b.js": "two\n",
    "run.sh": "true\n",
    "build/tracked": "two\n",
}


@pytest.fixture
def base(project, tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/secret").write_text("hidden\n")
    project.write(FILES)
    (project.root / "run.sh").chmod(0o755)
    links = {
        "out": tmp_path / "outside",
        "up": "..",
        "meta": ".git",
        "env": ".env",
        "loop": "loop",
        "in": "src",
    }
    for name, target in links.items():
        (project.root / name).symlink_to(target)
    project.git("add", "--force", "build/tracked")
    commit = project.commit({}, "Start")
    project.write({".env": "hidden\n", "build/made": "hidden\n"})
    return commit


@pytest.fixture(params=["lazy", "folder"])
def tree(request, repo, checkouts, base):
    return LazyTree(repo, checkouts, base) if request.param == "lazy" else FolderTree(repo, repo.root)


async def test_no_path_escapes_the_tree(tree, project, tmp_path):
    outside = ["../outside/secret", "src/../../outside/secret", "out/secret", "up/outside/secret"]
    absolute = [f"{tmp_path}/outside/secret", f"{project.root}/../outside/secret", f"{project.root}2/x"]
    in_git = [
        ".git/config",
        ".GiT/config",
        "src/.git/config",
        "meta/config",
        ".git. /x",
        ".g\u200cit/x",
        "GIT~1/x",
    ]
    ignored = [".env", "build/made", "build/new/x", "src/deep/x.log"]
    malformed = ["loop/x", "a\0b", "\ud800", "x" * 300, "run.sh/x"]
    for path in outside + absolute + in_git + ignored + malformed:
        for attempt in (
            tree.read,
            tree.delete,
            lambda p: tree.write(p, b"x"),
            lambda p: tree.move("run.sh", p),
        ):
            with pytest.raises(TreeError):
                await attempt(path)
        with pytest.raises(TreeError):
            await tree.grep("hidden", path)
    for attempt in (tree.read("env"), tree.write("env", b"x"), tree.grep("hidden", glob="../outside/*")):
        with pytest.raises(TreeError):
            await attempt
    assert list(await tree.grep("hidden")) == []
    assert not {".env", "build/made"} & set(await tree.paths())
    assert not tree.wrote
    assert (tmp_path / "outside/secret").read_text() == (project.root / ".env").read_text() == "hidden\n"
    assert project.git("status", "--porcelain") == ""


async def test_edits_are_seen_by_reads_searches_and_commands(tree):
    await tree.write("in/a.py", b"two\xe9\r\n")
    await tree.write(f"{tree.root}/new/./deep/c.py", b"two\n")
    await tree.write("run.sh", b"echo ran\n")
    await tree.move("run.sh", "bin/run.sh")
    await tree.delete("src/b.js")
    await tree.delete("out")
    assert tree.wrote
    assert await tree.read("src/a.py") == b"two\xe9\r\n"
    assert [hit.path for hit in await tree.grep("two")] == ["build/tracked", "new/deep/c.py", "src/a.py"]
    async with tree.on_disk() as folder:
        assert shell("bin/run.sh; ls src; echo made > made; rm build/tracked", folder) == "ran\na.py\n"
    assert await tree.read("made") == b"made\n"
    assert not {"out", "run.sh", "build/tracked"} & set(await tree.paths())


async def test_wrong_requests_say_what_is_wrong(tree):
    for attempt, reason in [
        (tree.read("absent"), "does not exist"),
        (tree.read("src"), "is a folder"),
        (tree.write("src", b""), "is a folder"),
        (tree.write("", b""), "is a folder"),
        (tree.delete("src"), "is a folder"),
        (tree.move("run.sh", "src/a.py"), "already exists"),
        (tree.write("big", bytes(MAX_FILE_BYTES + 1)), "limit of 16 MiB"),
        (tree.grep("("), "missing closing parenthesis"),
        (tree.grep("x", glob="{a,b}" * 30), "alternatives"),
    ]:
        with pytest.raises(TreeError, match=reason):
            await attempt


async def test_searches_narrow_by_path_and_glob(tree):
    python, script = GrepHit("src/a.py", 2, "two é"), GrepHit("src/b.js", 1, "two")
    assert list(await tree.grep(r"\w+ .$")) == [python]
    assert list(await tree.grep("(?i)TWO", "src")) == [python, script]
    assert list(await tree.grep("two", glob="*.{js,ts}")) == [script]
    assert list(await tree.grep("two", "src", "src/**/*.py")) == [python]
    assert list(await tree.grep("--cached")) == []


async def test_tracked_files_are_searched_in_a_folder_that_has_become_a_repository(repo, base, project):
    project.git("init", "--quiet", "src")
    tree = FolderTree(repo, repo.root)
    assert [hit.path for hit in await tree.grep("two", "src")] == ["src/a.py", "src/b.js"]


async def test_a_file_that_git_is_told_not_to_watch_is_searched_as_it_is_on_disk(repo, base, project):
    project.git("update-index", "--skip-worktree", "src/b.js")
    project.write({"src/b.js": "local\n"})
    assert list(await FolderTree(repo, repo.root).grep("local", "src")) == [GrepHit("src/b.js", 1, "local")]


async def test_hits_are_counted_and_told_apart_whatever_files_are_called(tree):
    for name in "n", "n\nn", "nn":
        await tree.write(name, b"n\r\nskip\n" + b" " * 9000 + b"\nn\0n")
    hits = await tree.grep("^n")
    lines = (1, "n"), (4, "n\0n")
    assert list(hits) == [GrepHit(name, *line) for name in ("n", "n\nn", "nn") for line in lines]
    assert len(hits) == 6


async def test_history_is_readable_and_takes_no_options(tree, project, tmp_path):
    project.git("stash", "--all")
    await tree.write("run.sh", b"false\n")
    assert "Test: Start" in await tree.history("log", path="src")
    assert "+true" in await tree.history("show")
    assert await tree.history("show", "HEAD", "run.sh") == "true\n"
    assert (await tree.history("diff")).endswith("-true\n+false\n")
    assert await tree.history("diff", "main...HEAD") == await tree.history("diff", path="src") == ""
    assert "false" in await tree.history("blame", path="run.sh")
    for kind in ("log", "show", "diff", "blame"):
        for ref in (f"--output={tmp_path}/written", "stash^3", f"HEAD..--output={tmp_path}/written"):
            with pytest.raises(TreeError):
                await tree.history(kind, ref, "run.sh")
    assert not (tmp_path / "written").exists()


async def test_a_lazy_tree_needs_no_checkout_and_forgets_an_edit_that_was_undone(
    project, repo, checkouts, base
):
    project.commit({"run.sh": "later\n"}, "Later")
    tree = LazyTree(repo, checkouts, base)
    await tree.write("run.sh", b"changed")
    await tree.write("run.sh", b"true\n")
    await tree.write("new", b"")
    assert await contents(repo, await tree.entries()) == {"new": b""}
    assert "Later" not in await tree.history("log", "HEAD")
    assert not (repo.common_dir / "worktrees").exists()


async def test_build_outputs_last_between_commands_and_enter_no_entry(repo, checkouts, base):
    tree = LazyTree(repo, checkouts, base)
    async with tree.on_disk() as folder:
        (folder / "build/output").write_text("built")
    await tree.write("run.sh", b"")
    async with tree.on_disk() as folder:
        assert (folder / "build/output").read_text() == "built"
    assert [entry.path for entry in await tree.entries()] == ["run.sh"]


async def test_editing_gitignore_uncovers_nothing_even_for_a_later_agent(repo, base):
    await FolderTree(repo, repo.root).write(".gitignore", b"")
    later = FolderTree(repo, repo.root)
    with pytest.raises(TreeError, match="ignored"):
        await later.read(".env")
    assert list(await later.grep("hidden")) == []
    assert "hidden" not in await later.history("diff")


async def test_links_and_pipes_that_a_command_makes_lead_nowhere(repo, base, tmp_path):
    tree = FolderTree(repo, repo.root)
    (tmp_path / "outside/b.js").write_text("hidden\n")
    shell(f"rm -r src; ln -s {tmp_path}/outside src", repo.root)
    os.mkfifo(repo.root / "pipe")
    assert list(await tree.grep("hidden")) == []
    with pytest.raises(TreeError, match="not a file"):
        await tree.read("pipe")
    os.link(tmp_path / "outside/secret", repo.root / "hard")
    await tree.write("hard", b"changed")
    assert (tmp_path / "outside/secret").read_text() == "hidden\n"


async def test_a_plain_folder_is_a_tree_too(tmp_path, open_repo):
    shell("echo text | tee a .env skipped; echo skipped > .gitignore", tmp_path)
    tree = FolderTree(open_repo(tmp_path), tmp_path)
    await tree.write("d/b", b"text")
    assert await tree.paths() == [".gitignore", "a", "d/b"]
    assert [hit.path for hit in await tree.grep("text")] == ["a", "d/b"]
    async with tree.on_disk() as folder:
        assert not (folder / ".git").exists()
    for attempt in (tree.read(".env"), tree.history("log")):
        with pytest.raises(TreeError):
            await attempt
