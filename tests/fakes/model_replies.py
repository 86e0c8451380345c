"""Words an answer or an error as each provider does."""

import json
from http import HTTPStatus
from itertools import count

from tests.fakes.model_clouds import encode_frame, stream_converse, stream_gemini
from tests.fakes.model_script import signature

_ids = count(1)


def stream_events(request, answer):
    """The server-sent events of a reply. A broken one lacks all from the event that says how it ended."""
    written = len(answer.text + answer.thinking) + sum(len(c.name + c.arguments) for c in answer.calls)
    tokens = answer.tokens or (request.size // 4, written // 4 + 1)
    content, ending = _STREAMS[request.wire](request, answer, *tokens)
    if answer.breaks:
        ending = [_STREAM_ERRORS[request.wire]] if answer.breaks == "error" else []
    return [_encode(event) for event in content + ending]


def _encode(event):
    if isinstance(event, bytes):
        return event
    if isinstance(event, str):
        return f"data: {event}\n\n".encode()
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n".encode()


def _halves(text):
    return [half for half in (text[: len(text) // 2], text[len(text) // 2 :]) if half]


def _cache_details(answer):
    return {"cached_tokens": answer.cached_tokens, "cache_write_tokens": answer.cache_write_tokens}


def _chat(request, answer, read, written):
    head = {"id": f"chatcmpl-{next(_ids)}", "object": "chat.completion.chunk", "created": 1}
    head["model"] = request.model

    def chunk(finish=None, **delta):
        return {**head, "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}

    content = [chunk(role="assistant", content="")]
    content += [chunk(reasoning_content=half) for half in _halves(answer.thinking)]
    field = "refusal" if answer.ending == "refusal" else "content"
    content += [chunk(**{field: half}) for half in _halves(answer.text)]
    for index, call in enumerate(answer.calls):
        start = {
            "id": f"call_{next(_ids)}",
            "type": "function",
            "function": {"name": call.name, "arguments": ""},
        }
        pieces = [start, *({"function": {"arguments": half}} for half in _halves(call.arguments))]
        content += [chunk(tool_calls=[{"index": index, **piece}]) for piece in pieces]
    ending = [chunk("length" if answer.ending == "token_limit" else "tool_calls" if answer.calls else "stop")]
    if request.body.get("stream_options", {}).get("include_usage"):
        usage = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
        usage["prompt_tokens_details"] = _cache_details(answer)
        ending.append({**head, "choices": [], "usage": usage})
    return content, [*ending, "[DONE]"]


def _response_items(request, answer):
    """Each output item, with its state at the start and the name and text of its deltas."""
    if answer.thinking:
        item = {"type": "reasoning", "id": f"rs_{next(_ids)}", "summary": []}
        wanted = "reasoning.encrypted_content" in request.body.get("include", ())
        yield item | ({"encrypted_content": signature(item["id"])} if wanted else {}), item, "", ""
    if answer.text:
        part = {"type": "output_text", "text": answer.text, "annotations": []}
        if answer.ending == "refusal":
            part = {"type": "refusal", "refusal": answer.text}
        item = {"type": "message", "id": f"msg_{next(_ids)}", "role": "assistant", "status": "completed"}
        yield item | {"content": [part]}, item | {"content": []}, part["type"], answer.text
    for call in answer.calls:
        item = {"type": "function_call", "id": f"fc_{next(_ids)}", "call_id": f"call_{next(_ids)}"}
        item |= {"name": call.name, "arguments": call.arguments, "status": "completed"}
        yield item, item | {"arguments": ""}, "function_call_arguments", call.arguments


def _responses(request, answer, read, written):
    response = {"id": f"resp_{next(_ids)}", "object": "response", "created_at": 1, "model": request.model}
    content = [{"type": "response.created", "response": response | {"status": "in_progress", "output": []}}]
    items = []
    for index, (item, start, kind, text) in enumerate(_response_items(request, answer)):
        items.append(item)
        place = {"output_index": index, "item_id": item["id"], "content_index": 0}
        content.append({"type": "response.output_item.added", "output_index": index, "item": start})
        content += [{"type": f"response.{kind}.delta", **place, "delta": half} for half in _halves(text)]
        content.append({"type": "response.output_item.done", "output_index": index, "item": item})
    usage = {"input_tokens": read, "output_tokens": written, "total_tokens": read + written}
    usage["input_tokens_details"] = _cache_details(answer)
    response |= {"status": "completed", "output": items, "usage": usage}
    if answer.ending == "token_limit":
        response |= {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
    return content, [{"type": f"response.{response['status']}", "response": response}]


def _message_blocks(answer):
    if answer.thinking:
        deltas = [{"type": "thinking_delta", "thinking": half} for half in _halves(answer.thinking)]
        deltas.append({"type": "signature_delta", "signature": signature(answer.thinking)})
        yield {"type": "thinking", "thinking": "", "signature": ""}, deltas
    if answer.text and answer.ending != "refusal":
        yield {"type": "text", "text": ""}, [{"type": "text_delta", "text": t} for t in _halves(answer.text)]
    for call in answer.calls:
        halves = [""] if call.arguments == "{}" else _halves(call.arguments)
        start = {"type": "tool_use", "id": f"toolu_{next(_ids)}", "name": call.name, "input": {}}
        yield start, [{"type": "input_json_delta", "partial_json": half} for half in halves]


def _messages(request, answer, read, written):
    cached, stored = answer.cached_tokens, answer.cache_write_tokens
    usage = {"input_tokens": read - cached - stored, "output_tokens": 1}
    usage |= {"cache_read_input_tokens": cached, "cache_creation_input_tokens": stored}
    message = {"id": f"msg_{next(_ids)}", "type": "message", "role": "assistant", "model": request.model}
    content = [
        {"type": "message_start", "message": message | {"content": [], "usage": usage}},
        {"type": "ping"},
    ]
    for index, (start, deltas) in enumerate(_message_blocks(answer)):
        content.append({"type": "content_block_start", "index": index, "content_block": start})
        content += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        content.append({"type": "content_block_stop", "index": index})
    reasons = {"token_limit": "max_tokens", "refusal": "refusal"}
    reason = reasons.get(answer.ending, "tool_use" if answer.calls else "end_turn")
    delta = {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": written}}
    if answer.ending == "refusal":
        delta["delta"]["stop_details"] = {"type": "refusal", "category": "cyber", "explanation": answer.text}
    return content, [delta, {"type": "message_stop"}]


_STREAMS = {
    "chat": _chat,
    "responses": _responses,
    "messages": _messages,
    "converse": stream_converse,
    "gemini": stream_gemini,
}
_STREAM_ERRORS = {
    "chat": {"error": {"message": "The server had an error.", "type": "server_error", "code": None}},
    "responses": {
        "type": "response.failed",
        "response": {"status": "failed", "error": {"code": "server_error", "message": "An error occurred."}},
    },
    "messages": {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}},
    "converse": encode_frame("modelStreamErrorException", {"message": "The stream failed."}, "exception"),
    "gemini": {"error": {"code": 503, "message": "The model is overloaded.", "status": "UNAVAILABLE"}},
}
_BEDROCK_TYPES = {
    400: "ValidationException",
    401: "UnrecognizedClientException",
    403: "AccessDeniedException",
    404: "ResourceNotFoundException",
    429: "ThrottlingException",
}
_GOOGLE_STATUSES = {
    400: "INVALID_ARGUMENT",
    401: "UNAUTHENTICATED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
}
_ANTHROPIC_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    500: "api_error",
    529: "overloaded_error",
}
_OPENAI_CODES = {401: "invalid_api_key", 404: "model_not_found", 429: "rate_limit_exceeded"}
_ANTHROPIC_CAUSES = {
    "quota": "Your credit balance is too low to access the Anthropic API. Please go to Plans & Billing.",
    "context": "prompt is too long: 210000 tokens > 200000 maximum",
}
_OPENAI_CAUSES = {
    "quota": ("insufficient_quota", "You exceeded your current quota, please check your plan and billing."),
    "context": ("context_length_exceeded", "Your input exceeds the context window of this model."),
}


def error_response(wire, failure):
    """The HTTP status and JSON body of a failure."""
    status = failure.status
    message = failure.message or ("Overloaded" if status == 529 else HTTPStatus(status).phrase)
    if failure.cause == "in_flight":
        metadata = {"reason": "in_flight_budget_exhausted"}
        return status, {"error": {"code": status, "message": message, "metadata": metadata}}
    if wire == "converse":
        message = "Input is too long for requested model." if failure.cause == "context" else message
        kind = _BEDROCK_TYPES.get(status, "InternalServerException")
        return 403 if status == 401 else status, {"__type": kind, "message": message}
    if wire == "gemini":
        if failure.cause == "context":
            message = (
                "The input token count (1200000) exceeds the maximum number of tokens allowed (1048576)."
            )
        kind = _GOOGLE_STATUSES.get(status, "INTERNAL")
        return status, {"error": {"code": status, "message": message, "status": kind}}
    if wire == "messages":
        if failure.cause:
            status, message = 400, _ANTHROPIC_CAUSES[failure.cause]
        kind = _ANTHROPIC_TYPES.get(status, "api_error" if status >= 500 else "invalid_request_error")
        return status, {"type": "error", "error": {"type": kind, "message": message}}
    code, message = _OPENAI_CAUSES.get(failure.cause, (_OPENAI_CODES.get(status), message))
    kind = "server_error" if status >= 500 else "invalid_request_error"
    return status, {"error": {"message": message, "type": kind, "param": None, "code": code}}
