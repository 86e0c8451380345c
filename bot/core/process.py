"""Runs a program with bounded time and output, and leaves none of its processes behind."""

import asyncio
import os
import re
import signal
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from bot.core.secrets.redaction import redact

OUTPUT_BYTES = 30_000
_PIPE_BYTES = 1 << 20
_ESCAPES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x00")

# A shell wrapper that kills the process group when its standard input closes, as it does if wf-bot dies.
_WATCHDOG_SCRIPT = """
exec 3<&0 </dev/null
(read -r _ <&3; kill -9 0) &
"$@" 3<&-
code=$?
{ kill $!; wait; } 2>/dev/null
exit $code
"""


@dataclass(frozen=True, slots=True)
class ProcessResult:
    """The exit code, output and duration of a program that has ended."""

    code: int | None
    """None when it timed out."""
    output: str
    """Standard output and error together, redacted."""
    seconds: float
    cut: bool = False
    """Whether the middle of the output is left out."""


async def run(
    argv: Sequence[str], *, cwd: Path, env: Mapping[str, str], timeout: float, limit: int = OUTPUT_BYTES
) -> ProcessResult:
    """Run a program until it exits or times out, then kill its process group.

    At most `limit` bytes of output are kept.
    """
    loop = asyncio.get_running_loop()
    started = time.monotonic()
    with ExitStack() as stack:
        # asyncio's own pipes would make wait() last until every forked child has closed them.
        reader, writer = os.pipe()
        watched, lifeline = os.pipe()
        for descriptor in (reader, writer, watched, lifeline):
            stack.callback(os.close, descriptor)
        output = _OutputBuffer(reader, limit)
        loop.add_reader(reader, output.read)
        stack.callback(loop.remove_reader, reader)
        process = await asyncio.create_subprocess_exec(
            *("/bin/sh", "-c", _WATCHDOG_SCRIPT, "sh", *argv),
            cwd=cwd,
            env=env,
            stdin=watched,
            stdout=writer,
            stderr=writer,
            start_new_session=True,
        )
        try:
            code: int | None = await asyncio.wait_for(process.wait(), timeout)
        except TimeoutError:
            code = None
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            await process.wait()
        output.read()
    return ProcessResult(code, output.text(), time.monotonic() - started, output.dropped > 0)


class _OutputBuffer:
    """Reads a pipe, and keeps only the start and the end of the output."""

    def __init__(self, pipe: int, limit: int) -> None:
        os.set_blocking(pipe, False)
        self._pipe = pipe
        self._head_limit = limit // 4
        self._tail_limit = limit - self._head_limit
        self._head = bytearray()
        self._tail = bytearray()
        self.dropped = 0

    def read(self) -> None:
        with suppress(BlockingIOError):
            data = os.read(self._pipe, _PIPE_BYTES)
            room = self._head_limit - len(self._head)
            self._head += data[:room]
            self._tail += data[room:]
            excess = max(len(self._tail) - self._tail_limit, 0)
            del self._tail[:excess]
            self.dropped += excess

    def text(self) -> str:
        if self.dropped:
            # A secret cut in two would not be redacted, so the words at the cut go too.
            head = self._head[
                : max(self._head.rfind(b"\n"), self._head.rfind(b" "), len(self._head) - 256, 0)
            ]
            tail = re.sub(rb"\A\S{0,256}", b"", self._tail)
            data = b"%b\n[%d bytes of output left out]\n%b" % (bytes(head), self.dropped, tail)
        else:
            data = bytes(self._head + self._tail)
        return redact(_ESCAPES.sub("", data.decode(errors="replace")))
