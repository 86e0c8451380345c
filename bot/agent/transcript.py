"""Reads an agent's state from its conversation, which is therefore all that a resume needs."""

from dataclasses import dataclass, field

from bot.agent.tools.names import OUTPUT, normalize_tool_name
from bot.core.data.conversation import Conversation, Prompt, Reply, StopReason, ToolCall, ToolResult

INVALID = "Invalid result: "
NOT_ACCEPTED = "Not accepted: "
DROPPED = "[Dropped to fit the context window. If you need it, ask again for a smaller part.]"
WORTH_DROPPING = 300


@dataclass
class Turn:
    """A reply and what has come of it."""

    reply: Reply
    results: list[ToolResult] = field(default_factory=list)
    prompted: bool = False
    """A prompt follows it, so it is not the agent's last word."""

    @property
    def calls(self) -> list[ToolCall]:
        """In order, but with the result last, since that is judged on the finished edits."""
        return sorted(self.reply.calls, key=is_submission)

    @property
    def answered(self) -> list[tuple[ToolCall, ToolResult]]:
        """Paired by position, because local servers repeat ids."""
        return list(zip(self.calls, self.results, strict=False))

    @property
    def accepted(self) -> ToolCall | None:
        return next((call for call, done in self.answered if is_submission(call) and not done.failed), None)

    @property
    def cut(self) -> bool:
        return self.reply.ending is StopReason.TOKEN_LIMIT


def is_submission(call: ToolCall) -> bool:
    return normalize_tool_name(call.name) == OUTPUT


def split_into_turns(conversation: Conversation) -> list[Turn]:
    turns: list[Turn] = []
    for message in conversation.messages:
        if isinstance(message, Reply):
            turns.append(Turn(message))
        elif isinstance(message, Prompt) and turns:
            turns[-1].prompted = True
        elif isinstance(message, ToolResult):
            turns[-1].results.append(message)
    return turns


def list_submission_errors(turns: list[Turn], kind: str) -> list[str]:
    """The errors of the results that were INVALID, or NOT_ACCEPTED."""
    texts = (done.text for turn in turns for call, done in turn.answered if is_submission(call))
    return [text.removeprefix(kind) for text in texts if text.startswith(kind)]


def drop_tool_output(conversation: Conversation) -> bool:
    """Makes room by dropping earlier turns' tool output, or failing that the last turn's."""
    messages = conversation.messages
    last_reply = max((at for at, message in enumerate(messages) if isinstance(message, Reply)), default=0)
    large = {
        at: message
        for at, message in enumerate(messages)
        if isinstance(message, ToolResult) and not message.failed and len(message.text) > WORTH_DROPPING
    }
    for at in [at for at in large if at < last_reply] or large:
        messages[at] = ToolResult(large[at].call, DROPPED)
    return bool(large)
