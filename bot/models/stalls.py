"""Tells a request that has stalled from one that is waiting its turn."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

REORDER_SECONDS = 2
"""Requests that are sent this close together may reach a server's queue in either order."""
FLEX_WAIT_SECONDS = 900
"""How long a flex request may wait for its reply to begin. It is the timeout that OpenAI recommends."""

ExcuseWait = Callable[[float], None]
"""Takes the seconds, in all, that a request has spent in a queue, which are not its agent's own time."""


@dataclass(eq=False)
class RequestProgress:
    """What has been heard of one request in flight."""

    excuse_wait: ExcuseWait
    flex: bool
    sent_at: float = field(default_factory=time.monotonic)
    heard_at: float = field(default_factory=time.monotonic)
    begun: bool = False
    """Whether the model has started to write."""

    def record_bytes(self) -> None:
        """Note that the server sent something, if only a keep-alive."""
        self.heard_at = time.monotonic()

    def record_output(self) -> None:
        """Note that the model wrote something."""
        self.record_bytes()
        if self.flex and not self.begun:
            self.excuse_wait(min(self.heard_at - self.sent_at, FLEX_WAIT_SECONDS))
        self.begun = True

    def may_wait_for(self, other: "RequestProgress") -> bool:
        """Whether this request may be behind the other in the queue of a server with few slots."""
        return other.begun and not self.begun and other.sent_at < self.sent_at + REORDER_SECONDS


class StallDetector:
    """Watches the requests in flight to one endpoint."""

    def __init__(self) -> None:
        self._in_flight: set[RequestProgress] = set()

    @asynccontextmanager
    async def watch(self, progress: RequestProgress, stall_seconds: float) -> AsyncIterator[None]:
        """Raise TimeoutError once neither this request nor one ahead of it is heard for `stall_seconds`."""
        if progress.flex:
            progress.excuse_wait(FLEX_WAIT_SECONDS)
        async with asyncio.timeout(None) as timeout:
            watcher = asyncio.create_task(self._expire_on_stall(progress, stall_seconds, timeout))
            self._in_flight.add(progress)
            try:
                yield
            finally:
                self._in_flight.remove(progress)
                watcher.cancel()
        for waiting in self._in_flight:
            if waiting.may_wait_for(progress) and not waiting.flex:
                waiting.record_bytes()
                waiting.excuse_wait(waiting.heard_at - waiting.sent_at)

    async def _expire_on_stall(
        self, progress: RequestProgress, seconds: float, timeout: asyncio.Timeout
    ) -> None:
        while seconds:
            heard = [each.heard_at for each in self._in_flight if progress.may_wait_for(each)]
            deadline = max([progress.heard_at, *heard]) + seconds
            if progress.flex and not progress.begun:
                deadline = max(deadline, progress.sent_at + FLEX_WAIT_SECONDS)
            if (left := deadline - time.monotonic()) <= 0:
                return timeout.reschedule(0)
            await asyncio.sleep(min(left, seconds))
        return None
