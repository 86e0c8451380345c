"""The circuit breakers of one agent."""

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

REPLY_RESERVE = 256
"""The tokens that must be left for an answer, or a request is not worth sending."""


@dataclass(frozen=True)
class Limits:
    max_turns: int | None = None
    max_tokens: int | None = None
    max_tool_calls: int | None = None
    max_wall_time_ms: int | None = None

    def narrowed(self, other: "Limits") -> "Limits":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Limits(*(min((n for n in pair if n is not None), default=None) for pair in pairs))

    def or_defaults(self, config: Config) -> "Limits":
        defaults = {"max_turns": config.max_turns, "max_wall_time_ms": round(config.agent_seconds * 1000)}
        return replace(self, **{name: n for name, n in defaults.items() if getattr(self, name) is None})


def estimate_input_tokens(conversation: Conversation) -> int:
    """Roughly the input tokens of the conversation's next request."""
    return len(msgspec.json.encode(conversation)) // BYTES_PER_TOKEN


def find_exceeded_limit(limits: Limits, conversation: Conversation) -> str | None:
    """Why the next request must not be sent, if it must not."""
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
    """Counts the agent's own time only: not waiting for a person, checks, a free core or a rate limit."""

    def __init__(self, limits: Limits, spent: float) -> None:
        self.allowed = float("inf") if limits.max_wall_time_ms is None else limits.max_wall_time_ms / 1000
        self.spent = spent

    def left(self, doing: str) -> float:
        if self.spent >= self.allowed:
            raise self._out_of_time(f"before {doing}")
        return self.allowed - self.spent

    @asynccontextmanager
    async def running(self, doing: str) -> AsyncIterator[None]:
        started = time.monotonic()
        try:
            async with asyncio.timeout(self.left(doing)):
                yield
        except TimeoutError:
            raise self._out_of_time(f"during {doing}") from None
        finally:
            self.spent += time.monotonic() - started

    def _out_of_time(self, when: str) -> AgentFailed:
        return AgentFailed(
            f"the agent's {self.allowed:g} s ran out {when} (max_wall_time_ms, or the setting agent_seconds)"
        )
