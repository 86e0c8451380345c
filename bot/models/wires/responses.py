"""OpenAI's Responses format, with nothing stored at the provider."""

from __future__ import annotations

import hashlib
from typing import TYPE_CHECKING, Any

from bot.core.data.conversation import (
    Conversation,
    Effort,
    Message,
    Prompt,
    Reply,
    StopReason,
    ToolCall,
    ToolResult,
)
from bot.core.data.usage import Usage
from bot.models.errors import classify_error
from bot.models.profiles import find_profile
from bot.models.wires.history import fill_if_blank, pack_raw_parts, sanitize_tool_name, unpack_raw_parts

if TYPE_CHECKING:
    from openai.types.responses import ResponseInputItemParam
    from openai.types.responses.response_create_params import ResponseCreateParamsStreaming


def build_request(
    model: str, conversation: Conversation, effort: Effort | None
) -> ResponseCreateParamsStreaming:
    prefix = "\n".join([conversation.system, *(tool.name for tool in conversation.tools)])
    params: ResponseCreateParamsStreaming = {
        "model": model,
        "input": [item for message in conversation.messages for item in _convert_message(message)],
        "stream": True,
        "store": False,
        "prompt_cache_key": hashlib.sha256(prefix.encode(errors="replace")).hexdigest()[:32],
    }
    if find_profile(model).efforts:
        params["include"] = ["reasoning.encrypted_content"]
    if conversation.system:
        params["instructions"] = conversation.system
    if conversation.tools:
        # Strict mode refuses optional parameters and most of JSON Schema.
        params["tools"] = [
            {
                "type": "function",
                "name": tool.name,
                "description": tool.description,
                "parameters": tool.parameters,
                "strict": False,
            }
            for tool in conversation.tools
        ]
    if effort:
        params["reasoning"] = {"effort": effort.value}
    return params


def _convert_message(message: Message) -> list[ResponseInputItemParam]:
    match message:
        case Prompt():
            return [{"role": "user", "content": fill_if_blank(message.text)}]
        case ToolResult():
            return [
                {
                    "type": "function_call_output",
                    "call_id": message.call,
                    "output": fill_if_blank(message.text),
                }
            ]
        case Reply():
            return unpack_raw_parts("responses", message) or _rebuild_reply(message)


def _rebuild_reply(reply: Reply) -> list[ResponseInputItemParam]:
    items: list[ResponseInputItemParam] = [
        {
            "type": "function_call",
            "call_id": call.id,
            "name": sanitize_tool_name(call.name),
            "arguments": call.arguments,
        }
        for call in reply.calls
    ]
    if reply.text.strip() or not items:
        items.insert(0, {"role": "assistant", "content": fill_if_blank(reply.text)})
    return items


class ResponsesReader:
    def __init__(self) -> None:
        self._items: list[dict[str, Any]] = []
        self._response: dict[str, Any] | None = None

    def add_event(self, event: dict[str, Any]) -> None:
        match event.get("type"):
            case "response.output_item.done":
                self._items.append(event["item"])
            case "response.completed" | "response.incomplete":
                self._response = event["response"]
            case "response.failed":
                raise classify_error(event["response"].get("error"))

    def build_reply(self) -> Reply | None:
        if self._response is None:
            return None
        items = self._items or self._response.get("output") or []
        parts = [part for item in items if item["type"] == "message" for part in item["content"]]
        calls = tuple(
            ToolCall(item.get("call_id") or "", item["name"], item.get("arguments") or "{}")
            for item in items
            if item["type"] == "function_call"
        )
        text = "\n\n".join(part.get("text") or part.get("refusal") or "" for part in parts)
        usage = self._response.get("usage") or {}
        details = usage.get("input_tokens_details") or {}
        return Reply(
            text,
            calls,
            _read_ending(self._response, parts),
            Usage(
                input_tokens=usage.get("input_tokens") or 0,
                output_tokens=usage.get("output_tokens") or 0,
                cache_read_tokens=details.get("cached_tokens") or 0,
                cache_write_tokens=details.get("cache_write_tokens") or 0,
            ),
            pack_raw_parts("responses", _select_resendable(items), calls),
        )


def _read_ending(response: dict[str, Any], parts: list[dict[str, Any]]) -> StopReason:
    reason = (response.get("incomplete_details") or {}).get("reason")
    if reason == "content_filter" or any(part["type"] == "refusal" for part in parts):
        return StopReason.REFUSAL
    return StopReason.TOKEN_LIMIT if reason or response.get("status") == "incomplete" else StopReason.COMPLETE


def _select_resendable(items: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Return the items to send back verbatim.

    Messages carry a phase, and calls an id that ties them to their reasoning, so those are kept too.
    """
    items = [item | {"name": sanitize_tool_name(item["name"])} if "name" in item else item for item in items]
    while items and items[-1]["type"] == "reasoning":
        items.pop()  # refused when nothing follows it
    return items
