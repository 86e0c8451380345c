"""Limits on one agent's turns, tokens, tool calls and time."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace

import msgspec

from bot.core.data.conversation import Conversation, Reply
from bot.core.data.usage import BYTES_PER_TOKEN
from bot.core.errors import AgentFailed
from bot.core.settings.config import Config
from bot.models.stalls import ExcuseWait

REPLY_RESERVE = 256
"""A request is sent only if the token limit leaves this many tokens for the reply."""


@dataclass(frozen=True)
class Limits:
    """The most that one agent may use. None means that this limit is not set."""

    max_turns: int | None = None
    max_tokens: int | None = None
    max_tool_calls: int | None = None
    max_wall_time_ms: int | None = None

    def narrow(self, other: "Limits") -> "Limits":
        """Return the stricter of the two values for each limit."""
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Limits(*(min((n for n in pair if n is not None), default=None) for pair in pairs))

    def with_defaults(self, config: Config) -> "Limits":
        """Return a copy whose unset turn and time limits come from the settings."""
        defaults = {"max_turns": config.max_turns, "max_wall_time_ms": round(config.agent_seconds * 1000)}
        return replace(self, **{name: n for name, n in defaults.items() if getattr(self, name) is None})


def estimate_input_tokens(conversation: Conversation) -> int:
    """Estimate the input tokens of the conversation's next request, from its size in bytes."""
    return len(msgspec.json.encode(conversation)) // BYTES_PER_TOKEN


def find_exceeded_limit(limits: Limits, conversation: Conversation) -> str | None:
    """Return a message if another request would exceed the turn or token limit, or else None."""
    replies = [message for message in conversation.messages if isinstance(message, Reply)]
    if limits.max_turns is not None and len(replies) >= limits.max_turns:
        return f"the agent did not finish in {limits.max_turns} turns (max_turns)"
    if limits.max_tokens is None:
        return None
    used, needed = (
        sum(reply.usage.tokens for reply in replies),
        estimate_input_tokens(conversation) + REPLY_RESERVE,
    )
    if used + needed <= limits.max_tokens:
        return None
    request = f"another request after the {used:,} used" if replies else "the first request"
    return f"max_tokens ({limits.max_tokens:,}) cannot hold {request}: it needs about {needed:,} tokens"


class AgentClock:
    """Tracks an agent's working time against its time limit.

    Time spent waiting for a person, checks, a free core, a rate limit or a server's queue is not counted.
    """

    def __init__(self, limits: Limits, spent: float) -> None:
        self.allowed = float("inf") if limits.max_wall_time_ms is None else limits.max_wall_time_ms / 1000
        self.spent = spent

    def require_time_left(self, activity: str) -> float:
        """Return the seconds left, or raise AgentFailed if there are none."""
        if self.spent >= self.allowed:
            raise self._make_timeout_error(f"before {activity}")
        return self.allowed - self.spent

    @asynccontextmanager
    async def measure(self, activity: str) -> AsyncIterator[ExcuseWait]:
        """Count the block's duration as working time, and raise AgentFailed if the time runs out.

        Yields a function that takes how much of the block was spent waiting, which is then not counted.
        """
        started, left, waited = time.monotonic(), self.require_time_left(activity), 0.0

        def excuse_wait(seconds: float) -> None:
            nonlocal waited
            waited = seconds
            if not timeout.expired():
                timeout.reschedule(started + left + waited)

        try:
            async with asyncio.timeout(left) as timeout:
                yield excuse_wait
        except TimeoutError:
            raise self._make_timeout_error(f"during {activity}") from None
        finally:
            self.spent += max(0, time.monotonic() - started - waited)

    def _make_timeout_error(self, when: str) -> AgentFailed:
        return AgentFailed(
            f"the agent's {self.allowed:g} s ran out {when} (max_wall_time_ms, or the setting agent_seconds)"
        )
