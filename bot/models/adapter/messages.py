"""Converts a conversation to pydantic-ai's messages, and its response to a reply."""

import json
import re
import secrets
from itertools import groupby
from typing import Any

import msgspec
from pydantic_ai.messages import (
    CachePoint,
    InstructionPart,
    ModelMessage,
    ModelRequest,
    ModelRequestPart,
    ModelResponse,
    TextPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.tools import ToolDefinition

from bot.core.data.conversation import Conversation, Prompt, Reply, StopReason, ToolCall, ToolResult
from bot.core.data.usage import BYTES_PER_TOKEN, Usage
from bot.models.adapter.stored_parts import restore_response, store_parts

_ENDINGS = {"length": StopReason.TOKEN_LIMIT, "content_filter": StopReason.REFUSAL}
_ABORTED = ("error", "abort", "insufficient_system_resource")
_HAVE_ERROR_FLAG = ("anthropic", "bedrock")
"""For any other provider, pydantic-ai would wrap the text of a failed tool call in JSON."""


def convert_tools_and_system(conversation: Conversation) -> ModelRequestParameters:
    """Return the part of a request that is the same for every agent of a role."""
    # Strict mode refuses optional parameters and most of JSON Schema.
    tools = [
        ToolDefinition(
            name=tool.name, description=tool.description, parameters_json_schema=tool.parameters, strict=False
        )
        for tool in conversation.tools
    ]
    system = [InstructionPart(_make_sendable(conversation.system))] if conversation.system.strip() else []
    return ModelRequestParameters(function_tools=tools, instruction_parts=system)


def convert_messages(conversation: Conversation, model: Model) -> list[ModelMessage]:
    """Return the conversation's messages in a form that providers accept, whatever the model wrote."""
    messages: list[ModelMessage] = []
    tool_names: dict[str, str] = {}
    for _, group in groupby(conversation.messages, lambda message: isinstance(message, Reply)):
        parts: list[ModelRequestPart] = []
        for message in group:
            match message:
                case Reply():
                    messages.append(_convert_reply(message, model))
                    tool_names |= {call.id: _sanitize_tool_name(call.name) for call in message.calls}
                case Prompt():
                    parts.append(_convert_prompt(message, model))
                case ToolResult():
                    parts.append(_convert_result(message, tool_names[message.call], model))
        if parts:
            messages.append(ModelRequest(parts))
    return messages


def read_reply(response: ModelResponse, conversation: Conversation, sent_bytes: int) -> Reply | None:
    """Return the reply, or None if the stream ended without saying how the reply finished."""
    details, ending = response.provider_details or {}, _ENDINGS.get(response.finish_reason or "")
    # pydantic-ai takes a stream that just stops for a complete reply, so the provider's own word decides.
    if not ending and (
        details.get("finish_reason", "abort") in _ABORTED or response.finish_reason == "error"
    ):
        return None
    texts = [part.content for part in response.parts if isinstance(part, TextPart)]
    if ending is StopReason.REFUSAL:
        reasons = (details.get(key) for key in ("refusal", "refusal_category", "block_reason"))
        texts.append(next(filter(None, reasons), ""))
    text, calls = "\n\n".join(filter(str.strip, texts)), _read_calls(response, conversation)
    counted = response.usage
    usage = Usage(
        1,
        max(counted.input_tokens, counted.cache_read_tokens + counted.cache_write_tokens),
        counted.output_tokens,
        counted.cache_read_tokens,
        counted.cache_write_tokens,
    )
    if not usage.tokens:  # Budgets must hold for a server that reports no usage.
        written = len(text) + sum(len(call.name + call.arguments) for call in calls)
        usage = Usage(1, sent_bytes // BYTES_PER_TOKEN, written // BYTES_PER_TOKEN + 1)
    return Reply(text, calls, ending or StopReason.COMPLETE, usage, store_parts(response, calls))


def parse_arguments(arguments: str) -> dict[str, Any] | None:
    """Parse a tool call's arguments, or return None if they are not a JSON object."""
    try:
        return msgspec.json.decode(arguments, type=dict[str, Any])
    except (ValueError, RecursionError):
        return None


def _convert_prompt(prompt: Prompt, model: Model) -> UserPromptPart:
    shared, own = prompt.text[: prompt.shared_length], prompt.text[prompt.shared_length :]
    takes_marks = model.profile.get("supports_cache") or model.profile.get(
        "openrouter_supports_cache_control"
    )
    if not (takes_marks and shared.strip()):
        return UserPromptPart(_make_sendable(prompt.text))
    rest = [_make_sendable(own)] if own.strip() else []
    return UserPromptPart([_make_sendable(shared), CachePoint(), *rest])


def _convert_result(result: ToolResult, tool: str, model: Model) -> ToolReturnPart:
    flagged = result.failed and model.system in _HAVE_ERROR_FLAG
    return ToolReturnPart(
        tool, _make_sendable(result.text), result.call, outcome="failed" if flagged else "success"
    )


def _convert_reply(reply: Reply, model: Model) -> ModelResponse:
    # Servers parse earlier arguments to fill their chat template, and fail on malformed ones.
    calls = [
        ToolCallPart(_sanitize_tool_name(call.name), parse_arguments(call.arguments) or {}, call.id)
        for call in reply.calls
    ]
    text = [TextPart(_make_sendable(reply.text))] if reply.text.strip() or not calls else []
    return restore_response(reply, calls, model.system) or ModelResponse([*text, *calls])


def _read_calls(response: ModelResponse, conversation: Conversation) -> tuple[ToolCall, ...]:
    """Read the tool calls and give each an id of its own. Some servers restart their ids in each reply."""
    earlier = (message for message in conversation.messages if isinstance(message, Reply))
    taken = {"", *(call.id for message in earlier for call in message.calls)}
    calls = []
    for part in response.tool_calls:
        arguments = part.args if isinstance(part.args, str) and part.args else json.dumps(part.args or {})
        # Nine letters and digits, which is all that Mistral's chat templates accept.
        id_ = f"c{secrets.token_hex(4)}" if part.tool_call_id in taken else part.tool_call_id
        taken.add(id_)
        calls.append(ToolCall(id_, part.tool_name, arguments))
    return tuple(calls)


def _make_sendable(text: str) -> str:
    """Replace what providers refuse: blank text, and half of a surrogate pair."""
    return text.encode(errors="replace").decode() if text.strip() else "(empty)"


def _sanitize_tool_name(name: str) -> str:
    """Make a tool name valid. A model can invent one that its provider refuses in a request."""
    return re.sub(r"[^a-zA-Z0-9_-]", "_", name)[:64] or "unnamed"
