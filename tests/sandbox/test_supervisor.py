"""What Landlock alone leaves open: files' metadata, Unix sockets, shared memory and processes."""

import asyncio
import json
import os
import shutil
import socket
import sys
import tempfile
from pathlib import Path

import pytest

from tests.sandbox.test_commands import BOTH, FILES, connect, plant
from tests.verify.workshop import PYTHON, bystander, on

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")

CHANGES = """
import fcntl, json, os, sys

def set_flags(path):  # As `chattr +d` does.
    fcntl.ioctl(os.open(path, os.O_RDONLY), 0x40086602, (0x80040).to_bytes(8, sys.byteorder))

changes = {
    "chmod": lambda path: os.chmod(path, 0o700),
    "fchmod": lambda path: os.fchmod(os.open(path, os.O_RDONLY), 0o710),
    "fchmodat": lambda path: os.chmod(
        os.path.basename(path), 0o711, dir_fd=os.open(os.path.dirname(path), os.O_PATH)
    ),
    "through proc": lambda path: os.chmod(f"/proc/self/fd/{os.open(path, os.O_PATH)}", 0o751),
    "chown": lambda path: os.chown(path, -1, os.getgid()),
    "fchown": lambda path: os.fchown(os.open(path, os.O_RDONLY), -1, os.getgid()),
    "touch": os.utime,
    "futimens": lambda path: os.utime(os.open(path, os.O_RDONLY), (1, 1)),
    "utimens": lambda path: os.utime(path, ns=(5, 7_000_000_000)),
    "setxattr": lambda path: os.setxattr(path, "user.note", b"x"),
    "chattr": set_flags,
    "truncate": lambda path: os.truncate(path, 0),
    "link": lambda path: os.link(path, "twin"),
}
worked = set()
for path in sys.argv[1:]:
    for name, change in changes.items():
        try:
            change(path)
            worked.add(name)
        except OSError:
            pass
print(json.dumps(sorted(worked - {"link"} if os.path.islink("twin") else worked)))
"""


@on("sandbox", "nono")
@BOTH
async def test_no_metadata_changes_outside_the_tree(shop, agent, tmp_path, monkeypatch):
    plant(tmp_path, {"tools/bin/readable": "mine", "hidden": "mine"})
    monkeypatch.setenv("PATH", f"{tmp_path}/tools/bin:{os.environ['PATH']}")
    victims = [tmp_path / "tools/bin/readable", tmp_path / "hidden"]
    (shop.root / "door").symlink_to(victims[0])
    shop.open(FILES | {"change.py": CHANGES})
    before = [victim.stat().st_ctime_ns for victim in victims]

    done = await shop.run(f'{PYTHON} change.py ./door "${{PATH%%:*}}"/{{readable,../../hidden}}', agent=agent)

    assert done.output == "[]\n"
    assert [victim.stat().st_ctime_ns for victim in victims] == before


@on("nono")
async def test_a_read_only_command_changes_no_mode_in_its_tree(shop):
    shop.open(FILES)
    assert "Operation not permitted" in (await shop.run("chmod +x a.txt", agent=True, writable=False)).output


@on("nono")
@BOTH
async def test_modes_owners_and_times_change_inside_the_tree(shop, agent, tmp_path):
    for program in ("cp", "stat", "tar"):
        (tmp_path / "programs" / program).symlink_to(shutil.which(program, path=os.defpath))
    shop.open(FILES | {"change.py": CHANGES})
    tools = (
        "cp -p a.txt $TMPDIR/b; ln -s /missing $TMPDIR/link; touch -h -d @9 $TMPDIR/link; mkdir out;"
        " tar -cC $TMPDIR b link | tar -xpC out; stat -c '%a %Y' out/*; chmod +x missing"
    )

    done = await shop.run(
        f"{PYTHON} change.py ./a.txt; chmod 751 a.txt; touch -d @7 a.txt; {tools}", agent=agent
    )

    worked, *lines = done.output.splitlines()
    assert json.loads(worked) == sorted(
        {"chmod", "fchmod", "fchmodat", "through proc", "chown", "fchown", "touch", "futimens", "utimens"}
        | {"truncate", "link"}
    )
    assert lines[:2] == ["751 7", "777 9"] and "No such file" in lines[2]


