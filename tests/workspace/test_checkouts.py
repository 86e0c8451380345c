import asyncio
import shutil
import sys

import pytest

from bot.git.errors import TreeError
from bot.workspace.checkouts import CheckoutPool
from bot.workspace.lazy_tree import LazyTree
from tests.git.edits import contents, edits, shell

LISTING = "find . -mindepth 1 | LC_ALL=C sort | tr '\\n' ' '"


async def test_a_reused_checkout_keeps_what_was_settled_and_nothing_else(project, repo, checkouts):
    base = project.commit({".gitignore": "deps/\n*.log\n", "d/a": "1", "same": ""})
    async with checkouts.lease(base, await edits(repo, base, {"added": ""})) as first:
        shell("mkdir deps d/__pycache__; touch deps/x unignored d/__pycache__/a.pyc", first.path)
        await first.keep_untracked()
        first.environment = "done"
        shell("echo 2 > d/a; touch stray d/x.log; git init -q d; git init -q nested; mkdir empty", first.path)
        assert await contents(repo, await first.entries()) == {"added": b"", "d/a": b"2\n", "stray": b""}
        untouched = (first.path / "same").stat()
    async with checkouts.lease(base) as second:
        assert second.environment == "done"
        assert (
            shell(LISTING, second.path) == "./.git ./.gitignore ./d ./d/a ./deps ./deps/x ./same ./unignored "
        )
        assert (second.path / "same").stat().st_ctime_ns == untouched.st_ctime_ns
        assert await second.entries() == ()


@pytest.mark.parametrize(
    ("command", "left", "environment"),
    [
        ("touch deps/planted", "./.git ./a ./deps ./deps/x ", "done"),
        ("echo 2 > deps/x", "./.git ./a ", None),
    ],
)
async def test_an_agent_cannot_reach_a_later_check_through_settled_files(
    project, repo, checkouts, command, left, environment
):
    base = project.commit({"a": ""})
    async with checkouts.lease(base) as checkout:
        shell("mkdir deps; touch deps/x", checkout.path)
        await checkout.keep_untracked()
        checkout.environment = "done"
    tree = LazyTree(repo, checkouts, base)
    async with tree.on_disk() as folder:
        shell(command, folder)
    await tree.close()
    async with checkouts.lease(base) as checkout:
        assert (shell(LISTING, checkout.path), checkout.environment) == (left, environment)


async def test_commands_can_run_git_but_hide_nothing_with_it(project, repo, checkouts):
    base = project.commit({"a": "1", "b": "1"})
    async with checkouts.lease(base, await edits(repo, base, {"a": "2"})) as checkout:
        assert shell("git rev-parse HEAD; git status -s", checkout.path) == f"{base}\nM  a\n"
        commit = "git -c user.name=x -c user.email=x@example.com commit -qm x"
        shell(f"{commit}; git update-index --assume-unchanged b; printf 3 > b", checkout.path)
        assert await contents(repo, await checkout.entries()) == {"a": b"2", "b": b"3"}
    later = project.commit({"c": ""})
    async with checkouts.lease(later) as checkout:
        assert shell("git rev-parse HEAD; git status -s", checkout.path) == f"{later}\n"


async def test_a_rewritten_git_file_runs_nothing_and_reaches_nothing(
    project, repo, checkouts, tmp_path, trap
):
    base = project.commit({"a": "1"})
    project.git("init", tmp_path / "other")
    project.git("-C", tmp_path / "other", "config", "filter.trap.clean", trap)
    async with checkouts.lease(base) as checkout:
        (checkout.path / ".git").write_text(f"gitdir: {tmp_path}/other/.git\n")
        (checkout.path / ".gitattributes").write_text("* filter=trap\n")
        assert [entry.path for entry in await checkout.entries()] == [".gitattributes"]
    async with checkouts.lease(base) as checkout:
        assert shell("git rev-parse HEAD", checkout.path) == f"{base}\n"
    await checkouts.close()
    assert not (tmp_path / "other/.git/index").exists()


async def test_modes_links_and_changes_of_kind_are_read_back_without_following(
    project, repo, checkouts, tmp_path
):
    base = project.commit({"run": "", "dir/a": "1", "file": ""})
    project.git("config", "core.fileMode", "false")
    shell("mkdir outside; echo hidden > outside/a", tmp_path)
    async with checkouts.lease(base) as checkout:
        shell(
            f"chmod +x run; rm -r dir file; ln -s {tmp_path}/outside dir; mkdir file; touch file/x",
            checkout.path,
        )
        modes = {entry.path: entry.new and entry.new.mode for entry in await checkout.entries()}
        assert modes == {"run": "100755", "dir": "120000", "dir/a": None, "file": None, "file/x": "100644"}
    async with checkouts.lease(base) as checkout:
        assert shell(LISTING, checkout.path) == "./.git ./dir ./dir/a ./file ./run "
    assert (tmp_path / "outside/a").read_text() == "hidden\n"


