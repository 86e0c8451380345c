"""How long to wait before a write, and before trying a request again."""

import asyncio
from collections import deque
from collections.abc import Mapping

# GitHub's limits on creating content, as (writes, seconds).
CONTENT_LIMITS = ((80, 60), (500, 3600))


class WriteLimiter:
    """Keeps writes `gap` seconds apart and within the content limits.

    A gap under one second is meant for servers without such limits, so it shortens their time windows too.
    """

    def __init__(self, gap: float) -> None:
        self.lock = asyncio.Lock()
        """Held during a write, by any of the connections that share these limits."""
        scale = min(gap, 1)
        self._limits = [(1, gap), *((writes, seconds * scale) for writes, seconds in CONTENT_LIMITS)]
        self._times: deque[float] = deque(maxlen=max(writes for writes, _ in self._limits))

    def seconds_to_wait(self, now: float) -> float:
        """Return the seconds to wait before the next write."""
        ends = (self._times[-writes] + span for writes, span in self._limits if len(self._times) >= writes)
        return max([now, *ends]) - now

    def record_write(self, now: float) -> None:
        """Record that a write was made."""
        self._times.append(now)


def read_rate_limit_wait(
    status: int, headers: Mapping[str, str], message: str, now: float, backoff: float
) -> float | None:
    """Return the seconds to wait after a rate-limited response, or None for any other response.

    The headers are read in the order that GitHub documents.
    """
    if status not in (403, 429):
        return None
    if (after := headers.get("retry-after", "")).isdecimal():
        return float(after)
    reset = headers.get("x-ratelimit-reset", "")
    if headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        return max(int(reset) - now, 0) + backoff
    return 60 * backoff if status == 429 or "rate limit" in message.lower() else None
