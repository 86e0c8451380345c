"""The providers' prompt caches, by their documented rules. A token is four bytes.

- Claude, at Anthropic, Bedrock, Vertex and OpenRouter: the order is tools, system prompt, messages. A prefix
  is written only at a mark, and looked for at most 20 blocks back from one. Anthropic's own API counts a
  run of tool calls, or of their results, as one block.
- GPT-5.6 and later: a prefix is written at each mark, and at the end of the request.
- Earlier GPT models, Gemini and DeepSeek: any prefix is kept in whole steps, with no charge for writing.

Everywhere a prefix has a least length, lasts five minutes from its last use, and can be read only once the
reply to the request that wrote it has begun. A model of any other name has no cache.
"""

import hashlib
import json
import math
import re
import time
from dataclasses import dataclass

MARKS = ("cache_control", "prompt_cache_breakpoint")
SECONDS = 300


@dataclass(frozen=True)
class Rule:
    min_tokens: int
    lookback: float = math.inf
    marks_the_end: bool = False
    step_tokens: int = 0
    """Set for a cache that needs no marks."""


RULES = {
    r"claude-(opus-4-[56]|haiku-4-5)": Rule(4096, lookback=20),
    r"claude-(sonnet-4-6|3-5-haiku)": Rule(2048, lookback=20),
    r"claude-": Rule(1024, lookback=20),
    r"gpt-(5-[6-9]|[6-9])": Rule(1024, marks_the_end=True),
    r"gpt-[45]": Rule(1024, step_tokens=128),
    r"gemini-2": Rule(2048, step_tokens=128),
    r"gemini-": Rule(4096, step_tokens=128),
    r"deepseek": Rule(64, step_tokens=64),
}


@dataclass(frozen=True)
class CacheUse:
    read: int = 0
    written: int = 0
    prefixes: tuple[str, ...] = ()


class PromptCache:
    def __init__(self):
        self._used_at = {}

    def look_up(self, request):
        name = request.model.replace(".", "-")
        rule = next((rule for pattern, rule in RULES.items() if re.search(pattern, name)), None)
        if rule is None:
            return CacheUse()
        blocks = _list_blocks(request.body)
        if rule.step_tokens:
            text, step = "".join(text for text, _ in blocks), 4 * rule.step_tokens
            blocks = [(text[at : at + step], True) for at in range(0, len(text) - step + 1, step)]
        hashed, size, prefixes, marks = hashlib.sha256(request.model.encode()), 0, {}, []
        for at, (text, marked) in enumerate(blocks):
            hashed.update(text.encode())
            size += len(text)
            if size // 4 >= rule.min_tokens:
                prefixes[at] = hashed.hexdigest(), size // 4
                marks += [at] * bool(marked or (rule.marks_the_end and at == len(blocks) - 1))
        fresh = time.monotonic() - SECONDS
        hits = [
            at
            for at, (key, _) in prefixes.items()
            if self._used_at.get(key, -math.inf) > fresh and any(0 <= m - at < rule.lookback for m in marks)
        ]
        read = prefixes[hits[-1]][1] if hits else 0
        written = prefixes[marks[-1]][1] - read if marks and not rule.step_tokens else 0
        return CacheUse(read, written, tuple(prefixes[at][0] for at in {*marks, *hits[-1:]}))

    def store(self, use):
        self._used_at |= dict.fromkeys(use.prefixes, time.monotonic())


def _list_blocks(body):
    """Each block of a request in any wire format, as its text and whether it is marked."""
    tools = body.get("tools") or body.get("toolConfig", {}).get("tools") or []
    system = body.get("system") or body.get("instructions") or body.get("systemInstruction") or []
    messages = body.get("messages") or body.get("input") or body.get("contents")
    blocks, last_type = [], None
    for item in (*tools, {"content": system}, *messages):
        field = next((key for key in ("content", "parts", "output") if item.get(key)), None)
        rest = {key: value for key, value in item.items() if key != field}
        for block in _as_blocks(item[field]) if field else [{}]:
            whole = rest | block
            if "cachePoint" in whole:  # Bedrock's mark is a block of its own.
                blocks[-1] = blocks[-1][0], True
                continue
            marked = any(mark in whole for mark in MARKS)
            is_tool = whole.get("type") in ("tool_use", "tool_result")
            before = blocks.pop()[0] if is_tool and whole["type"] == last_type else ""
            last_type = whole.get("type")
            bare = {key: value for key, value in whole.items() if key not in (*MARKS, "type")}
            blocks.append(
                (before + json.dumps(bare, separators=(",", ":"), ensure_ascii=False, sort_keys=True), marked)
            )
    blocks[-1] = blocks[-1][0], blocks[-1][1] or "cache_control" in body
    return blocks


def _as_blocks(content):
    return content if isinstance(content, list) else [{"text": content}]
