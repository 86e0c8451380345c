"""Reads an agent's state from its conversation, which is therefore all that a resume needs."""

from dataclasses import dataclass, field

from bot.agent.tools.names import OUTPUT, normalize_tool_name
from bot.core.data.conversation import (
    Conversation,
    Prompt,
    Reply,
    ResultKind,
    StopReason,
    ToolCall,
    ToolResult,
)

REJECTION_LABELS = {ResultKind.INVALID: "Invalid result: ", ResultKind.NOT_ACCEPTED: "Not accepted: "}
"""What the model reads before the error in a submission."""
DROPPED = "[Dropped to fit the context window. If you need it, ask again for a smaller part.]"
MIN_DROPPED_CHARACTERS = 300


@dataclass
class Turn:
    """One model reply and the results of its tool calls."""

    reply: Reply
    results: list[ToolResult] = field(default_factory=list)
    prompted: bool = False
    """Whether a prompt follows the reply, in which case the reply is not the final answer."""

    @property
    def calls(self) -> list[ToolCall]:
        """The tool calls in execution order. A submission comes last, since it depends on the edits."""
        return sorted(self.reply.calls, key=is_submission)

    @property
    def answered(self) -> list[tuple[ToolCall, ToolResult]]:
        """Each executed call with its result, paired by position because local servers repeat ids."""
        return list(zip(self.calls, self.results, strict=False))

    @property
    def accepted(self) -> ToolCall | None:
        """The call that submitted an accepted result, if there is one."""
        return next((call for call, done in self.answered if is_submission(call) and not done.failed), None)

    @property
    def cut(self) -> bool:
        """Whether the reply was cut off at the model's output limit."""
        return self.reply.ending is StopReason.TOKEN_LIMIT


def is_submission(call: ToolCall) -> bool:
    """Return whether the call submits the agent's result through structured_output."""
    return normalize_tool_name(call.name) == OUTPUT


def split_into_turns(conversation: Conversation) -> list[Turn]:
    """Group a conversation's messages into replies with their tool results."""
    turns: list[Turn] = []
    for message in conversation.messages:
        if isinstance(message, Reply):
            turns.append(Turn(message))
        elif isinstance(message, Prompt) and turns:
            turns[-1].prompted = True
        elif isinstance(message, ToolResult):
            turns[-1].results.append(message)
    return turns


def list_submission_errors(turns: list[Turn], kind: ResultKind) -> list[str]:
    """Return the errors of the failed submissions of one kind: INVALID or NOT_ACCEPTED."""
    results = (result for turn in turns for result in turn.results if result.kind is kind)
    return [result.text.removeprefix(REJECTION_LABELS[kind]) for result in results]


def drop_tool_output(conversation: Conversation) -> bool:
    """Replace long tool results with a placeholder, and return whether there were any.

    The last turn's results are dropped only if earlier turns have none to drop.
    """
    messages = conversation.messages
    last_reply = max((at for at, message in enumerate(messages) if isinstance(message, Reply)), default=0)
    large = {
        at: message
        for at, message in enumerate(messages)
        if isinstance(message, ToolResult)
        and not message.failed
        and len(message.text) > MIN_DROPPED_CHARACTERS
    }
    for at in [at for at in large if at < last_reply] or large:
        messages[at] = ToolResult(large[at].call, DROPPED, kind=ResultKind.DROPPED)
    return bool(large)
