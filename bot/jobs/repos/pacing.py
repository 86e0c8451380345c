"""Decides when a repository may start: a few at once, a first wave, and one cap on open pull requests."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import TypeVar

from bot.core.data.sweeps import SiteStatus, Sweep

T = TypeVar("T")
WAVE_SIZE = 3


async def for_each(items: Iterable[T], work: Callable[[T], Awaitable[object]], width: int) -> None:
    """Do the work for each item in order, `width` at a time. An error cancels the rest."""
    queue = iter(items)

    async def take_turns() -> None:
        for item in queue:
            await work(item)

    tasks = [asyncio.ensure_future(take_turns()) for _ in range(width)]
    try:
        await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


class FirstWave:
    """Judges the first repositories in which sites were attempted. One that cannot start does not count."""

    def __init__(self) -> None:
        self.passed = self.failed = 0

    @property
    def room(self) -> int:
        return max(WAVE_SIZE - self.passed - self.failed, 0)

    @property
    def went_badly(self) -> bool:
        return 2 * self.failed > WAVE_SIZE

    def add(self, sweep: Sweep) -> None:
        counts = Counter(row.status for row in sweep.ledger)
        if counts[SiteStatus.FAILED] > counts[SiteStatus.MIGRATED]:
            self.failed += 1
        elif counts[SiteStatus.MIGRATED]:
            self.passed += 1


@dataclass
class Reservation:
    granted: int
    used: int = 0


class PullQuota:
    """Shares out the pull requests that may still be opened, before any work is paid for."""

    def __init__(self, free: int) -> None:
        self._free, self._reserved = max(free, 0), 0
        self._changed = asyncio.Condition()

    @asynccontextmanager
    async def reserve(self, wanted: int) -> AsyncIterator[Reservation]:
        """Reserve up to `wanted`, waiting while others may give some back. Return the unused afterwards."""
        async with self._changed:
            await self._changed.wait_for(lambda: self._free >= wanted or not self._reserved)
            reservation = Reservation(min(wanted, self._free))
            self._free -= reservation.granted
            self._reserved += reservation.granted
        try:
            yield reservation
        finally:
            async with self._changed:
                self._reserved -= reservation.granted
                self._free += max(reservation.granted - reservation.used, 0)
                self._changed.notify_all()
