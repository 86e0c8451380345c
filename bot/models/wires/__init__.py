"""The wire formats. Each turns a conversation into a request body, and a stream of events into a reply."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from bot.core.data.conversation import Conversation, Effort, Reply
from bot.models.endpoints import Endpoint
from bot.models.names import ANTHROPIC, ModelName
from bot.models.wires import chat, messages, responses


class StreamReader(Protocol):
    """Assembles one reply from the events of its stream."""

    def add_event(self, event: dict[str, Any]) -> None:
        """Take in the next event of the stream."""

    def build_reply(self) -> Reply | None:
        """Return the reply, or None if the stream ended before saying how the reply finished."""


@dataclass(frozen=True)
class WireFormat:
    """An API's request path, request body and stream format."""

    path: str
    build_request: Callable[[str, Conversation, Effort | None], Mapping[str, object]]
    new_reader: Callable[[], StreamReader]


def choose_wire_format(name: ModelName, endpoint: Endpoint) -> WireFormat:
    """Choose Messages for Anthropic, Responses for OpenAI, and Chat Completions for other servers."""
    if name.provider == ANTHROPIC:
        return WireFormat("/v1/messages", messages.build_request, messages.MessagesReader)
    if endpoint.official or name.prefix == "openai-responses":
        return WireFormat("/responses", responses.build_request, responses.ResponsesReader)
    return WireFormat("/chat/completions", chat.build_request, chat.ChatReader)
