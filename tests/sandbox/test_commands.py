import asyncio
import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from bot.core.errors import Refused
from bot.core.settings.config import Config
from bot.git.locate import locate
from bot.git.repo import Repo
from bot.sandbox.backends import bubblewrap
from bot.sandbox.commands import CommandRunner
from tests.verify.workshop import EVERYWHERE, PYTHON, SANDBOXES, bystander, on

FILES = {"a.txt": "one\n", ".gitignore": ".env\n.venv/\nnode_modules/\nnotes.txt\n_version.py\ndist/\n"}
BOTH = pytest.mark.parametrize("agent", [True, False], ids=["agent", "user"])


def plant(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def contents(folder):
    return {
        path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and "wf-bot" not in path.parts
    }


def connect(family, address):
    return f'{PYTHON} -c "import socket; socket.socket(socket.{family}).connect({address!r})"'


@on(*SANDBOXES, "nono")
@BOTH
async def test_a_command_writes_to_its_tree_and_nowhere_else(shop, agent, home, tmp_path):
    shop.open(FILES, {"node_modules/x/index.js": "x", ".venv/pyvenv.cfg": ""})
    plant(home, {".bashrc": "mine", ".cargo/registry/crate": "mine", ".local/bin/tool": "mine"})
    await shop.run("true", agent=agent)
    before = contents(home), contents(shop.root / "node_modules"), contents(shop.root / ".venv")
    places = [".git/hooks", ".git/config", "node_modules/x/index.js", ".venv/new", tmp_path / "outside"]
    places += [home / name for name in (".bashrc", ".cargo/registry/crate", ".local/bin/tool", "new")]
    writes = "".join(f"echo changed > {place}; " for place in places)
    tree = (
        "." if agent and shop.commands.sandbox_name != "bubblewrap" else shop.root
    )  # Under nono it is a copy.
    done = await shop.run(f"{writes} git branch made; echo two > {tree}/a.txt; mktemp", agent=agent)
    assert done.code == 0, done.output
    assert [entry.path for entry in shop.entries] == ["a.txt"]
    assert (contents(home), contents(shop.root / "node_modules"), contents(shop.root / ".venv")) == before
    assert (shop.root / "a.txt").read_text() == "one\n"
    assert not (tmp_path / "outside").exists()
    assert shop.project.git("branch", "--list", "made") == ""


@on("sandbox", "nono")
@pytest.mark.parametrize("where", ["pooled, agent", "pooled, user", "own, agent"])
async def test_a_command_finds_no_credential(shop, where, home, monkeypatch):
    shop.open(FILES, {".env": "DUMMY", "dist/.env": "DUMMY", ".git/wf-bot/journal": "DUMMY"})
    dummies = dict.fromkeys((".ssh/id_rsa", ".config/gh/hosts.yml", ".cargo/credentials.toml"), "DUMMY")
    plant(home, dummies | {".npmrc": "fund=false\n//example.test/:_authToken=DUMMY\n", ".cargo/bin/x": ""})
    plant(home, {"included": "[http]\nextraheader = DUMMY\n"})
    shop.project.git("config", "include.path", home / "included")
    shop.project.git("config", "remote.origin.url", "https://x:DUMMY@example.test/r")
    monkeypatch.setenv("OPENAI_API_KEY", "DUMMY")
    monkeypatch.setenv("PATH", f"{home}/.cargo/bin:{os.environ['PATH']}")
    folder = shop.root if "own" in where else None
    with bystander() as pid:
        search = f"grep -ars DUMM[Y] . ~ /proc/$$/environ /proc/{pid}/environ"
        search += "; git config --list; cat ~/.npmrc"
        done = await shop.run(search, agent="agent" in where, folder=folder)
    assert "DUMMY" not in done.output
    assert "fund=false" in done.output
    assert "repositoryformatversion" in done.output


@on("sandbox", "nono")
async def test_an_agent_reads_no_file_of_secrets_that_is_tracked_or_stray(shop):
    shop.open(FILES | {"deploy.pem": "DUMMY"}, {"id_rsa": "DUMMY"})
    done = await shop.run("cat deploy.pem id_rsa a.txt 2>/dev/null", agent=True, folder=shop.root)
    assert done.output == "one\n"
    assert [(shop.root / name).read_text() for name in ("deploy.pem", "id_rsa")] == ["DUMMY"] * 2


@on("sandbox", "nono")
async def test_an_agent_gets_what_is_installed_or_built_and_the_user_all_that_is_no_secret(shop):
    shop.open(FILES, {"notes.txt": "notes ", "_version.py": "version ", "node_modules/x": "package "})
    read = "cat notes.txt _version.py node_modules/x 2>/dev/null"
    assert (await shop.run(read, agent=True)).output == "version package "
    assert (await shop.run(read, agent=True, folder=shop.root)).output == "version package "
    assert (await shop.run(read, agent=False)).output == "notes version package "
    assert shop.entries == ()


@on("sandbox", "nono")
async def test_a_cloud_login_is_hidden_in_a_folder_that_commands_may_read(shop, tmp_path, monkeypatch):
    shop.open(FILES)
    plant(tmp_path, {"tools/bin/x": "tool ", "tools/lib/login.json": "DUMMY"})
    monkeypatch.setenv("PATH", f"{tmp_path}/tools/bin:{os.environ['PATH']}")
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", f"{tmp_path}/tools/lib/login.json")
    read = 'cd "${PATH%%:*}" && cat x ../lib/login.json 2>/dev/null'
    assert (await shop.run(read, agent=False)).output == "tool "


@on("sandbox", "nono")
async def test_only_the_users_command_has_the_network(shop):
    shop.open(FILES)
    with socket.create_server(("127.0.0.1", 0)) as server:
        command = connect("AF_INET", server.getsockname())
        for options in {"agent": True}, {"agent": False, "network": False}:
            assert re.search(
                "ConnectionRefusedError|PermissionError", (await shop.run(command, **options)).output
            )
        assert (await shop.run(command, agent=False)).code == 0


@on("sandbox", "nono")
async def test_a_socket_of_the_host_is_out_of_reach_even_in_a_folder_that_is_shown(shop):
    shop.open(FILES)
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(shop.root / "s"))
        server.listen()
        done = await shop.run(connect("AF_UNIX", "s"), agent=True, folder=shop.root)
    assert done.code == 1


