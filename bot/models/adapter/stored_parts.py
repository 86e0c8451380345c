"""Keeps the parts of a reply that must go back to its provider unaltered, such as signed reasoning."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
from pydantic_ai.messages import ModelResponse, TextPart, ThinkingPart, ToolCallPart

from bot.core.data.conversation import Reply, ToolCall

Part = TextPart | ThinkingPart | ToolCallPart
FORMAT = "parts"
_CLASSES: dict[str, type[Part]] = {"text": TextPart, "thinking": ThinkingPart, "tool-call": ToolCallPart}
_FIELDS = ("part_kind", "content", "signature", "id", "provider_name", "provider_details")


def store_parts(response: ModelResponse, calls: Sequence[ToolCall]) -> tuple[dict[str, Any], ...]:
    """Build a reply's `opaque` field. It is empty if the reply's text and calls say everything."""
    parts = [part for part in response.parts if isinstance(part, Part)]
    if not any(isinstance(part, ThinkingPart) or part.provider_name for part in parts):
        return ()
    stored = [{name: value for name in _FIELDS if (value := getattr(part, name, None))} for part in parts]
    origin = {"provider": response.provider_name, "model": response.model_name}
    return ({"wire": FORMAT, "parts": msgspec.to_builtins(stored), "calls": [c.id for c in calls], **origin},)


def restore_response(reply: Reply, calls: Sequence[ToolCallPart], provider: str) -> ModelResponse | None:
    """Rebuild a reply as its provider sent it, or return None if it stored nothing that fits its calls.

    `calls` are the reply's calls as they may be sent. `provider` stands in where a record names none.
    """
    for stored in reply.opaque:
        if stored["calls"] != [call.id for call in reply.calls]:
            continue
        waiting, parts = iter(calls), list[Part]()
        for kind, fields in _read_parts(stored, reply, provider):
            if kind is ToolCallPart:
                call = next(waiting)
                parts.append(ToolCallPart(call.tool_name, call.args, call.tool_call_id, **fields))
            elif kind is ThinkingPart or fields.get("content", "").strip():
                parts.append(kind(**{"content": "", **fields}))
        while parts and isinstance(parts[-1], ThinkingPart):
            parts.pop()  # Providers refuse reasoning that nothing follows.
        if parts:
            origin = stored.get("provider", provider)
            return ModelResponse(parts, provider_name=origin, model_name=stored.get("model"))
    return None


_Fields = tuple[type[Part], dict[str, Any]]


def _read_parts(stored: dict[str, Any], reply: Reply, provider: str) -> Iterator[_Fields]:
    """Yield each part's class and fields. Release 0.1.0 stored parts in the provider's own format."""
    if stored["wire"] == FORMAT:
        for part in stored["parts"]:
            yield _CLASSES[part["part_kind"]], {k: v for k, v in part.items() if k != "part_kind"}
        return
    if stored["wire"] == "chat":
        parts = list(_read_chat_extras(stored["parts"], reply))
    else:
        parts = [each for block in stored["parts"] for each in _read_block(block)]
    for kind, fields in parts:
        yield kind, {**fields, "provider_name": provider}


def _read_block(block: dict[str, Any]) -> Iterator[_Fields]:
    """Read a content block of Anthropic's Messages, or an output item of OpenAI's Responses."""
    match block["type"]:
        case "thinking":
            yield ThinkingPart, {"content": block["thinking"], "signature": block.get("signature")}
        case "redacted_thinking":
            yield ThinkingPart, {"id": "redacted_thinking", "signature": block["data"]}
        case "reasoning":
            yield ThinkingPart, {"id": block["id"], "signature": block.get("encrypted_content")}
        case "text":
            yield TextPart, {"content": block["text"]}
        case "message":
            text = "\n\n".join(part.get("text") or "" for part in block["content"])
            details = {"phase": block["phase"]} if block.get("phase") else None
            yield TextPart, {"content": text, "id": block.get("id"), "provider_details": details}
        case "tool_use":
            yield ToolCallPart, {}
        case "function_call":
            yield ToolCallPart, {"id": block.get("id")}


def _read_chat_extras(extras: list[dict[str, Any]], reply: Reply) -> Iterator[_Fields]:
    """Read the extra fields of a Chat Completions message, which those of each of its calls follow."""
    message, *calls = extras
    for detail in message.get("reasoning_details", ()):
        yield (
            ThinkingPart,
            {
                "id": detail.get("id"),
                "content": detail.get("text") or detail.get("summary") or "",
                "signature": detail.get("signature") or detail.get("data"),
                "provider_details": {key: detail.get(key) for key in ("format", "index", "type")},
            },
        )
    if "reasoning_details" not in message:
        yield from ((ThinkingPart, {"id": name, "content": text}) for name, text in message.items())
    yield TextPart, {"content": reply.text}
    yield from ((ToolCallPart, {"provider_details": fields or None}) for fields in calls)
