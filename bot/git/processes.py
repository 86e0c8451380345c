"""Runs git through GitPython. Everything here blocks, so `Repo` calls it on threads."""

import asyncio
import os
import re
import signal
import subprocess
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, TypeVar

from git import Git

from bot.core.errors import DiskFull, RunError
from bot.core.secrets import redact
from bot.git.environment import OPTIONS
from bot.git.errors import GitError
from bot.git.files.disk import is_disk_full

T = TypeVar("T")
GRACE_SECONDS = 2
# What the server says of its own disk starts with "remote:".
_FULL = re.compile(r"(?m)^(fatal|error):.*(No space left on device|quota exceeded|Out of diskspace)$")
# Git gives no reason when it cannot write a checkout's file, an index or a ref.
_UNWRITTEN = re.compile(r"(?mi)^(fatal|error):.*(unable to|couldn't|could not|failed to) (write|close).*")


class IsolatedGit(Git):
    """GitPython's command wrapper, with wf-bot's git settings and only the given environment."""

    def __init__(self, folder: Path, env: Mapping[str, str]) -> None:
        super().__init__(os.sep)  # Our own working directory may have been removed.
        self._folder = folder
        self._env = env

    def execute(self, command: Sequence[Any], *args: Any, **options: Any) -> Any:
        # GitPython passes on all of os.environ, secrets included, and can only add to it. So the unwanted
        # variables are emptied, and env(1) then removes them.
        unwanted = [name for name in os.environ if name and name not in self._env]
        launcher = ["/usr/bin/env", *(f"-u{name}" for name in unwanted)]
        return super().execute(
            [*launcher, "git", "-C", str(self._folder), *OPTIONS, *command[1:]],
            *args,
            env={**dict.fromkeys(unwanted, ""), **self._env},
            start_new_session=True,  # With no terminal, nothing can wait at a prompt.
            **options,
        )


class Process:
    """One running git command."""

    def __init__(self, args: Sequence[str], cwd: Path, env: Mapping[str, str]) -> None:
        self._name = re.sub(r"^(-c \S+ )+", "", " ".join(args))[:120]
        self._places = cwd, Path(env.get("GIT_DIR", cwd))
        # GitPython ends the process once nothing refers to this handle.
        self._handle = IsolatedGit(cwd, env).execute(["git", *args], istream=subprocess.PIPE, as_process=True)
        self.popen: subprocess.Popen[bytes] = self._handle.proc

    def finish(self, input: bytes | None, ok: Sequence[int], timeout: float | None) -> bytes:
        try:
            output, stderr = self.popen.communicate(input, timeout)
        except subprocess.TimeoutExpired:
            self.kill()
            raise self.failure(f"no answer in {timeout:g} s".encode()) from None
        if self.popen.returncode not in ok:
            raise self.failure(stderr or output)
        return output

    def head(self, size: int, ok: Sequence[int]) -> bytes:
        """Read up to `size` bytes of output, and stop git if it has more."""
        assert self.popen.stdout
        output = self.popen.stdout.read(size)
        if len(output) == size:
            self.kill()
        else:
            self.finish(None, ok, None)
        return output

    def kill(self) -> None:
        if self.popen.returncode is None:
            with suppress(ProcessLookupError, subprocess.TimeoutExpired):
                os.killpg(self.popen.pid, signal.SIGTERM)  # unlike SIGKILL, lets git remove its lock files
                self.popen.wait(GRACE_SECONDS)
            with suppress(ProcessLookupError):  # Git may wait for a child, and a child may hold its pipes.
                os.killpg(self.popen.pid, signal.SIGKILL)

    def failure(self, stderr: bytes) -> RunError:
        message = stderr.decode(errors="replace").strip()[-2000:]
        full = _FULL.search(message)
        if not full and any(map(is_disk_full, self._places)):
            full = _UNWRITTEN.search(message)
        if full:
            return DiskFull(redact(f"git: {full[0]}"))
        return GitError(redact(f"git {self._name} failed: {message}"))


class Pipe:
    """A git process that stays up and answers one request after another, on a thread of its own."""

    def __init__(self, start: Callable[[], Process]) -> None:
        self._start = start
        self._process: Process | None = None
        self._thread = ThreadPoolExecutor(1, "git-pipe")

    async def call(self, function: Callable[..., T], *args: object) -> T:
        """Run a function on the only thread that may use `ask`."""
        return await asyncio.get_running_loop().run_in_executor(self._thread, function, *args)

    def ask(self, request: bytes, read: Callable[[IO[bytes]], T]) -> T:
        process = self._process = self._process or self._start()
        assert process.popen.stdin and process.popen.stdout
        try:
            process.popen.stdin.write(request)
            process.popen.stdin.flush()
            return read(process.popen.stdout)
        except (EOFError, BrokenPipeError):
            self._process = None
            raise process.failure(process.popen.communicate()[1]) from None

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)
        if self._process:
            self._process.popen.communicate()
            self._process = None


def next_line(stream: IO[bytes]) -> bytes:
    if line := stream.readline():
        return line
    raise EOFError
