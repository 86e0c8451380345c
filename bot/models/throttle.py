"""Limits how fast requests are sent to one endpoint."""

import asyncio
import math
import random
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from bot.core.errors import Stopped

MAX_PAUSE_FACTOR = 60
"""The longest pause, as a multiple of the first."""
LIMIT_STEP = 0.25
"""How many more requests may be in flight after each reply."""


class Throttle:
    """Adapts the number of requests in flight to the rate limit.

    A rate limit pauses every request and halves the number allowed. Each reply raises it a little.
    """

    def __init__(self, first_pause: float) -> None:
        self.last_answered = -math.inf
        """When the newest request that got its reply was sent."""
        self.slowdowns = 0
        """How many rate limits were met since the last reply."""
        self._first_pause = first_pause
        self._limit = math.inf
        self._in_flight = 0
        self._slowed_at = -math.inf
        self._paused_until = -math.inf
        self._stop_reason: str | None = None
        self._stopped = asyncio.Event()
        self._slot_freed = asyncio.Event()

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[None]:
        """Wait until a request may be sent, and count it as in flight inside the block."""
        while True:
            if self._stop_reason:
                raise Stopped(self._stop_reason)
            if (pause := self._paused_until - time.monotonic()) > 0:
                await self._sleep(pause)
            elif self._in_flight + 1 > self._limit:
                self._slot_freed.clear()
                await self._slot_freed.wait()
            else:
                break
        self._in_flight += 1
        try:
            yield
        finally:
            self._in_flight -= 1
            self._slot_freed.set()

    def record_reply(self, sent_at: float) -> None:
        self.last_answered = max(self.last_answered, sent_at)
        self.slowdowns = 0
        self._limit += LIMIT_STEP

    def slow_down(self, sent_at: float, retry_after: float) -> None:
        """React to a rate limit: pause every request, and halve the number allowed in flight."""
        now = time.monotonic()
        pause = 0.0
        # Requests that were in flight together meet the same limit, which counts once.
        if sent_at >= self._slowed_at:
            self._slowed_at = now
            self._limit = max(1, min(self._limit, self._in_flight + 1) / 2)
            self.slowdowns += 1
            pause = self._choose_pause(self.slowdowns)
        self._paused_until = max(self._paused_until, now + pause, now + retry_after)

    async def back_off(self, failures: int, retry_after: float) -> None:
        """Wait before retrying one request, without pausing the others."""
        await self._sleep(max(self._choose_pause(failures), retry_after))

    def stop(self, reason: str) -> Stopped:
        """Make every waiting and later request raise Stopped, with the first reason given."""
        self._stop_reason = self._stop_reason or reason
        self._stopped.set()
        self._slot_freed.set()
        return Stopped(self._stop_reason)

    def _choose_pause(self, failures: int) -> float:
        return self._first_pause * min(2.0 ** (failures - 1), MAX_PAUSE_FACTOR) * random.uniform(0.75, 1)

    async def _sleep(self, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._stopped.wait()
