"""A repository with its commands and checks, with or without the sandbox."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from bot.core.data.changes import Entry, File
from bot.core.data.recipes import Recipe
from bot.core.settings.config import Config
from bot.git.locate import locate
from bot.git.repo import Repo
from bot.journal.checkpoints import CheckpointStore
from bot.journal.database import Database
from bot.journal.journal import Journal
from bot.journal.records import RunRecord
from bot.sandbox.backends import bubblewrap, nono
from bot.sandbox.commands import CommandRunner
from bot.verify.checks.commands import Checks
from bot.workspace.checkouts import CheckoutPool

PYTHON = f"{sys.executable} -S"
SANDBOXES = ["sandbox", "no overlays"]
EVERYWHERE = [*SANDBOXES, "nono", "no sandbox"]
PROGRAMS = "cat chmod env git grep ln ls mkdir mktemp mv node rm sed setsid sh sleep touch"

OLD_BUBBLEWRAP = """#!/bin/sh
case "$*" in *--overlay-src*) echo "bwrap: Unknown option --overlay-src" >&2; exit 1;; esac
exec {bwrap} "$@"
"""


def install(kind, folder, monkeypatch):
    """Makes PATH that of a machine with such a sandbox."""
    if kind != "no sandbox" and (problem := nono.problem() if kind == "nono" else bubblewrap.problem()):
        pytest.skip(problem)
    folder.mkdir()
    if kind == "no overlays":
        (folder / "bwrap").write_text(OLD_BUBBLEWRAP.format(bwrap=shutil.which("bwrap")))
        (folder / "bwrap").chmod(0o755)
        monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
    if kind in ("nono", "no sandbox"):
        for program in filter(None, map(shutil.which, PROGRAMS.split())):
            (folder / Path(program).name).symlink_to(program)
        monkeypatch.setenv("PATH", str(folder))
    if kind == "no sandbox":  # As on a platform for which nono has no wheel.
        (folder / "nono_py.py").write_text("raise ImportError('No module named nono_py')")
        monkeypatch.syspath_prepend(folder)
        monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)


@contextmanager
def bystander():
    """Yields the id of a process outside the sandbox that has the test's environment."""
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process:
        yield process.pid


class Workshop:
    def __init__(self, project):
        self.project = project
        self.root = project.root
        self.repo = None
        self.database = Database(None)
        self.memory = CheckpointStore(self.database, "")
        self.journal = Journal(self.database, RunRecord("test", "migrate", "", {}, 0, os.getpid()))

    def open(self, files, untracked=None, **config):
        self.base = self.project.commit(files)
        self.project.write(untracked or {})
        self.repo = Repo(locate(self.root))
        self.checkouts = CheckoutPool(self.repo)
        self.commands = CommandRunner(self.repo, Config(**config))

    async def checks(self, *commands, **options):
        """Return the checks for these commands, with their baseline run."""
        recipe = Recipe(checks=commands, **options)
        checks = Checks(self.repo, self.checkouts, self.commands, recipe, print, self.memory, self.journal)
        await checks.run_baseline(self.base)
        return checks

    async def edit(self, files):
        """Entries for new texts; None deletes."""
        old = await self.repo.files(self.base)
        entries = []
        for path, text in sorted(files.items()):
            new = None if text is None else File("100644", await self.repo.write(text.encode()))
            entries.append(Entry(path, old.get(path), new))
        return tuple(entries)

    async def run(self, command, *, agent, folder: Path | None = None, **options):
        """In a pooled checkout unless a folder is given. `entries` is then what the command changed."""
        if folder:
            return await self.commands.run(command, folder, agent=agent, timeout=20, **options)
        async with self.checkouts.lease(self.base) as checkout:
            done = await self.commands.run(command, checkout.path, agent=agent, timeout=20, **options)
            self.entries = await checkout.entries()
        return done

    async def close(self):
        self.database.close()
        if self.repo:
            await self.checkouts.close()
            self.repo.close()


def on(*kinds):
    return pytest.mark.parametrize("shop", kinds, indirect=True)