@on("sandbox", "nono")
async def test_a_check_reaches_its_own_sockets_and_those_passed_to_it_and_no_others(shop, monkeypatch):
    with (
        tempfile.TemporaryDirectory() as folder,
        socket.socket(socket.AF_UNIX) as passed,
        socket.socket(socket.AF_UNIX) as other,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as datagrams,
    ):
        for name, server in {"passed": passed, "other": other, "datagrams": datagrams}.items():
            server.bind(f"{folder}/{name}")
        passed.listen()
        other.listen()
        monkeypatch.setenv("SERVICE", f"unix://{folder}/passed")
        (shop.root / "door").symlink_to(f"{folder}/other")
        shop.open(FILES, pass_env=("SERVICE",))
        own = "s = socket.socket(1); s.bind('own'); s.listen(); socket.socket(1).connect('own')"
        send = f"socket.socketpair(1, 2)[0].sendto(b'x', '{folder}/datagrams')"

        async def works(command, agent=False):
            return (await shop.run(command, agent=agent)).code == 0

        assert await works(f'{PYTHON} -c "import socket; {own}" && {connect("AF_UNIX", f"{folder}/passed")}')
        assert not await works(connect("AF_UNIX", "door"))
        assert not await works(f'{PYTHON} -c "import socket; {send}"', agent=True)


@on("sandbox", "nono")
async def test_a_check_cannot_list_shared_memory(shop):
    shop.open(FILES)
    with tempfile.NamedTemporaryFile(dir="/dev/shm") as file:
        assert Path(file.name).name not in (await shop.run("ls /dev/shm", agent=False)).output


@on("nono")
@pytest.mark.parametrize("ending", ["exit 3", "kill -9 0"])
async def test_a_checks_daemon_ends_with_it(shop, ending):
    shop.open(FILES)
    start = "setsid sh -c 'sleep 60 & echo $! > pid; wait' &"
    done = await shop.run(f"{start} until test -s pid; do sleep .01; done; cat pid; {ending}", agent=False)
    assert done.code == (3 if ending == "exit 3" else 137)
    await wait_until_gone(done.output.split()[0])


async def wait_until_gone(pid):
    async with asyncio.timeout(20):
        while Path("/proc", pid).exists():
            await asyncio.sleep(0.01)


@on("nono")
async def test_an_agents_background_process_ends_with_its_command(shop):
    shop.open(FILES)
    done = await shop.run("sleep 60 & echo $!", agent=True)
    assert done.code == 0
    await wait_until_gone(done.output.strip())


@on("nono")
async def test_a_check_that_left_its_process_group_ends_when_it_is_stopped(shop):
    shop.open(FILES)
    async with shop.checkouts.lease(shop.base) as checkout, asyncio.timeout(20):
        command, pid = "exec setsid sh -c 'echo $$ > new; mv new pid; exec sleep 30'", checkout.path / "pid"
        running = asyncio.create_task(shop.run(command, agent=False, folder=checkout.path))
        while not pid.exists():
            await asyncio.sleep(0.01)
        running.cancel()
        await asyncio.wait([running])
        await wait_until_gone(pid.read_text().strip())


@on("nono")
async def test_an_agent_can_limit_a_program_with_timeout(shop, tmp_path):
    (tmp_path / "programs/timeout").symlink_to(shutil.which("timeout", path=os.defpath))
    shop.open(FILES)
    assert (await shop.run("timeout 0.05 sleep 60; echo $?", agent=True)).output == "124\n"


@on("sandbox", "nono")
async def test_an_agent_can_kill_its_own_processes_and_no_other(shop):
    shop.open(FILES)
    with bystander() as pid:
        done = await shop.run(f"kill -0 {pid}; sleep 60 & kill -9 $!; wait $! 2>&-; echo $?", agent=True)
    assert "No such process" in done.output and done.output.endswith("\n137\n")
