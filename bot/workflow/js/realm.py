"""The process that a script runs in, and the JSON that crosses to it.

QuickJS cannot be interrupted from outside, and its clock counts every thread of its process. In a process of
its own, a script neither holds up the event loop nor pays for our work, and Ctrl-C ends it at once.
"""

import asyncio
import json
import re
import signal
import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec

from bot.core.errors import RunError
from bot.core.secrets.redaction import clean_environment

MEMORY_BYTES = 512 << 20
MAX_DEPTH = 100
INTERPRETER = Path(__file__).with_name("interpreter.py")
ESCAPE = re.compile(rb"(\\\\)|\\ud[89a-f][0-9a-f]{2}")
"""JSON.stringify escapes a surrogate only when it is alone."""

ScriptEvent = list[Any]


class Realm:
    """A connection to the QuickJS process in which one script runs."""

    def __init__(self, process: asyncio.subprocess.Process) -> None:
        self._process = process

    async def exchange(self, message: bytes, *, reset_timer: bool) -> Iterator[ScriptEvent]:
        """Send a message, and return the events that the script produces until it is idle again."""
        stdin, stdout = self._process.stdin, self._process.stdout
        assert stdin and stdout
        stdin.write(b"%b%b\n" % (b"+" if reset_timer else b"=", message))
        try:
            lines = await stdout.readuntil(b"\n\n")
        except asyncio.IncompleteReadError:
            _, errors = await self._process.communicate()
            if self._process.returncode == -signal.SIGPROF:
                return iter([["limit", "time", ""]])
            reason = errors.decode(errors="replace").strip().rpartition("\n")[2]
            raise RunError(f"The script's process ended with {self._process.returncode}. {reason}") from None
        return (_decode_event(line) for line in lines.split(b"\n") if line)


@asynccontextmanager
async def open_realm(seconds: float, offset: int) -> AsyncIterator[Realm]:
    """Start a QuickJS process, and kill it on exit. `offset` is the line number before the prelude's."""
    pipe = asyncio.subprocess.PIPE
    command = [sys.executable, "-P", *map(str, (INTERPRETER, seconds, MEMORY_BYTES, offset))]
    process = await asyncio.create_subprocess_exec(
        *command,
        stdin=pipe,
        stdout=pipe,
        stderr=pipe,
        env=clean_environment(),  # A script that broke out of QuickJS would otherwise find our keys.
        limit=4 * MEMORY_BYTES,
        start_new_session=True,
    )
    try:
        yield Realm(process)
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()


_encoder = json.JSONEncoder(separators=(",", ":"), allow_nan=False, default=msgspec.to_builtins)


def encode_message(message: object) -> bytes:
    """Encode a message as ASCII JSON, which preserves NUL and lone surrogates."""
    return _encoder.encode(message).encode()


def _decode_event(line: bytes) -> ScriptEvent:
    if b"\\ud" in line:
        line = ESCAPE.sub(lambda found: found[1] or rb"\ufffd", line)
    with suppress(RecursionError):
        event: ScriptEvent = json.loads(line)
        if line.count(b"[") + line.count(b"{") <= MAX_DEPTH or not is_too_deep(event, MAX_DEPTH + 1):
            return event
    raise RunError(f"The script gave a result or options nested more than {MAX_DEPTH} deep.")


def is_too_deep(value: object, limit: int = MAX_DEPTH) -> bool:
    """Return whether lists and dictionaries in `value` nest more than `limit` levels deep."""
    level: list[Any] = [[value]]
    for _ in range(limit + 1):
        members = (each.values() if isinstance(each, dict) else each for each in level)
        level = [item for items in members for item in items if isinstance(item, (dict, list, tuple))]
    return bool(level)
