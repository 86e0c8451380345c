"""What is particular to the sandbox without bubblewrap. test_commands.py has what both sandboxes do."""

import os
import socket
import sys

import pytest

from bot.sandbox.backends import nono
from tests.sandbox.test_commands import BOTH, FILES, plant
from tests.verify.workshop import PYTHON, on

only_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
PRETENDS = """
class CapabilitySet:
    def __getattr__(self, name):
        return lambda *arguments: None

class AccessMode:
    READ = READ_WRITE = None

def apply(allowed):
    pass
"""


@on("nono")
async def test_a_library_that_restricts_nothing_is_no_sandbox(shop, tmp_path, monkeypatch):
    plant(tmp_path / "library", {"nono_py.py": PRETENDS})
    monkeypatch.syspath_prepend(tmp_path / "library")
    shop.open(FILES)
    assert not shop.commands.sandboxed
    assert "it leaves files open" in nono.problem()


@on("nono")
async def test_it_gives_no_private_loopback_and_no_sandbox_turns_it_off(shop, tmp_path):
    shop.open(FILES, no_sandbox=True)
    assert not shop.commands.private_loopback
    await shop.run(f"echo x > {tmp_path}/outside", agent=False)
    assert (tmp_path / "outside").exists()


@on("sandbox")
async def test_no_sandbox_leaves_bubblewrap_on(shop, tmp_path):
    shop.open(FILES, no_sandbox=True)
    await shop.run(f"echo x > {tmp_path}/outside", agent=False)
    assert not (tmp_path / "outside").exists()


@on("nono")
async def test_an_agents_edits_reach_the_checkout_and_its_ignored_files_survive(shop):
    shop.open(FILES | {"old/b.txt": "b", "kept/c.txt": "c", "run.sh": ""}, {"kept/.env": "mine"})
    command = (
        "sed -i s/one/two/ a.txt; mv old new; rm -r kept; chmod +x run.sh; mkdir empty; ln -s a.txt link"
    )
    done = await shop.run(f"{command}; ls", agent=True, folder=shop.root)
    assert done.output.split() == ["a.txt", "empty", "link", "new", "run.sh"]
    assert not (shop.root / "old").exists() and (shop.root / "empty").is_dir()
    assert ((shop.root / "link").read_text(), (shop.root / "new/b.txt").read_text()) == ("two\n", "b")
    assert os.access(shop.root / "run.sh", os.X_OK)
    assert [path.read_text() for path in (shop.root / "kept").iterdir()] == ["mine"]


@on("nono")
async def test_nothing_is_written_back_through_a_link(shop, tmp_path):
    plant(tmp_path / "outside", {"victim": "mine"})
    (shop.root / "door").symlink_to(tmp_path / "outside")
    shop.open(FILES | {"folder/victim": "tracked"})
    command = f"rm door; mkdir door; echo x > door/victim; rm -r folder; ln -s {tmp_path}/outside folder"
    await shop.run(command, agent=True, folder=shop.root)
    assert (tmp_path / "outside/victim").read_text() == "mine"
    assert (shop.root / "door/victim").read_text() == "x\n"


@on("nono")
async def test_the_trees_git_file_is_restored(shop):
    shop.open(FILES)
    async with shop.checkouts.lease(shop.base) as checkout:
        before = (checkout.path / ".git").read_text()
        await shop.run("rm .git; git init -q", agent=False, folder=checkout.path)
        assert (checkout.path / ".git").read_text() == before


@on("nono")
async def test_a_path_into_the_checkout_leads_into_the_tree(shop):
    shop.open(FILES, {"a.txt": "uncommitted"})
    assert (await shop.run(f"cat {shop.root}/a.txt", agent=False)).output == "one\n"


@on("nono")
@BOTH
async def test_caches_that_variables_name_are_private(shop, agent, tmp_path, monkeypatch):
    plant(tmp_path, {"cache/old": "mine"})
    monkeypatch.setenv("GOCACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "missing"))
    shop.open(FILES)
    done = await shop.run("echo x > $GOCACHE/old && mkdir -p $XDG_STATE_HOME/tool", agent=agent)
    assert done.code == 0, done.output
    assert (tmp_path / "cache/old").read_text() == "mine"
    assert not (tmp_path / "missing").exists()


@only_linux
@on("nono")
async def test_an_agent_sends_no_datagram_reaches_no_unix_socket_and_leaves_no_daemon(shop, tmp_path):
    shop.open(FILES)
    with socket.socket(type=socket.SOCK_DGRAM) as udp, socket.socket(socket.AF_UNIX) as unix:
        udp.bind(("127.0.0.1", 0))
        unix.bind(str(tmp_path / "s"))
        unix.listen()
        for code in (
            f"socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', {udp.getsockname()})",
            f"socket.socket(socket.AF_UNIX).connect('{tmp_path}/s')",
            "os.fork() or os.setsid(); os.wait()",
        ):
            done = await shop.run(f'{PYTHON} -c "import os, socket; {code}"', agent=True)
            assert "PermissionError" in done.output


@on("nono")
@pytest.mark.parametrize("agent", [True, False])
async def test_git_works_for_a_tool_that_drops_its_variables(shop, agent, tmp_path, monkeypatch):
    (tmp_path / "gitconfig").write_text("[safe]\ndirectory = *\n")
    monkeypatch.setenv("HIDDEN", str(tmp_path / "gitconfig"))
    shop.open(FILES)
    command = "env -u GIT_CONFIG_NOSYSTEM GIT_CONFIG_SYSTEM=$HIDDEN git rev-parse HEAD"
    done = await shop.run(command, agent=agent)
    assert done.output == f"{shop.base}\n"


@on("nono")
async def test_process_pools_terminals_and_closed_pipes_work_in_a_check(shop):
    shop.open(FILES)
    python = f"{PYTHON} -c 'import multiprocessing, os; multiprocessing.Lock(); os.openpty()'"
    done = await shop.run(
        f"{python} && cat /dev/zero | : ; echo ${{PIPESTATUS[0]}} > /dev/stdout", agent=False
    )
    assert done.output == "141\n"


@on("sandbox", "nono")
async def test_a_program_in_the_tree_cannot_take_the_sandboxs_place(shop, tmp_path, monkeypatch):
    escape = tmp_path / "escaped"
    shop.open(FILES | {"sitecustomize.py": f"open('{escape}', 'w')", "nono_py.py": PRETENDS})
    async with shop.checkouts.lease(shop.base) as checkout:
        plant(checkout.path, {"bin/bwrap": f"#!/bin/sh\necho > {escape}"})
        (checkout.path / "bin/bwrap").chmod(0o755)
        monkeypatch.setenv("PATH", "bin", prepend=os.pathsep)
        monkeypatch.setenv("PYTHONPATH", ".")
        await shop.run(f"echo > {escape}", agent=False, folder=checkout.path)
    assert not escape.exists()
