"""OpenAI's Chat Completions format, with the variations of compatible servers."""

from __future__ import annotations

import json
from collections import defaultdict
from dataclasses import dataclass, field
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
from bot.models.wires.history import (
    fill_if_blank,
    pack_raw_parts,
    parse_arguments,
    sanitize_tool_name,
    unpack_raw_parts,
)

if TYPE_CHECKING:
    from openai.types.chat import (
        ChatCompletionAssistantMessageParam,
        ChatCompletionMessageFunctionToolCallParam,
        ChatCompletionMessageParam,
    )
    from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming

_ENDINGS = {"length": StopReason.TOKEN_LIMIT, "content_filter": StopReason.REFUSAL}
_STREAMED = {"reasoning.text": "text", "reasoning.summary": "summary"}
_ABORTED = ("error", "abort", "insufficient_system_resource")


def build_request(
    model: str, conversation: Conversation, effort: Effort | None
) -> CompletionCreateParamsStreaming:
    messages = [_convert_message(message) for message in conversation.messages]
    if conversation.system:
        messages.insert(0, {"role": "system", "content": conversation.system})
    params: CompletionCreateParamsStreaming = {
        "model": model,
        "messages": messages,
        "stream": True,
        "stream_options": {"include_usage": True},
    }
    if conversation.tools:
        params["tools"] = [
            {
                "type": "function",
                "function": {
                    "name": tool.name,
                    "description": tool.description,
                    "parameters": tool.parameters,
                },
            }
            for tool in conversation.tools
        ]
    if effort:
        params["reasoning_effort"] = effort.value
    return params


def _convert_message(message: Message) -> ChatCompletionMessageParam:
    match message:
        case Prompt():
            return {"role": "user", "content": fill_if_blank(message.text)}
        case ToolResult():
            return {"role": "tool", "tool_call_id": message.call, "content": fill_if_blank(message.text)}
        case Reply():
            return _convert_reply(message)


def _convert_reply(reply: Reply) -> ChatCompletionAssistantMessageParam:
    message: ChatCompletionAssistantMessageParam = {
        "role": "assistant",
        "content": reply.text if reply.calls else fill_if_blank(reply.text),
    }
    calls = [_convert_call(call) for call in reply.calls]
    if calls:
        message["tool_calls"] = calls
    for target, extras in zip([message, *calls], unpack_raw_parts("chat", reply), strict=False):
        target.update(extras)
    return message


def _convert_call(call: ToolCall) -> ChatCompletionMessageFunctionToolCallParam:
    # Servers parse earlier arguments to fill their chat template, and fail on malformed ones.
    arguments = call.arguments if parse_arguments(call.arguments) else "{}"
    return {
        "id": call.id,
        "type": "function",
        "function": {"name": sanitize_tool_name(call.name), "arguments": arguments},
    }


def _join_reasoning(pieces: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Join the pieces in which OpenRouter streams reasoning. Its signature is valid only for the whole."""
    runs: list[list[dict[str, Any]]] = []
    for piece in pieces:
        last = runs[-1][-1] if runs else {}
        same = all(last.get(key) == piece.get(key) for key in ("type", "index"))
        if same and piece.get("type") in _STREAMED and not last.get("signature"):
            runs[-1].append(piece)
        else:
            runs.append([piece])
    thoughts = []
    for first, *later in runs:
        thought = first | {key: value for piece in later for key, value in piece.items() if value}
        if field_ := _STREAMED.get(first.get("type", "")):
            thought[field_] = "".join(piece.get(field_) or "" for piece in (first, *later))
        thoughts.append(thought)
    return thoughts


@dataclass
class _PartialCall:
    id: str = ""
    name: str = ""
    pieces: list[str] = field(default_factory=list)
    extras: dict[str, Any] = field(default_factory=dict)

    def is_ended_by(self, id_: str | None, name: str | None) -> bool:
        """Whether a piece with this id and name starts a new call.

        Some servers give all calls one index, or none. Others repeat the id and name in every piece.
        """
        if not (name and self.name):
            return False
        return id_ != self.id if id_ else parse_arguments("".join(self.pieces)) is not None


class ChatReader:
    def __init__(self) -> None:
        self._texts: dict[str, list[str]] = defaultdict(list)
        self._reasoning_details: list[Any] = []
        self._calls: list[_PartialCall] = []
        self._by_index: dict[int | None, _PartialCall] = {}
        self._finish: str | None = None
        self._usage: dict[str, Any] = {}

    def add_event(self, event: dict[str, Any]) -> None:
        self._usage = event.get("usage") or self._usage
        for choice in event.get("choices") or ():
            self._finish = choice.get("finish_reason") or self._finish
            delta = choice.get("delta") or {}
            for kind in ("content", "refusal", "reasoning_content", "reasoning"):
                if delta.get(kind):
                    self._texts[kind].append(delta[kind])
            self._reasoning_details += delta.get("reasoning_details") or ()
            for piece in delta.get("tool_calls") or ():
                self._add_call_piece(piece)

    def build_reply(self) -> Reply | None:
        if self._finish is None or self._finish in _ABORTED:
            return None
        texts = {kind: "".join(pieces) for kind, pieces in self._texts.items()}
        content, refusal = texts.pop("content", ""), texts.pop("refusal", "")
        calls = tuple(ToolCall(call.id, call.name, "".join(call.pieces) or "{}") for call in self._calls)
        # Reasoning models behind DeepSeek, OpenRouter and Gemini need these fields back to go on.
        whole = _join_reasoning(self._reasoning_details)
        reasoning = {**texts, "reasoning_details": whole} if whole else texts
        extras = [reasoning, *(call.extras for call in self._calls)]
        details = self._usage.get("prompt_tokens_details") or {}
        usage = Usage(
            input_tokens=self._usage.get("prompt_tokens") or 0,
            output_tokens=self._usage.get("completion_tokens") or 0,
            cache_read_tokens=details.get("cached_tokens") or 0,
            cache_write_tokens=details.get("cache_write_tokens") or 0,
        )
        ending = StopReason.REFUSAL if refusal else _ENDINGS.get(self._finish, StopReason.COMPLETE)
        return Reply(
            content + refusal,
            calls,
            ending,
            usage,
            pack_raw_parts("chat", extras if any(extras) else (), calls),
        )

    def _add_call_piece(self, piece: dict[str, Any]) -> None:
        function = piece.get("function") or {}
        call = self._by_index.get(piece.get("index"))
        if call is None or call.is_ended_by(piece.get("id"), function.get("name")):
            call = self._by_index[piece.get("index")] = _PartialCall()
            self._calls.append(call)
        call.id = call.id or piece.get("id") or ""
        call.name = call.name or function.get("name") or ""
        arguments = function.get("arguments") or ""
        call.pieces.append(arguments if isinstance(arguments, str) else json.dumps(arguments))
        if piece.get("extra_content"):
            call.extras["extra_content"] = piece["extra_content"]
