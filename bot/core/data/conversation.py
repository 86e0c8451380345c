"""What an agent and its model say to each other, in no provider's format."""

import re
from enum import StrEnum
from typing import Any

from msgspec import Struct, structs

from bot.core.data.usage import Usage


class Effort(StrEnum):
    """How much reasoning a model is asked to do, from least to most."""

    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"
    XHIGH = "xhigh"
    MAX = "max"

    @classmethod
    def parse(cls, text: str) -> "Effort":
        """Parse an effort, accepting spellings such as `med` and `X-High`. Raise ValueError otherwise."""
        word = re.sub(r"[\s_-]", "", text.lower())
        try:
            return cls({"med": "medium", "extrahigh": "xhigh", "maximum": "max"}.get(word, word))
        except ValueError:
            raise ValueError(f"must be one of {', '.join(cls)}, not {text!r}.") from None


class StopReason(StrEnum):
    """Why a model stopped writing its reply."""

    COMPLETE = "complete"
    TOKEN_LIMIT = "token_limit"
    REFUSAL = "refusal"


class ToolSpec(Struct, frozen=True):
    name: str
    description: str
    parameters: dict[str, Any]


class ToolCall(Struct, frozen=True):
    id: str
    name: str
    arguments: str
    """JSON as the model wrote it, which may be malformed."""


class Prompt(Struct, frozen=True, tag="prompt"):
    text: str
    shared_length: int = 0
    """How many characters at the start other agents get too, so that a provider can cache them."""


class Reply(Struct, frozen=True, tag="reply"):
    text: str
    calls: tuple[ToolCall, ...] = ()
    ending: StopReason = StopReason.COMPLETE
    usage: Usage = Usage()
    opaque: tuple[dict[str, Any], ...] = ()
    """The provider's own parts, such as signed thinking, which go back to it untouched."""


class ResultKind(StrEnum):
    """What the text of a tool result is."""

    OUTPUT = "output"
    """The tool's own output or error."""
    INVALID = "invalid"
    """Why a submitted result does not fit its schema."""
    NOT_ACCEPTED = "not_accepted"
    """Why a valid result was sent back, such as a gate's failure."""
    DROPPED = "dropped"
    """A placeholder for output that was removed to fit the context window."""
    ALREADY_SHOWN = "already_shown"
    """A placeholder for output that an earlier result holds."""
    HELD_BACK = "held_back"
    """A question in place of a read's output: whether the agent needs to read more."""


class ToolResult(Struct, frozen=True, tag="result"):
    """The answer to the tool call whose id is `call`."""

    call: str
    text: str
    failed: bool = False
    kind: ResultKind = ResultKind.OUTPUT


Message = Prompt | Reply | ToolResult


class Conversation(Struct):
    """One agent's transcript. The loop appends to it, and each request sends all of it."""

    system: str = ""
    tools: list[ToolSpec] = []
    messages: list[Message] = []
    seconds: float = 0.0
    """The agent's own time so far, so that a pause does not renew its limit."""


def drop_reasoning(conversation: Conversation) -> bool:
    """Remove signed reasoning from the conversation. Returns whether there was any.

    A signature covers the earlier messages, which change when tool output is dropped to make room.
    It is also tied to an account, which a resume may change.
    """
    held = [
        (at, each) for at, each in enumerate(conversation.messages) if isinstance(each, Reply) and each.opaque
    ]
    for at, reply in held:
        conversation.messages[at] = structs.replace(reply, opaque=())
    return bool(held)