@on("sandbox")
@BOTH
async def test_system_folders_are_read_only(shop, agent):
    shop.open(FILES)
    assert (await shop.run("test -w /usr || test -w /etc || test -w /", agent=agent)).code == 1


@on("sandbox", "nono")
async def test_a_command_has_no_capabilities(shop):
    shop.open(FILES)
    assert (await shop.run("grep CapEff /proc/self/status", agent=True)).output.split()[1] == "0" * 16


@on(*SANDBOXES, "nono")
async def test_a_read_only_command_changes_only_its_scratch_folder(shop):
    shop.open(FILES, {"node_modules/x": "package"})
    done = await shop.run("echo x > a.txt; touch $TMPDIR/x && cat node_modules/x", agent=True, writable=False)
    assert re.search("Read-only file system|Permission denied", done.output)
    assert done.output.endswith("package")
    assert shop.entries == ()


@on("sandbox", "nono")
async def test_in_the_users_checkout_an_agent_edits_files_and_reads_git_but_cannot_change_it(shop):
    shop.open(FILES, {".env": "mine"})
    before = contents(shop.root / ".git")
    command = "echo two > a.txt; echo x > .env; git add a.txt; touch .git/x; git status -s; mv .git old 2>&-"
    done = await shop.run(command, agent=True, folder=shop.root)
    assert done.output.endswith(" M a.txt\n")
    assert contents(shop.root / ".git") == before
    assert (shop.root / ".env").read_text() == "mine"


@on("sandbox", "nono")
async def test_an_agent_cannot_uncover_an_ignored_file_by_editing_gitignore(shop):
    shop.open(FILES, {".env": "DUMMY", "notes.txt": "DUMMY"})
    await shop.run(": > .gitignore", agent=True, folder=shop.root)
    assert (
        await shop.run("cat .env notes.txt a.txt 2>/dev/null", agent=True, folder=shop.root)
    ).output == "one\n"


@on(*EVERYWHERE)
async def test_git_works_in_a_pooled_checkout(shop):
    shop.open(FILES)
    done = await shop.run("echo two > a.txt; git status -s; git log --format=%s main", agent=False)
    assert done.output == " M a.txt\nChange files\n"


@on("sandbox", "nono")
async def test_caches_that_the_repository_does_not_ignore_enter_no_change(shop):
    shop.open(FILES, {"node_modules/x": "", "_version.py": ""})
    await shop.run("mkdir .pytest_cache; touch .pytest_cache/x .coverage new.txt .gitignore2", agent=True)
    assert [entry.path for entry in shop.entries] == [".gitignore2", "new.txt"]


