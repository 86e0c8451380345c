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
from bot.core.secrets.redaction import clean_environment, redact
from bot.git.errors import GitError
from bot.git.files.disk import is_disk_full

T = TypeVar("T")
GRACE_SECONDS = 2
# What the server says of its own disk starts with "remote:".
_DISK_FULL = re.compile(r"(?m)^(fatal|error):.*(No space left on device|quota exceeded|Out of diskspace)$")
# Git gives no reason when it cannot write a checkout's file, an index or a ref.
_WRITE_FAILED = re.compile(r"(?mi)^(fatal|error):.*(unable to|couldn't|could not|failed to) (write|close).*")

# How the user's git finds its configuration, its signing key and its remotes.
_PASSED = (
    *("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CEILING_DIRECTORIES", "GIT_LFS_SKIP_SMUDGE"),
    *("GIT_SSH", "SSH_AUTH_SOCK"),
)

_SETTINGS = {
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "",  # Before 2.36, git takes "false" for the name of a program to run.
    "core.fsync": "loose-object,reference",  # The journal refers to these, so they must survive a power cut.
    "core.quotePath": "false",
    "core.safecrlf": "false",
    # These would write files of their own beside the user's index, or hide part of ours.
    "core.splitIndex": "false",
    "core.untrackedCache": "false",
    "core.sparseCheckout": "false",
    "index.sparse": "false",
    "color.ui": "false",
    "diff.suppressBlankEmpty": "false",
    "gc.auto": "0",
    "maintenance.auto": "false",
    "submodule.recurse": "false",
    # Git LFS downloads nothing. A file has its content if the user's clone has that, and is a pointer if not.
    "lfs.url": f"file://{os.devnull}",
    "lfs.skipDownloadErrors": "true",
    "log.showSignature": "false",
    "i18n.commitEncoding": "UTF-8",
    "i18n.logOutputEncoding": "UTF-8",
}
OPTIONS = ("--no-pager", *(word for key, value in _SETTINGS.items() for word in ("-c", f"{key}={value}")))


def git_environment() -> dict[str, str]:
    """Build git's environment, without secrets or the variables, such as GIT_DIR, that a hook inherits."""
    return clean_environment(name for name in os.environ if name.startswith(_PASSED)) | {
        "LC_ALL": "C",
        "GIT_LITERAL_PATHSPECS": "1",
        "GIT_NO_REPLACE_OBJECTS": "1",
        "GIT_OPTIONAL_LOCKS": "0",  # or `git status` rewrites the user's index
        "GIT_TERMINAL_PROMPT": "0",
    }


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

    def finish(
        self, input: bytes | None, ok: Sequence[int], timeout: float | None, with_stderr: bool = False
    ) -> bytes:
        """Send the input, wait for git, and return its output. Raise unless its exit code is in `ok`."""
        try:
            output, stderr = self.popen.communicate(input, timeout)
        except subprocess.TimeoutExpired:
            self.kill()
            raise self.failure(f"no answer in {timeout:g} s".encode()) from None
        if self.popen.returncode not in ok:
            raise self.failure(stderr or output)
        return output + stderr if with_stderr else output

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
        """Stop git and its child processes."""
        if self.popen.returncode is None:
            # macOS raises PermissionError for a group whose processes have all ended but are not reaped.
            with suppress(ProcessLookupError, PermissionError, subprocess.TimeoutExpired):
                os.killpg(self.popen.pid, signal.SIGTERM)  # unlike SIGKILL, lets git remove its lock files
                self.popen.wait(GRACE_SECONDS)
            # Git may wait for a child, and a child may hold its pipes.
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.popen.pid, signal.SIGKILL)

    def failure(self, stderr: bytes) -> RunError:
        """Build the error to raise for git's error output, with secrets redacted."""
        message = stderr.decode(errors="replace").strip()[-2000:]
        full = _DISK_FULL.search(message)
        if not full and any(map(is_disk_full, self._places)):
            full = _WRITE_FAILED.search(message)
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
        """Send a request, starting git if needed, and parse its answer with `read`."""
        process = self._process = self._process or self._start()
        assert process.popen.stdin and process.popen.stdout
        try:
            process.popen.stdin.write(request)
            process.popen.stdin.flush()
            return read(process.popen.stdout)
        except (EOFError, BrokenPipeError):
            self._process = None
            raise process.failure(process.popen.communicate()[1]) from None
        except Exception:  # The rest of the answer would be taken for the next one.
            self._process = None
            process.kill()
            process.popen.communicate()
            raise

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)
        if self._process:
            self._process.popen.communicate()
            self._process = None


def next_line(stream: IO[bytes]) -> bytes:
    """Read one line, or raise EOFError if the stream has ended."""
    if line := stream.readline():
        return line
    raise EOFError
