"""The errors of a model request, and how a provider's error response is classified."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from enum import Enum, auto

from bot.core.errors import AgentFailed


class Stalled(AgentFailed):
    """The provider sent nothing for too long."""


class ContextFull(AgentFailed):
    """The conversation is too long for the model."""


class ErrorKind(Enum):
    """Why a request failed, which decides whether it is retried, fails its agent or stops the run."""

    TRANSIENT = auto()
    UNREACHABLE = auto()
    """Nothing that speaks the wire format answers at the URL."""
    BUSY = auto()
    KEY = auto()
    WORKSPACE = auto()
    """Anthropic needs to be told which workspace the key acts in."""
    QUOTA = auto()
    MODEL = auto()
    """The model does not exist, is not allowed, or cannot call tools."""
    FORMAT = auto()
    """The model calls tools only over Responses."""
    CONTEXT = auto()
    TRUNCATED = auto()
    """The server answered, but dropped much of the prompt to fit its context window."""
    EFFORT = auto()
    FLEX = auto()
    """The model has no flex tier."""
    REASONING = auto()
    """Signed reasoning was sent back, and no longer fits its conversation or its account."""
    REQUEST = auto()


class ProviderError(Exception):
    """One failed attempt at a request. `retry_after` is the wait that the provider asks for, in seconds."""

    def __init__(self, kind: ErrorKind, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.kind = kind
        self.retry_after = retry_after


# The status alone is not enough: an empty account is 429 at OpenAI and 400 at Anthropic, and llama.cpp has
# answered 500 to mistakes that no retry can fix.
_KIND_BY_MESSAGE = {
    ErrorKind.WORKSPACE: r"anthropic-workspace-id",
    ErrorKind.QUOTA: r"insufficient_quota|billing_(error|hard_limit|not_active)|credit balance is too low"
    r"|reached your .*usage limits|spend_limit",
    ErrorKind.CONTEXT: r"context[ _](length|window|size|limit)|(prompt|input) is too long"
    r"|request[ _]too[ _]large|maximum model length",
    ErrorKind.KEY: r"invalid_api_key|authentication_error|api key not valid"
    r"|unrecognizedclientexception|expiredtoken|invalidsignatureexception|invalid api key",
    ErrorKind.MODEL: r"model_not_found|not a valid model|invalid model|does not support tools"
    r"|--enable-auto-tool-choice|--jinja|model identifier is invalid|on-demand throughput isn",
    ErrorKind.FORMAT: r"(use|only supported in) /?v1/responses",
    ErrorKind.REASONING: r"invalid `?(signature|data)`? in `?(redacted_)?thinking"
    r"|thinking`? blocks .*cannot be modified|invalid_encrypted_content|encrypted content .*could not be"
    r"|(corrupted|invalid) thought.signature",
    ErrorKind.BUSY: r"rate_limit|overloaded",
}
_KIND_BY_STATUS = {
    401: ErrorKind.KEY,
    402: ErrorKind.QUOTA,
    403: ErrorKind.MODEL,
    404: ErrorKind.MODEL,
    405: ErrorKind.MODEL,
    408: ErrorKind.TRANSIENT,
    409: ErrorKind.TRANSIENT,
    413: ErrorKind.CONTEXT,
    424: ErrorKind.TRANSIENT,  # Bedrock's model failed
    429: ErrorKind.BUSY,
    529: ErrorKind.BUSY,
}
_ABOUT_EFFORT = r"effort|(support|adaptive) (thinking|reasoning)|think value"
_ABOUT_FLEX = r"service.?tier|\bflex\b"
_TOO_MUCH_IN_FLIGHT = "in_flight_budget_exhausted"
"""OpenRouter reserves the price of each request in flight, and answers 402 while that exceeds the credit."""
_QUOTED_INPUT = "'input':"
_REJECTED_IN_STREAM = r"invalid_(request|prompt)|_policy"


def classify_error(
    error: object, status: int | None = None, headers: Mapping[str, str] | None = None
) -> ProviderError:
    """Turn a provider's error body into a ProviderError. An error inside a stream has no status."""
    while isinstance(error, dict) and (inner := error.get("error") or error.get("Error")):
        error = inner
    fields = {name.lower(): value for name, value in error.items()} if isinstance(error, dict) else {}
    message = str(fields.get("message") or error or "no reason given")
    if isinstance(metadata := fields.get("metadata"), dict) and metadata.get("raw"):
        message += f": {metadata['raw']}"  # OpenRouter's own message says only that its provider failed
    # Some servers go on to quote the request, whose words must not decide anything.
    words = f"{fields.get('type')} {fields.get('code')} {message[:300].partition(_QUOTED_INPUT)[0]}".lower()
    crowded = status == 402 and _TOO_MUCH_IN_FLIGHT in f"{words} {metadata}"
    return ProviderError(
        ErrorKind.BUSY if crowded else _classify(words, status),
        f"HTTP {status}: {message}" if status else message,
        _parse_retry_after(headers or {}),
    )


def _classify(text: str, status: int | None) -> ErrorKind:
    for kind, words in _KIND_BY_MESSAGE.items():
        if re.search(words, text):
            return kind
    if status in _KIND_BY_STATUS:
        return _KIND_BY_STATUS[status]
    if status is None:
        return ErrorKind.REQUEST if re.search(_REJECTED_IN_STREAM, text) else ErrorKind.TRANSIENT
    if status >= 500:
        return ErrorKind.TRANSIENT
    if status < 400:
        return ErrorKind.MODEL
    if re.search(_ABOUT_FLEX, text):
        return ErrorKind.FLEX
    return ErrorKind.EFFORT if re.search(_ABOUT_EFFORT, text) else ErrorKind.REQUEST


def _parse_retry_after(headers: Mapping[str, str]) -> float:
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError):
        return parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
    return 0
