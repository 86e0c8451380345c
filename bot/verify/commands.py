"""Runs a shell command in a folder: an agent's, or one of the user's on code that a model wrote."""

import asyncio
import os
import shlex
import shutil
import tempfile
from collections import defaultdict
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, nullcontext
from functools import cached_property
from pathlib import Path

from bot.core import process, sandbox
from bot.core.config import Config
from bot.core.errors import DiskFull, Refused
from bot.core.process import Completed
from bot.core.secrets import clean_environment
from bot.git.disk import erase, is_full
from bot.git.folders import Folder
from bot.git.repo import Repo
from bot.verify import loans
from bot.verify.confinement import Confinement
from bot.verify.ignored import is_dot_secret, is_environment, secrets_in
from bot.verify.lender import Lender, Loans
from bot.verify.toolchains import Toolchains

_MOST_ARGUMENT_BYTES = 100_000


class Commands:
    def __init__(self, repo: Repo, config: Config) -> None:
        self.config = config
        self._repo = repo
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        self.cores = cores
        self._turns = asyncio.Semaphore(cores)
        self._busy: defaultdict[Path, asyncio.Lock] = defaultdict(asyncio.Lock)

    @cached_property
    def sandboxed(self) -> bool:
        return sandbox.problem() is None

    @property
    def private_loopback(self) -> bool:
        """Whether a command that is run with `network=False` is cut off from everything but a loopback of
        its own. Where this is false, unreviewed code must not be run."""
        return self.sandboxed

    @cached_property
    def lender(self) -> Lender:
        return Lender(self._repo, sandboxed=self.sandboxed)

    async def run(
        self,
        command: str,
        folder: Path,
        *,
        agent: bool,
        network: bool = True,
        writable: bool = True,
        timeout: float,
        limit: int = process.OUTPUT_BYTES,
        outbox: Path | None = None,
        env: Mapping[str, str] | None = None,
        template: str | None = None,
    ) -> Completed:
        """An agent's command has no network and sees no ignored file but what is installed or built.
        The user's has the network unless `network` is false (see `private_loopback`), and never writes to
        their checkout. Neither gets a secret.
        `outbox` is a folder that the command may also write to. `template` is the command as the user wrote
        it, if file names that a model chose have been filled in."""
        if agent and not self.sandboxed and not self.config.unsandboxed_shell:
            raise Refused(f"agents get no shell without the sandbox: {sandbox.problem()}")
        folder = folder.resolve()
        async with (
            nullcontext() if folder == self._repo.root else self._busy[folder],
            self._turns,
            self.launch(
                command,
                folder,
                agent=agent,
                network=network,
                writable=writable,
                outbox=outbox,
                env=env,
                template=template,
            ) as (argv, variables),
        ):
            done = await process.run(argv, cwd=folder, env=variables, timeout=timeout, limit=limit)
            if done.code != 0 and is_full(self._repo.scratch, done.output):
                raise DiskFull(f"a command failed with no room left in {self._repo.location.cache_dir}")
            return done

    @asynccontextmanager
    async def launch(
        self,
        command: str,
        folder: Path,
        *,
        agent: bool,
        network: bool = True,
        writable: bool = True,
        outbox: Path | None = None,
        env: Mapping[str, str] | None = None,
        template: str | None = None,
    ) -> AsyncIterator[tuple[list[str], dict[str, str]]]:
        """The arguments and variables that start a command as `run` would, good until the context ends."""
        shared = folder == self._repo.root
        variables = clean_environment(() if agent else self.config.pass_env)
        # Python trusts bytecode whose source has the same size and was written in the same second.
        variables |= {"PYTHONDONTWRITEBYTECODE": "1", "NO_COLOR": "1", **(env or {})}
        async with (
            self.scratch() as scratch,
            self.lender.visit(folder, scratch) if agent else self.lender.stay(folder) as lent,
        ):
            argv = _shell(command, scratch)
            if self.sandboxed:
                cell = await self._confine(folder, lent, scratch, agent=agent)
                cell.add_tree(folder, writable=writable and (agent or not shared))
                for place in filter(None, (outbox, scratch / "script")):
                    if place.exists():
                        cell.view.bind(place, place, writable=True)
                if not agent:
                    passed = [variables.get(name, "") for name in self.config.pass_env]
                    cell.hand_over(passed, template or command)
                argv = cell.view.command(argv, cwd=self._repo.root, network=network and not agent)
                variables |= dict.fromkeys(("TMPDIR", "TMP", "TEMP"), "/tmp")
            elif not shared:
                variables = loans.redirected(variables, folder, {self._repo.root: folder, **lent.venvs})
            yield argv, variables

    def seen_at(self, folder: Path) -> Path:
        """Where a command finds its folder."""
        return self._repo.root if self.sandboxed else folder

    @asynccontextmanager
    async def scratch(self) -> AsyncIterator[Path]:
        folder = Path(tempfile.mkdtemp(prefix="command-", dir=self._repo.scratch))
        try:
            yield folder
        finally:
            await asyncio.to_thread(erase, folder)

    async def _confine(self, folder: Path, lent: Loans, scratch: Path, *, agent: bool) -> Confinement:
        root = self._repo.root
        originals = await self.lender.originals()
        work = Folder.at(self._repo, folder)
        if work:
            ignored, others = await work.status()
            # An agent may have edited .gitignore, so what was ignored or looks secret stays guarded.
            secrets = (path for path in others if is_dot_secret(Path(path).name))
            own = sorted({*ignored, *secrets, *(p for p in originals.ignored if os.path.lexists(folder / p))})
        else:
            own = await asyncio.to_thread(list, secrets_in(folder))

        def build() -> Confinement:
            toolchains = Toolchains(clean_environment())
            cell = Confinement(self._repo, toolchains, agent, self.lender.overlays, scratch, lent.private)
            sources = [(root / path).resolve() for path in lent.mounted] + [folder / path for path in own]
            cell.add_system()
            cell.add_toolchains(folder, filter(is_environment, sources))
            for venv, copy in lent.venvs.items():
                cell.view.bind(copy, cell.view.follow(venv), writable=True)
            for path in lent.mounted:
                if (folder / path).resolve() == folder / path:
                    (folder / path).mkdir(parents=True, exist_ok=True)
                    cell.lend((root / path).resolve(), root / path)
            if agent or folder == root:
                cell.guard(folder, [path for path in own if path not in lent.mounted])
            for path in originals.submodules:
                cell.mask(folder / path / ".git", root / path / ".git")
            if work and originals.settings:
                cell.add_git(work, originals.settings)
            cell.hide_ours(folder, originals.settings)
            return cell

        return await asyncio.to_thread(build)


def _shell(command: str, scratch: Path) -> list[str]:
    if "\0" in command:
        command = "echo 'a command cannot hold a NUL character'; exit 2"
    if len(data := os.fsencode(command)) > _MOST_ARGUMENT_BYTES:  # Linux takes 128 KiB an argument
        (scratch / "script").write_bytes(data)
        command = f". {shlex.quote(str(scratch / 'script'))}"
    return [shutil.which("bash", path=os.defpath) or "/bin/sh", "-c", command]
