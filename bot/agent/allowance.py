"""Holds back reads that would take an agent far past the forecast, until it says that it needs them.

Until its first repeat, an agent that cycles through files looks like a thorough one, and by then it has cost
many forecasts. The two differ in whether they answer a question.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from bot.agent.tools.names import READERS, normalize_tool_name
from bot.agent.transcript import Turn
from bot.core.data.conversation import ResultKind, ToolCall, ToolResult
from bot.core.data.usage import BYTES_PER_TOKEN

ASKS_FOR_MORE = "CONTINUE READING"


@dataclass(frozen=True)
class Allowance:
    """The input tokens that an agent may use unasked: a multiple of its first request, and some more."""

    first_requests: int
    extra_tokens: int

    def must_hold_back(self, turns: Sequence[Turn], call: ToolCall, result: ToolResult) -> bool:
        """Say whether a read's result is too large for what is left.

        There must be room to send it twice, since the request after it may be the one that asks the question.
        """
        if not _is_read(call) or has_asked_for_more(turns):
            return False
        size = _estimate_next_request(turns) + len(result.text) // BYTES_PER_TOKEN
        return 2 * size > self._count_left(turns)

    def find_overrun(self, turns: Sequence[Turn]) -> str | None:
        """Say that the agent ignored the question and has nothing left, if so. Otherwise return None."""
        calling = [turn for turn in turns if turn.reply.calls][-2:]
        if len(calling) < 2 or not all(map(_was_held_back, calling)) or has_asked_for_more(turns):
            return None
        if all(map(_is_read, calling[-1].calls)) and _estimate_next_request(turns) > self._count_left(turns):
            return "it kept reading, and did not answer when asked whether it needs more"
        return None

    def _count_left(self, turns: Sequence[Turn]) -> int:
        sent = [turn.reply.usage.input_tokens for turn in turns]
        return self.first_requests * sent[0] + self.extra_tokens - sum(sent)


USUAL_ALLOWANCE = Allowance(5, 16_000)
"""Just under five times the least that a forecast expects an agent and its reviewer or verifier to use."""
NO_ALLOWANCE = Allowance(0, 0)


def has_asked_for_more(turns: Sequence[Turn]) -> bool:
    """Say whether the agent answered a read that was held back with the words that lift its allowance."""
    return any(
        _was_held_back(turn) and ASKS_FOR_MORE in answer.reply.text.upper()
        for turn, answer in pairwise(turns)
    )


def _is_read(call: ToolCall) -> bool:
    return normalize_tool_name(call.name) in READERS


def _was_held_back(turn: Turn) -> bool:
    return any(result.kind is ResultKind.HELD_BACK for result in turn.results)


def _estimate_next_request(turns: Sequence[Turn]) -> int:
    reply, results = turns[-1].reply, turns[-1].results
    added = [reply.text, *(call.arguments for call in reply.calls), *(result.text for result in results)]
    return reply.usage.input_tokens + sum(map(len, added)) // BYTES_PER_TOKEN
