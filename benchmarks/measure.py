"""What a command costs, with every process that it starts."""

import os
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

SAMPLE_SECONDS = 0.05
ExitCodes = int | tuple[int, ...]


class Undone(Exception):
    """A contender did not do a case's work, so its figures mean nothing."""


def require(what: str, found: object, expected: object) -> None:
    if found != expected:
        raise Undone(f"{what}: expected {expected!r:.300}, found {found!r:.300}")


@dataclass(frozen=True)
class Ran:
    output: str
    seconds: float
    cpu: float
    """User and system seconds, of the command and the processes that it waited for."""
    memory: int
    """The highest sum of resident bytes over the process tree."""
    pause: float = 0
    """The longest that its event loop went without polling, if that was watched."""


def measure(command: Sequence[object], folder: Path, env: Mapping[str, str], code: ExitCodes = 0) -> Ran:
    argv = [str(word) for word in command]
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        started = time.perf_counter()
        process = subprocess.Popen(
            argv, cwd=folder, env=env, stdin=subprocess.DEVNULL, stdout=out, stderr=err
        )
        with _Sampler(process.pid) as sampler:
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        out.seek(0)
        err.seek(0)
        if process.returncode not in (code if isinstance(code, tuple) else (code,)):
            raise Undone(f"{' '.join(argv)[:200]} ended with {process.returncode}: {err.read()[-2000:]}")
        return Ran(out.read(), seconds, usage.ru_utime + usage.ru_stime, sampler.peak)


class _Sampler(threading.Thread):
    """The kernel's own peak is that of one process, and starts at the size of the one that launched it."""

    def __init__(self, pid: int) -> None:
        super().__init__()
        self.peak = 0
        self._root = psutil.Process(pid)
        self._ended = threading.Event()

    def __enter__(self) -> "_Sampler":
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        self.join()

    def run(self) -> None:
        with suppress(psutil.NoSuchProcess):
            while not self._ended.wait(SAMPLE_SECONDS):
                self.peak = max(self.peak, _resident(self._root))


def _resident(root: psutil.Process) -> int:
    sizes = set()  # A child between fork and exec shows its parent's very pages, which count once.
    for process in root, *root.children(recursive=True):
        with suppress(psutil.Error):
            sizes.add(process.memory_info())
    return sum(size.rss for size in sizes)


def disk_used(*folders: Path) -> int:
    sizes = subprocess.run(["du", "-skc", *folders], capture_output=True, text=True, check=True).stdout
    return int(sizes.splitlines()[-1].split()[0]) << 10
