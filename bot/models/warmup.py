"""Holds requests back until the first with the same beginning has put it in the provider's prompt cache."""

import asyncio
import hashlib
import math
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from bot.core.data.conversation import Conversation, Prompt
from bot.core.data.usage import BYTES_PER_TOKEN
from bot.core.serial import dump_json

MIN_CACHED_TOKENS = 512
"""No provider caches a shorter prefix."""
CACHE_SECONDS = 270
"""Providers keep a prefix for at least five minutes after its last use."""
MAX_WAIT_SECONDS = 20
"""Some models think for long before they send anything, and by then their prompt is cached."""


def list_shared_prefixes(model: str, conversation: Conversation) -> list[str]:
    """Return a hash of each beginning of the request that other agents send too, and that can be cached."""
    prefixes = [(dump_json(conversation.tools) + conversation.system).encode(errors="replace")]
    if isinstance(first := conversation.messages[0], Prompt) and first.shared_length:
        prefixes.append(prefixes[0] + first.text[: first.shared_length].encode(errors="replace"))
    long_enough = (each for each in prefixes if len(each) >= MIN_CACHED_TOKENS * BYTES_PER_TOKEN)
    return [hashlib.sha256(model.encode() + each).hexdigest()[:32] for each in long_enough]


class CacheWarmup:
    """A provider's cache entry can be read only once the reply to the request that wrote it has begun."""

    def __init__(self) -> None:
        self._used_at: dict[str, float] = {}
        self._being_written: dict[str, asyncio.Event] = {}

    @asynccontextmanager
    async def take_turn(self, prefixes: list[str]) -> AsyncIterator[Callable[[], None]]:
        """Wait for the requests that are writing these prefixes. Yields what to call as the reply begins.

        If such a request fails, one of those that waited for it writes the prefix instead.
        """
        with suppress(TimeoutError):
            async with asyncio.timeout(MAX_WAIT_SECONDS):
                while awaited := [self._being_written[key] for key in prefixes if key in self._being_written]:
                    await awaited[0].wait()
        expired = time.monotonic() - CACHE_SECONDS
        cold = (key for key in prefixes if self._used_at.get(key, -math.inf) < expired)
        ours = {key: asyncio.Event() for key in cold if key not in self._being_written}
        self._being_written |= ours

        def release() -> None:
            while ours:
                self._being_written.pop(ours.popitem()[0]).set()

        def record_begun() -> None:
            self._used_at |= dict.fromkeys(prefixes, time.monotonic())
            release()

        try:
            yield record_begun
        finally:
            release()