@on("sandbox", "nono")
async def test_a_toolchain_in_the_home_folder_runs(shop, home, monkeypatch):
    plant(home, {"sdk/bin/tool": '#!/bin/sh\ncat "${0%/*}/../lib/data"', "sdk/lib/data": "works"})
    (home / "sdk/bin/tool").chmod(0o755)
    monkeypatch.setenv("PATH", f"{home}/sdk/bin:{os.environ['PATH']}")
    shop.open(FILES)
    assert (await shop.run("tool", agent=True)).output == "works"


@on(*SANDBOXES, "nono")
async def test_a_cache_in_the_home_folder_can_be_read_and_added_to(shop, home):
    plant(home, {"go/pkg/mod/old": "old "})
    shop.open(FILES | {"go.mod": ""})
    await shop.run("echo new > ~/go/pkg/mod/new", agent=False)
    assert (await shop.run("cat ~/go/pkg/mod/{old,new}", agent=False)).output == "old new\n"
    assert not (home / "go/pkg/mod/new").exists()


@on("sandbox", "nono", "no sandbox")
async def test_a_secret_is_handed_over_by_name_and_with_the_file_that_it_names(shop, home, monkeypatch):
    plant(home, {"key.json": "dummy"})
    monkeypatch.setenv("TEST_CREDENTIALS", str(home / "key.json"))
    monkeypatch.setenv("OTHER_TOKEN", "withheld")
    shop.open(FILES, pass_env=("TEST_CREDENTIALS",), unsandboxed_shell=True)
    command = 'cat "${TEST_CREDENTIALS:-a.txt}"; echo "$OTHER_TOKEN"'
    assert (await shop.run(command, agent=False)).output == "dummy\n"
    assert (await shop.run(command, agent=True)).output == "one\n\n"


@on("no sandbox")
async def test_without_the_sandbox_an_agent_gets_no_shell_and_is_told_the_fix(shop):
    shop.open(FILES)
    assert not shop.commands.sandboxed
    with pytest.raises(Refused, match=r"install bubblewrap|needs Linux"):
        await shop.run("true", agent=True)


@pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap is for Linux")
def test_a_bubblewrap_that_cannot_start_is_explained(tmp_path, monkeypatch):
    plant(tmp_path, {"bwrap": "#!/bin/sh\necho 'setting up uid map: Permission denied' >&2; exit 1"})
    (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "uid map: Permission denied). It needs user namespaces" in bubblewrap.problem()


@on("sandbox", "nono")
async def test_a_plain_folder_works_and_hides_its_secrets(shop, tmp_path):
    plant(tmp_path / "plain", {".env": "DUMMY", "a.txt": "one"})
    repo = Repo(locate(tmp_path / "plain"))
    done = await CommandRunner(repo, Config()).run(
        "cat .env a.txt 2>/dev/null", repo.root, agent=True, timeout=20
    )
    repo.close()
    assert done.output == "one"


@on("sandbox", "nono")
async def test_a_command_longer_than_an_argument_may_be_runs(shop):
    shop.open(FILES)
    assert (await shop.run(f": {'x' * 200_000}; echo ran", agent=False)).output == "ran\n"


OWNER = """
import asyncio, sys
from bot.core.settings.config import Config
from bot.git.locate import locate
from bot.git.repo import Repo
from bot.sandbox.commands import CommandRunner

repo = Repo(locate(sys.argv[1]))
commands = CommandRunner(repo, Config(unsandboxed_shell=True))
asyncio.run(commands.run("(echo up; exec sleep 60) > pipe & wait", repo.root, agent=True, timeout=60))
"""


@on("sandbox", "no sandbox")
async def test_a_command_dies_with_us_even_by_kill_9(shop):
    shop.open(FILES)
    os.mkfifo(shop.root / "pipe")
    owner = subprocess.Popen([sys.executable, "-c", OWNER, shop.root], cwd=Path(__file__).parents[2])
    with await asyncio.to_thread((shop.root / "pipe").open) as pipe:
        assert pipe.readline() == "up\n"
        owner.kill()
        owner.wait()
        assert await asyncio.wait_for(asyncio.to_thread(pipe.read), 20) == ""


@on("sandbox")
async def test_an_agents_tools_can_keep_a_cache_in_node_modules(shop):
    shop.open(FILES, {"node_modules/.store/x/index.js": "package"})
    (shop.root / "node_modules/x").symlink_to(".store/x")
    command = "mkdir node_modules/.vite-temp && cat node_modules/x/index.js"

    assert (await shop.run(command, agent=True)).output == "package"
    assert not (shop.root / "node_modules/.vite-temp").exists() and shop.entries == ()
