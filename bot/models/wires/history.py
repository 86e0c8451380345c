"""Prepares earlier replies so that a provider accepts them in the next request."""

import re
from collections.abc import Sequence
from typing import Any

import msgspec

from bot.core.data.conversation import Conversation, Reply, ToolCall


def pack_raw_parts(wire: str, parts: Sequence[Any], calls: Sequence[ToolCall]) -> tuple[dict[str, Any], ...]:
    """Build a reply's `opaque` field, which stores its parts exactly as the provider sent them."""
    return ({"wire": wire, "parts": list(parts), "calls": [call.id for call in calls]},) if parts else ()


def unpack_raw_parts(wire: str, reply: Reply) -> list[Any]:
    """Return the stored parts, or nothing if they are in another format or lack the reply's calls."""
    for opaque in reply.opaque:
        if opaque.get("wire") == wire and opaque["calls"] == [call.id for call in reply.calls]:
            return list(opaque["parts"])
    return []


def drop_reasoning(conversation: Conversation) -> bool:
    """Remove signed reasoning from the conversation. Returns whether there was any.

    A signature covers the earlier messages, which change when tool output is dropped to make room.
    It is also tied to an account, which a resume may change.
    """
    held = [
        (at, each) for at, each in enumerate(conversation.messages) if isinstance(each, Reply) and each.opaque
    ]
    for at, reply in held:
        conversation.messages[at] = msgspec.structs.replace(reply, opaque=())
    return bool(held)


def fill_if_blank(text: str) -> str:
    """Replace blank text, which providers refuse. Omitting it would break templates that need alternation."""
    return text if text.strip() else "(empty)"


def sanitize_tool_name(name: str) -> str:
    """Make a tool name valid. A model can invent one that its provider refuses in a request."""
    return re.sub(r"[^a-zA-Z0-9_-]", "_", name)[:64] or "unnamed"


def parse_arguments(arguments: str) -> dict[str, Any] | None:
    """Parse a tool call's arguments, or return None if they are not a JSON object."""
    try:
        return msgspec.json.decode(arguments, type=dict[str, Any])
    except (msgspec.DecodeError, RecursionError):
        return None
