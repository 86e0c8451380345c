"""Runs agents' and users' shell commands in the best sandbox that works on this machine."""

import asyncio
import tempfile
from collections import defaultdict
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, nullcontext
from functools import cached_property
from pathlib import Path

from bot.core import process
from bot.core.errors import DiskFull, Refused
from bot.core.process import ProcessResult
from bot.core.secrets.redaction import clean_environment
from bot.core.settings.config import Config
from bot.core.workers import count_cores
from bot.git.files.disk import erase, is_disk_full
from bot.git.repo import Repo
from bot.sandbox.backends import bubblewrap, nono
from bot.sandbox.backends.launch import Launch, in_bubblewrap, in_nono, without_sandbox
from bot.sandbox.backends.mounts import TooManyToHide
from bot.sandbox.ignored.provider import IgnoredFiles

BUBBLEWRAP = "bubblewrap"
_BACKENDS = {BUBBLEWRAP: in_bubblewrap, nono.NAME: in_nono, None: without_sandbox}
_CANNOT_START = 126


class CommandRunner:
    """Runs shell commands in a sandbox, at most one for each core at a time."""

    def __init__(self, repo: Repo, config: Config) -> None:
        self.config = config
        self._repo = repo
        self.cores = count_cores()
        self._slots = asyncio.Semaphore(self.cores)
        self._folder_locks: defaultdict[Path, asyncio.Lock] = defaultdict(asyncio.Lock)

    @cached_property
    def sandbox_name(self) -> str | None:
        """The name of the sandbox that works here, or None. The first use tries each."""
        if bubblewrap.problem() is None:
            return BUBBLEWRAP
        return None if self.config.no_sandbox or nono.problem() else nono.NAME

    @property
    def sandboxed(self) -> bool:
        return self.sandbox_name is not None

    @property
    def private_loopback(self) -> bool:
        """Whether a command run with `network=False` reaches only a loopback of its own.

        Where this is false, unreviewed code must not be run.
        """
        return self.sandbox_name == BUBBLEWRAP

    @property
    def may_run_uncontained(self) -> bool:
        """Whether the user allows commands to run without a sandbox."""
        return self.config.no_sandbox or self.config.unsandboxed_shell

    @cached_property
    def ignored_files(self) -> IgnoredFiles:
        return IgnoredFiles(self._repo, sandboxed=self.sandboxed, can_mount=self.sandbox_name == BUBBLEWRAP)

    def why_no_sandbox(self) -> str:
        """Explain why neither sandbox can be used."""
        second = f"no_sandbox turns {nono.NAME} off" if self.config.no_sandbox else nono.problem()
        return f"{second}, and {bubblewrap.problem()}"

    def require_sandbox(self, what: str) -> None:
        """Refuse the action that `what` describes if it needs a sandbox and none works."""
        if not (self.may_run_uncontained or self.sandboxed):
            raise Refused(
                f"{what}, and there is no sandbox: {self.why_no_sandbox()}. "
                "To go on without one, with all of your files and keys in reach, give --no-sandbox."
            )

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
        installation: Path | None = None,
    ) -> ProcessResult:
        """Run a shell command in a folder, and return its exit code and output.

        An agent's command has no network and sees no ignored file but what is installed or built.
        The user's has the network unless `network` is false (see `private_loopback`), and never writes to
        their checkout. Neither gets a secret variable. Without the network, a command also gets no file of
        secrets, and no history but HEAD.

        `outbox` is a folder that the command may also write to. `template` is the command as the user wrote
        it, if file names that a model chose have been filled in. `installation` is a checkout whose packages
        an agent gets instead of the user's.
        """
        if agent and not self.sandboxed and not self.config.unsandboxed_shell:
            raise Refused(f"agents get no shell without a sandbox: {self.why_no_sandbox()}")
        folder = folder.resolve()
        try:
            async with (
                nullcontext() if folder == self._repo.root else self._folder_locks[folder],
                self._slots,
                self.launch(
                    command,
                    folder,
                    agent=agent,
                    network=network,
                    writable=writable,
                    outbox=outbox,
                    env=env,
                    template=template,
                    installation=installation,
                ) as (argv, variables),
            ):
                done = await process.run(argv, cwd=folder, env=variables, timeout=timeout, limit=limit)
                if done.code != 0 and is_disk_full(self._repo.scratch, done.output):
                    raise DiskFull(f"a command failed with no room left in {self._repo.location.cache_dir}")
                return done
        except TooManyToHide as error:
            if agent or network:
                raise
            return ProcessResult(_CANNOT_START, str(error), 0)  # The check then waits for the review.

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
        installation: Path | None = None,
    ) -> AsyncIterator[tuple[list[str], dict[str, str]]]:
        """Yield the arguments and environment that start a command as `run` would.

        They are valid until the context ends.
        """
        variables = clean_environment(() if agent else self.config.pass_env)
        # Python trusts bytecode whose source has the same size and was written in the same second.
        variables |= {"PYTHONDONTWRITEBYTECODE": "1", "NO_COLOR": "1", **(env or {})}
        variables |= (await self.ignored_files.snapshot()).variables
        backend = _BACKENDS[self.sandbox_name]
        async with (
            self.scratch() as scratch,
            self.ignored_files.for_agent(folder, scratch, installation)
            if agent
            else self.ignored_files.for_check(folder) as provided,
        ):
            launch = Launch(
                repo=self._repo,
                ignored_files=self.ignored_files,
                provided=provided,
                command=command,
                folder=folder,
                variables=variables,
                scratch=scratch,
                outbox=outbox,
                agent=agent,
                network=network and not agent,
                writable=writable and (agent or folder != self._repo.root),
                passed=[] if agent else [variables.get(name, "") for name in self.config.pass_env],
                template="" if agent else template or command,
            )
            async with backend(launch) as started:
                yield started

    def path_in_sandbox(self, folder: Path) -> Path:
        """Return the path at which a user's command sees the folder that it runs in."""
        return self._repo.root if self.sandbox_name == BUBBLEWRAP else folder

    @asynccontextmanager
    async def scratch(self) -> AsyncIterator[Path]:
        """Yield a temporary folder, and delete it afterwards."""
        folder = Path(tempfile.mkdtemp(prefix="command-", dir=self._repo.scratch))
        try:
            yield folder
        finally:
            await asyncio.to_thread(erase, folder)
