"""Finds out that a server dropped part of a prompt and answered all the same, as Ollama does."""

import re

from msgspec import structs

from bot.core.data.conversation import Conversation, Reply
from bot.core.data.usage import Usage

SMALLEST_WINDOW = 2048
"""No server truncates a prompt of fewer tokens unless it was set up to."""
WINDOW_STEP = 512
"""Ollama cuts a prompt to its window or to half of it, plus a few tokens. Both are multiples of this."""
KEPT_TOKENS = 3
PADDING_WORDS = 20


def find_truncation(conversation: Conversation, usage: Usage) -> str | None:
    """Explain that the server read only part of the conversation, if it counted fewer tokens than words.

    Every word takes at least one token, whatever the tokenizer.
    """
    texts = [conversation.system, *(message.text for message in conversation.messages)]
    read = usage.input_tokens + usage.cache_read_tokens  # Some gateways leave cached tokens out.
    if sum(map(len, texts)) <= 2 * max(read, SMALLEST_WINDOW):
        return None
    words = sum(len(re.findall(r"[A-Za-z0-9]+", text)) for text in texts)
    if words <= max(read, SMALLEST_WINDOW):
        return None
    return f"the server read only {usage.input_tokens:,} tokens of a prompt of {words:,} words"


def find_dropped_task(conversation: Conversation, usage: Usage) -> str | None:
    """Explain that the server left out the first message, if it read less than it did in the first turn."""
    first = next((each.usage for each in conversation.messages if isinstance(each, Reply)), None)
    if first and usage.input_tokens < first.input_tokens:
        return (
            f"the server read {usage.input_tokens:,} tokens, though the task alone has {first.input_tokens:,}"
        )
    return None


def looks_cut_to_window(usage: Usage) -> bool:
    """Whether the count is one that a truncated prompt has. About one whole prompt in a hundred has too."""
    return usage.input_tokens >= SMALLEST_WINDOW // 2 and usage.input_tokens % WINDOW_STEP <= KEPT_TOKENS


def pad_conversation(conversation: Conversation) -> Conversation:
    """Return a slightly longer copy. A server that counts no more tokens for it has cut both."""
    *earlier, last = conversation.messages
    padded = structs.replace(last, text=last.text + " word" * PADDING_WORDS)
    return structs.replace(conversation, messages=[*earlier, padded])
