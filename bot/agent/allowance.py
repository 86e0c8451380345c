"""Holds back reads that would take an agent far past the forecast, until it shows that it is not stuck.

Until its first repeat, an agent that cycles through files looks like a thorough one, and by then it has cost
many forecasts. The two differ in whether they react when a read is held back.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import dropwhile

from bot.agent.tools.names import READERS, RESUME_READING, normalize_tool_name
from bot.agent.tools.tool import ToolContext, ToolDefinition
from bot.agent.transcript import Turn, is_submission
from bot.core.data.conversation import ResultKind, ToolCall, ToolResult
from bot.core.data.usage import BYTES_PER_TOKEN


class ResumeReading(ToolDefinition):
    """Call this only after a read was held back."""

    name = RESUME_READING

    async def run(self, context: ToolContext) -> str:
        return "Go on. Repeat any call that was held back."


@dataclass(frozen=True)
class Allowance:
    """The input tokens that an agent may use unasked: a multiple of its first request, and some more."""

    first_requests: int
    extra_tokens: int

    def must_hold_back(self, turns: Sequence[Turn], call: ToolCall, result: ToolResult) -> bool:
        """Say whether a read's result is too large for what is left.

        There must be room to send it twice, since the request after it may be the one that asks the question.
        """
        if not _is_read(call) or has_reacted(turns):
            return False
        size = _estimate_next_request(turns) + len(result.text) // BYTES_PER_TOKEN
        return 2 * size > self._count_left(turns)

    def find_overrun(self, turns: Sequence[Turn]) -> str | None:
        """Say that the agent ignored the question and has nothing left, if so. Otherwise return None."""
        calling = [turn for turn in turns if turn.reply.calls][-2:]
        if len(calling) < 2 or not all(map(_was_held_back, calling)) or has_reacted(turns):
            return None
        if all(map(_is_read, calling[-1].calls)) and _estimate_next_request(turns) > self._count_left(turns):
            return f"it kept reading, and did not call {RESUME_READING} when told to"
        return None

    def _count_left(self, turns: Sequence[Turn]) -> int:
        sent = [turn.reply.usage.input_tokens for turn in turns]
        return self.first_requests * sent[0] + self.extra_tokens - sum(sent)


USUAL_ALLOWANCE = Allowance(5, 16_000)
"""Just under five times the least that a forecast expects an agent and its reviewer or verifier to use."""
ZERO_ALLOWANCE = Allowance(0, 0)
"""Holds back even the first read."""


def has_just_reacted(turns: Sequence[Turn]) -> bool:
    """Say whether the last reply lifted the allowance.

    Such a reply is never taken as the result, since the agent has not seen all that it asked for.
    """
    return has_reacted(turns) and not has_reacted(turns[:-1])


def has_reacted(turns: Sequence[Turn]) -> bool:
    """Say whether, after a read was held back, the agent asked to go on, wrote prose or tried to finish."""
    later = list(dropwhile(lambda turn: not _was_held_back(turn), turns))[1:]
    return any(
        not turn.calls or any(call.name == RESUME_READING or is_submission(call) for call in turn.calls)
        for turn in later
        if not turn.cut
    )


def _is_read(call: ToolCall) -> bool:
    return normalize_tool_name(call.name) in READERS


def _was_held_back(turn: Turn) -> bool:
    return any(result.kind is ResultKind.HELD_BACK for result in turn.results)


def _estimate_next_request(turns: Sequence[Turn]) -> int:
    reply, results = turns[-1].reply, turns[-1].results
    added = [reply.text, *(call.arguments for call in reply.calls), *(result.text for result in results)]
    return reply.usage.input_tokens + sum(map(len, added)) // BYTES_PER_TOKEN
