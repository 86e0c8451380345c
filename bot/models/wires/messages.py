"""Anthropic's Messages format."""

from __future__ import annotations

import json
from collections import defaultdict
from itertools import groupby
from typing import TYPE_CHECKING, Any

from bot.core.data.conversation import Conversation, Effort, Prompt, Reply, StopReason, ToolCall, ToolResult
from bot.core.data.usage import Usage
from bot.models.profiles import find_profile
from bot.models.wires.history import (
    fill_if_blank,
    pack_raw_parts,
    parse_arguments,
    sanitize_tool_name,
    unpack_raw_parts,
)

if TYPE_CHECKING:
    from anthropic.types import (
        CacheControlEphemeralParam,
        ContentBlockParam,
        MessageParam,
        TextBlockParam,
        ToolParam,
        ToolResultBlockParam,
    )
    from anthropic.types.message_create_params import MessageCreateParamsStreaming

_BREAKPOINT: CacheControlEphemeralParam = {"type": "ephemeral"}
_THINKING = ("thinking", "redacted_thinking")
_ENDINGS = {
    "max_tokens": StopReason.TOKEN_LIMIT,
    "model_context_window_exceeded": StopReason.TOKEN_LIMIT,
    "refusal": StopReason.REFUSAL,
}


def build_request(
    model: str, conversation: Conversation, effort: Effort | None
) -> MessageCreateParamsStreaming:
    profile = find_profile(model)
    params: MessageCreateParamsStreaming = {
        "model": model,
        "max_tokens": profile.max_output,
        "messages": _convert_messages(conversation),
        "stream": True,
    }
    tools: list[ToolParam] = [
        {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
        for tool in conversation.tools
    ]
    if tools:
        tools[-1]["cache_control"] = _BREAKPOINT
        params["tools"] = tools
    if conversation.system.strip():
        params["system"] = [{"type": "text", "text": conversation.system, "cache_control": _BREAKPOINT}]
    if effort:
        params["output_config"] = {"effort": effort.value}
        if profile.adaptive_thinking:
            params["thinking"] = {"type": "adaptive"}
    return params


def _convert_messages(conversation: Conversation) -> list[MessageParam]:
    messages: list[MessageParam] = []
    turn_ends = []
    for _, group in groupby(conversation.messages, lambda message: isinstance(message, Reply)):
        user_blocks = []
        for message in group:
            if isinstance(message, Reply):
                messages.append(
                    {
                        "role": "assistant",
                        "content": unpack_raw_parts("messages", message) or _rebuild_reply(message),
                    }
                )
            else:
                user_blocks.append(_convert_user_message(message))
        if user_blocks:
            messages.append({"role": "user", "content": user_blocks})
            turn_ends.append(user_blocks[-1])
    # The cache is searched only 20 blocks back from a breakpoint, and a turn of many calls is longer.
    for block in turn_ends[-2:]:
        block["cache_control"] = _BREAKPOINT
    return messages


def _convert_user_message(message: Prompt | ToolResult) -> TextBlockParam | ToolResultBlockParam:
    text = fill_if_blank(message.text)
    if isinstance(message, Prompt):
        return {"type": "text", "text": text}
    return {"type": "tool_result", "tool_use_id": message.call, "content": text, "is_error": message.failed}


def _rebuild_reply(reply: Reply) -> list[ContentBlockParam]:
    blocks: list[ContentBlockParam] = [
        {
            "type": "tool_use",
            "id": call.id,
            "name": sanitize_tool_name(call.name),
            "input": parse_arguments(call.arguments) or {},
        }
        for call in reply.calls
    ]
    if reply.text.strip() or not blocks:
        blocks.insert(0, {"type": "text", "text": fill_if_blank(reply.text)})
    return blocks


class MessagesReader:
    def __init__(self) -> None:
        self._blocks: dict[int, dict[str, Any]] = {}
        self._deltas: dict[int, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        self._stop_reason: str | None = None
        self._usage: dict[str, Any] = {}

    def add_event(self, event: dict[str, Any]) -> None:
        match event.get("type"):
            case "message_start":
                self._record_usage(event["message"])
            case "content_block_start":
                self._blocks[event["index"]] = event["content_block"]
            case "content_block_delta":
                for field in ("text", "partial_json", "thinking", "signature"):
                    if event["delta"].get(field):
                        self._deltas[event["index"]][field].append(event["delta"][field])
            case "message_delta":
                self._stop_reason = event["delta"].get("stop_reason") or self._stop_reason
                self._record_usage(event)

    def build_reply(self) -> Reply | None:
        if self._stop_reason is None:
            return None
        blocks, calls = [], []
        for index, block in self._blocks.items():
            for field, pieces in self._deltas[index].items():
                block[field] = (block.get(field) or "") + "".join(pieces)
            if block["type"] == "tool_use":
                arguments = block.pop("partial_json", "") or json.dumps(block.get("input") or {})
                calls.append(ToolCall(block.get("id") or "", block["name"], arguments))
                block |= {
                    "name": sanitize_tool_name(block["name"]),
                    "input": parse_arguments(arguments) or {},
                }
            if block["type"] != "text" or block["text"].strip():
                blocks.append(block)
        read = self._usage.get("cache_read_input_tokens", 0)
        written = self._usage.get("cache_creation_input_tokens", 0)
        usage = Usage(
            input_tokens=self._usage.get("input_tokens", 0) + read + written,
            output_tokens=self._usage.get("output_tokens", 0),
            cache_read_tokens=read,
            cache_write_tokens=written,
        )
        text = "\n\n".join(block["text"] for block in blocks if block["type"] == "text")
        ending = _ENDINGS.get(self._stop_reason, StopReason.COMPLETE)
        return Reply(
            text, tuple(calls), ending, usage, pack_raw_parts("messages", _select_resendable(blocks), calls)
        )

    def _record_usage(self, holder: dict[str, Any]) -> None:
        self._usage |= {name: count for name, count in (holder.get("usage") or {}).items() if count}


def _select_resendable(blocks: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Return the blocks to send back verbatim, or none if the reply has no thinking to preserve.

    Thinking must keep its place among the other blocks, and is refused when nothing follows it.
    """
    while blocks and blocks[-1]["type"] in _THINKING:
        blocks = blocks[:-1]
    return blocks if any(block["type"] in _THINKING for block in blocks) else []
