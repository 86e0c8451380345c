"""Reads a request in each wire format, and refuses what the real API refuses."""

import json
import re
from dataclasses import replace

from tests.fakes.model_clouds import read_converse, read_gemini
from tests.fakes.model_script import Invalid, Part, Request, need, signature


def read_request(wire, body):
    need(body.get("model"), "model: Field required")
    system, parts, tools, effort = _READERS[wire](body)
    need(any(part.kind == "user" for part in parts), "messages: at least one user message is required")
    _check_pairs(parts)
    for name, schema in tools:
        need(re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", name), f"Invalid tool name {name!r}")
        need(schema.get("type") == "object", f"Invalid schema for tool {name!r}: type must be 'object'")
        for keyword in ("oneOf", "allOf", "anyOf"):
            need(keyword not in schema, f"Invalid schema for tool {name!r}: {keyword} at the top level")
    need(len(dict(tools)) == len(tools), "tools: Tool names must be unique.")
    return Request(wire, body, system, _join_blocks(parts), dict(tools), effort)


def _join_blocks(parts):
    """A prompt that is split at a cache mark is still one prompt."""
    joined = []
    for part in parts:
        if joined and part.kind == joined[-1].kind == "user":
            part = replace(part, text=joined.pop().text + part.text)
        joined.append(part)
    return joined


def _check_pairs(parts):
    waiting, seen, answering = set(), set(), False
    for part in parts:
        if part.kind == "result":
            need(part.id in waiting, f"Tool result {part.id!r} answers no call of the previous message")
            waiting.remove(part.id)
        elif part.kind == "user" or answering:
            need(not waiting, f"Tool calls without a result immediately after: {sorted(waiting)}")
        if part.kind == "call":
            need(part.id and part.id not in seen, f"Tool call ids must be present and unique: {part.id!r}")
            waiting.add(part.id)
            seen.add(part.id)
        answering = part.kind == "result"
    need(not waiting, f"Tool calls without a result immediately after: {sorted(waiting)}")


def _text(content):
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content or ())


def _read_chat(body):
    need(body.get("tools") != [], "Invalid 'tools': empty array.")
    system, parts = [], []
    for message in body["messages"]:
        role, text, calls = message["role"], _text(message.get("content")), message.get("tool_calls")
        need(calls != [], "Invalid 'tool_calls': empty array.")
        need(calls or message.get("content") is not None, "Invalid 'content': expected a string, got null.")
        if role in ("system", "developer"):
            system.append(text)
        elif role == "tool":
            parts.append(Part("result", text, message["tool_call_id"]))
        else:
            parts.append(Part(role, text))
        for call in calls or ():
            parts.append(Part("call", call["function"]["arguments"], call["id"], call["function"]["name"]))
    if "deepseek" in body["model"] and body.get("tools"):
        callers = [message for message in body["messages"] if message.get("tool_calls")]
        need(all("reasoning_content" in each for each in callers), "`reasoning_content` must be passed back.")
    functions = [tool["function"] for tool in body.get("tools", ())]
    tools = [(tool["name"], tool.get("parameters", {"type": "object"})) for tool in functions]
    return (
        "\n".join(system),
        parts,
        tools,
        body.get("reasoning_effort") or body.get("reasoning", {}).get("effort"),
    )


def _read_responses(body):
    need(len(body.get("prompt_cache_key", "")) <= 64, "Invalid 'prompt_cache_key': string too long.")
    system, parts = [body["instructions"]] if body.get("instructions") else [], []
    items = [{"role": "user", "content": body["input"]}] if isinstance(body["input"], str) else body["input"]
    for item, following in zip(items, [*items[1:], {}], strict=False):
        match item.get("type", "message"):
            case "message" if item["role"] in ("system", "developer"):
                system.append(_text(item["content"]))
            case "message":
                parts.append(Part(item["role"], _text(item["content"])))
            case "function_call":
                parts.append(Part("call", item["arguments"], item["call_id"], item["name"]))
            case "function_call_output":
                parts.append(Part("result", _text(item["output"]), item["call_id"]))
            case "reasoning":
                need(
                    item.get("encrypted_content") == signature(item["id"]),
                    f"The encrypted content for item {item['id']} could not be verified.",
                )
                need(
                    following.get("type") == "function_call" or following.get("role") == "assistant",
                    f"Item '{item['id']}' of type 'reasoning' lacks its required following item.",
                )
            case other:
                raise Invalid(f"Invalid input item type: {other!r}")
    tools = [(tool["name"], tool["parameters"]) for tool in body.get("tools", ())]
    return "\n".join(system), parts, tools, body.get("reasoning", {}).get("effort")


def _read_messages(body):
    need(body.get("max_tokens", 0) >= 1, "max_tokens: Field required")
    system, parts = _blocks(body.get("system") or []), []
    cacheable = [body, *system, *body.get("tools", ())]
    for message in body["messages"]:
        blocks = _blocks(message["content"])
        need(blocks, "messages: all messages must have non-empty content")
        need(
            blocks[-1]["type"] != "thinking", "The final block in an assistant message cannot be `thinking`."
        )
        cacheable += blocks
        parts += filter(None, (_read_block(message["role"], block) for block in blocks))
    marks = sum("cache_control" in block for block in cacheable)
    need(marks <= 4, f"A maximum of 4 blocks with cache_control may be provided. Found {marks}.")
    tools = [(tool["name"], tool["input_schema"]) for tool in body.get("tools", ())]
    return _text(system), parts, tools, body.get("output_config", {}).get("effort")


def _blocks(content):
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
    for block in blocks:
        need(block["type"] != "text" or block["text"].strip(), "text content blocks must be non-empty")
    return blocks


def _read_block(role, block):
    match block["type"]:
        case "text":
            return Part(role, block["text"])
        case "tool_use":
            need(isinstance(block["input"], dict), "tool_use.input: Input should be a valid dictionary")
            return Part("call", json.dumps(block["input"]), block["id"], block["name"])
        case "tool_result":
            text, failed = _text(block.get("content")), block.get("is_error", False)
            need(text or not failed, "tool_result: content cannot be empty if `is_error` is true")
            return Part("result", text, block["tool_use_id"], failed=failed)
        case "thinking":
            need(
                block["signature"] == signature(block["thinking"]), "Invalid `signature` in `thinking` block"
            )
            need("cache_control" not in block, "thinking.cache_control: Extra inputs are not permitted")
            return None
        case other:
            raise Invalid(f"Invalid content block type: {other!r}")


_READERS = {
    "chat": _read_chat,
    "responses": _read_responses,
    "messages": _read_messages,
    "converse": read_converse,
    "gemini": read_gemini,
}
