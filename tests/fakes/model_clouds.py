"""Bedrock's Converse and Google's GenerateContent: how each reads a request and streams a reply."""

import base64
import json
import struct
import zlib
from itertools import count

from tests.fakes.model_script import Part, need, signature

_ids = count(1)


def read_converse(body):
    roles = [message["role"] for message in body["messages"]]
    need(roles == ["user", "assistant"] * (len(roles) // 2) + ["user"], "Roles must alternate.")
    specs = body.get("toolConfig", {}).get("tools", ())
    blocks = [(message["role"], block) for message in body["messages"] for block in message["content"]]
    marks = sum("cachePoint" in each for each in (*specs, *body.get("system", ()), *(b for _, b in blocks)))
    need(marks <= 4, f"A maximum of 4 blocks with cache_control may be provided. Found {marks}.")
    parts = []
    for role, block in blocks:
        match block:
            case {"text": text}:
                need(text.strip(), "The text field in the ContentBlock object is blank.")
                parts.append(Part(role, text))
            case {"toolUse": use}:
                parts.append(Part("call", json.dumps(use["input"]), use["toolUseId"], use["name"]))
            case {"toolResult": result}:
                text = "".join(each["text"] for each in result["content"])
                parts.append(
                    Part("result", text, result["toolUseId"], failed=result.get("status") == "error")
                )
            case {"reasoningContent": {"reasoningText": thought}}:
                need(thought["signature"] == signature(thought["text"]), "Invalid `signature` in `thinking`")
    tools = [(spec["name"], spec["inputSchema"]["json"]) for each in specs if (spec := each.get("toolSpec"))]
    effort = body.get("additionalModelRequestFields", {}).get("output_config", {}).get("effort")
    return "".join(each.get("text", "") for each in body.get("system", ())), parts, tools, effort


def stream_converse(request, answer, read, written):
    blocks = []
    if answer.thinking:
        pieces = {"text": answer.thinking}, {"signature": signature(answer.thinking)}
        blocks.append((None, [{"reasoningContent": piece} for piece in pieces]))
    if answer.text:
        blocks.append((None, [{"text": answer.text}]))
    for call in answer.calls:
        start = {"toolUse": {"toolUseId": f"tooluse_{next(_ids)}", "name": call.name}}
        blocks.append((start, [{"toolUse": {"input": call.arguments}}]))
    events = [("messageStart", {"role": "assistant"})]
    for index, (start, deltas) in enumerate(blocks):
        place = {"contentBlockIndex": index}
        events += [("contentBlockStart", place | {"start": start})] * bool(start)
        events += [("contentBlockDelta", place | {"delta": delta}) for delta in deltas]
        events.append(("contentBlockStop", place))
    reasons = {"token_limit": "max_tokens", "refusal": "content_filtered"}
    reason = reasons.get(answer.ending, "tool_use" if answer.calls else "end_turn")
    cached, stored = answer.cached_tokens, answer.cache_write_tokens
    usage = {"inputTokens": read - cached - stored, "outputTokens": written, "totalTokens": read + written}
    usage |= {"cacheReadInputTokens": cached, "cacheWriteInputTokens": stored}
    ending = [("messageStop", {"stopReason": reason}), ("metadata", {"usage": usage, "metrics": {}})]
    return [encode_frame(*event) for event in events], [encode_frame(*event) for event in ending]


def encode_frame(name, payload, kind="event"):
    """One message of AWS's binary event stream."""
    fields = {":message-type": kind, f":{kind}-type": name, ":content-type": "application/json"}
    headers = b"".join(
        bytes([len(key)]) + key.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for key, value in fields.items()
    )
    data = json.dumps(payload).encode()
    prelude = struct.pack(">II", 16 + len(headers) + len(data), len(headers))
    frame = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + data
    return frame + struct.pack(">I", zlib.crc32(frame))


def read_gemini(body):
    parts, waiting = [], []
    for content in body["contents"]:
        need(content["parts"], "contents.parts must not be empty.")
        for part in content["parts"]:
            match part:
                case {"functionCall": call}:
                    if not waiting:  # Only the first call of a turn is signed.
                        signed = base64.urlsafe_b64decode(part.get("thoughtSignature", "")).decode()
                        need(signed in (signature("call"), *_UNCHECKED), "Corrupted thought signature.")
                    waiting.append(f"call_{next(_ids)}")
                    parts.append(Part("call", json.dumps(call.get("args", {})), waiting[-1], call["name"]))
                case {"functionResponse": {"response": response}}:
                    need(waiting, "A function response must come immediately after a function call.")
                    parts.append(Part("result", "".join(map(str, response.values())), waiting.pop(0)))
                case {"text": text} if not part.get("thought"):
                    parts.append(Part("user" if content["role"] == "user" else "assistant", text))
    declared = [each for tool in body.get("tools", ()) for each in tool["functionDeclarations"]]
    tools = [(d["name"], d.get("parametersJsonSchema") or d["parameters_json_schema"]) for d in declared]
    system = "".join(part["text"] for part in body.get("systemInstruction", {}).get("parts", ()))
    thinking = body.get("generationConfig", {}).get("thinkingConfig", {})
    level = thinking.get("thinkingLevel") or thinking.get("thinking_level")
    return system, parts, tools, level and level.lower()


_UNCHECKED = ("skip_thought_signature_validator", "context_engineering_is_the_way_to_go")
"""What Google documents for a call that none of its models made."""


def stream_gemini(request, answer, read, written):
    parts = [{"text": answer.thinking, "thought": True}] * bool(answer.thinking)
    parts += [{"text": answer.text}] * bool(answer.text)
    for index, call in enumerate(answer.calls):
        signed = {} if index else {"thoughtSignature": base64.b64encode(signature("call").encode()).decode()}
        parts.append({"functionCall": {"name": call.name, "args": json.loads(call.arguments)}, **signed})

    def chunk(part, **fields):
        return {"candidates": [{"content": {"role": "model", "parts": [part]}, **fields}]}

    reason = {"token_limit": "MAX_TOKENS", "refusal": "SAFETY"}.get(answer.ending, "STOP")
    usage = {"promptTokenCount": read, "candidatesTokenCount": written, "totalTokenCount": read + written}
    usage["cachedContentTokenCount"] = answer.cached_tokens
    return list(map(chunk, parts)), [chunk({"text": ""}, finishReason=reason) | {"usageMetadata": usage}]