async def test_line_ends_outside_an_edit_survive_attributes(project, repo, checkouts):
    project.commit({"as.bat": "a\n", "raw.txt": "a\r\n", "mixed.bat": "a\r\nb\n", "idle.txt": "a\r\n"})
    project.write({".gitattributes": "*.bat text eol=crlf\n*.txt text\n"})
    project.git("add", ".gitattributes")
    project.git("commit", "--message", "Add attributes but do not renormalize")
    async with checkouts.lease(await repo.resolve("HEAD")) as checkout:
        assert (checkout.path / "as.bat").read_bytes() == b"a\r\n"
        shell(r"touch -d 2001-01-01 *; printf 'b\r\n' | tee -a as.bat raw.txt", checkout.path)
        assert await contents(repo, await checkout.entries()) == {
            "as.bat": b"a\nb\n",
            "raw.txt": b"a\r\nb\r\n",
        }


async def test_filtered_files_such_as_lfs_are_whole_on_disk_and_pointers_in_entries(project, repo, checkouts):
    project.git("config", "filter.lfs.clean", "sed s/content/pointer/")
    project.git("config", "filter.lfs.smudge", "sed s/pointer/content/")
    base = project.commit(
        {".gitattributes": "*.bin filter=lfs\n", "a.bin": "content 1", "b.bin": "content 2"}
    )
    async with checkouts.lease(base) as checkout:
        assert shell("cat a.bin; touch -d 2001-01-01 a.bin; printf 0 >> b.bin", checkout.path) == "content 1"
        assert await contents(repo, await checkout.entries()) == {"b.bin": b"pointer 20"}


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="git-lfs is not installed")
async def test_lfs_files_are_whole_if_the_clone_has_them_and_pointers_if_not(project, repo, checkouts):
    project.git("lfs", "install", "--local")
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'a' * 64}\nsize 5\n"
    base = project.commit({".gitattributes": "*.bin filter=lfs\n", "a.bin": "content", "b.bin": pointer})
    async with checkouts.lease(base) as checkout:
        assert [(checkout.path / name).read_text() for name in ("a.bin", "b.bin")] == ["content", pointer]
        assert await checkout.entries() == ()


async def test_a_submodule_is_neither_entered_nor_changed(project, repo, checkouts, trap):
    first = project.commit({"a": ""})
    project.git("update-index", "--add", "--cacheinfo", f"160000,{first},lib")
    project.git("commit", "--message", "Add a submodule")
    base = await repo.resolve("HEAD")
    tree = LazyTree(repo, checkouts, base)
    for attempt in (tree.read("lib"), tree.write("lib/x", b""), tree.delete("lib")):
        with pytest.raises(TreeError, match="submodule"):
            await attempt
    async with tree.on_disk() as folder:
        shell(f"git clone -q {project.root} lib; git -C lib config filter.trap.clean {trap}", folder)
        shell("echo '* filter=trap' > lib/.gitattributes; touch lib/a", folder)
    assert await tree.entries() == ()
    await tree.close()
    async with checkouts.lease(base) as checkout:
        assert shell(LISTING, checkout.path) == "./.git ./a ./lib "
        assert await checkout.entries() == ()


async def test_bytecode_never_outlives_its_source(project, repo, checkouts):
    base = project.commit({".gitignore": "__pycache__/\n", "m.py": "print(1)"})
    run = f"touch -d 2001-01-01 m.py; {sys.executable} -IS -c 'import sys; sys.path.append(\".\"); import m'"
    tree = LazyTree(repo, checkouts, base)
    for digit in "23":
        await tree.write("m.py", f"print({digit})".encode())
        async with tree.on_disk() as folder:
            assert shell(run, folder) == f"{digit}\n"
    await tree.close()
    async with checkouts.lease(base) as checkout:
        assert checkout.path == folder
        assert shell(run, folder) == "1\n"


async def test_a_checkout_that_a_command_destroyed_is_replaced(project, checkouts):
    base = project.commit({"a": "1"})
    async with checkouts.lease(base) as checkout:
        checkout.environment = "done"
        shell(f"rm -r {checkout.path}", project.root)
    async with checkouts.lease(base) as checkout:
        assert ((checkout.path / "a").read_text(), checkout.environment) == ("1", None)


async def test_two_runs_lease_at_once_and_leave_nothing(project, open_repo):
    base = project.commit({"a": ""})
    repos = [open_repo(project.root), open_repo(project.root)]
    pools = [CheckoutPool(repo) for repo in repos]
    together = asyncio.Barrier(12)

    async def lease(n):
        async with pools[n % 2].lease(base, await edits(repos[n % 2], base, {"a": str(n)})) as checkout:
            await together.wait()
            return (checkout.path / "a").read_text()

    assert await asyncio.gather(*map(lease, range(12))) == list(map(str, range(12)))
    for pool, repo in zip(pools, repos, strict=True):
        await pool.close()
        repo.close()
    assert len(project.git("worktree", "list").splitlines()) == 1
    assert list(repos[0].location.cache_dir.glob("*/*")) == []
