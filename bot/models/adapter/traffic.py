"""Observes the HTTP traffic under the SDKs, which hide keep-alives, and writes the debug log."""

import itertools
import json
import os
import re
from collections.abc import AsyncIterator, Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import urlsplit

import httpx2

from bot.core.errors import Stopped
from bot.core.secrets.redaction import REDACTED, redact_data
from bot.core.serial import dump_json

CONNECT_SECONDS = 10
READ_SECONDS = 24 * 3600
"""Stalls are found elsewhere, but some SDKs replace an absent limit with a short one of their own."""
HARMLESS_HEADER = re.compile(
    r"accept.*|content-.*|date|server|user-agent|retry-after.*|.*(request-?id|ratelimit.*|errortype)"
    r"|anthropic-(version|beta)|x-stainless-.*|x-vertex-ai-.*"
)
"""The debug log hides the value of every other header."""
_numbers = itertools.count(1)


@dataclass
class Exchange:
    """What was sent and received in one attempt at a request."""

    on_bytes: Callable[[], None]
    debug_log: Path | None
    number: int = field(default_factory=lambda: next(_numbers))
    sent_bytes: int = 0
    status: int | None = None
    content_type: str = ""
    pieces: int = 0
    """How many pieces of output have come, each of about one token."""
    received: bytearray = field(default_factory=bytearray)
    """Kept only for the debug log."""

    def record_request(self, url: str, headers: Mapping[str, object], body: bytes) -> None:
        self.sent_bytes = len(body)
        if self.debug_log:
            parts = urlsplit(url)
            place = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
            self.log("request", url=place, headers=_hide_headers(headers), body=json.loads(body or "null"))

    def record_response(self, status: int, headers: Mapping[str, str]) -> None:
        self.status, self.content_type = status, headers.get("content-type", "")
        self.on_bytes()
        self.log("response", status=status, headers=_hide_headers(headers))

    def record_chunk(self, chunk: bytes) -> None:
        self.on_bytes()
        if self.debug_log:
            self.received += chunk

    def log(self, event: str, **details: object) -> None:
        """Append a line of JSON to the debug log, if there is one."""
        if self.debug_log is None:
            return
        entry = {"time": datetime.now(UTC).isoformat(), "attempt": self.number, "event": event, **details}
        try:
            with open(self.debug_log, "a", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                file.write(dump_json(redact_data(entry)) + "\n")
        except OSError as error:
            raise Stopped(f"Cannot write the debug log {self.debug_log}: {error.strerror}.") from None


current_exchange: ContextVar[Exchange] = ContextVar("current_exchange")


def create_http_client() -> httpx2.AsyncClient:
    """Create a client that reports to the current exchange.

    It follows no redirect, which would carry the key and the code to a host that the user never named.
    """
    return httpx2.AsyncClient(
        timeout=httpx2.Timeout(READ_SECONDS, connect=CONNECT_SECONDS),
        limits=httpx2.Limits(max_connections=None, max_keepalive_connections=100),
        follow_redirects=False,
        event_hooks={"request": [_observe_request], "response": [_observe_response]},
    )


async def _observe_request(request: httpx2.Request) -> None:
    exchange = current_exchange.get()
    if exchange.debug_log:
        request.headers["accept-encoding"] = "identity"  # The log gets the bytes before they are unpacked.
    exchange.record_request(str(request.url), request.headers, request.content)


async def _observe_response(response: httpx2.Response) -> None:
    exchange = current_exchange.get()
    exchange.record_response(response.status_code, response.headers)
    assert isinstance(response.stream, httpx2.AsyncByteStream)
    response.stream = _ObservedStream(response.stream, exchange)


class _ObservedStream(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream, exchange: Exchange) -> None:
        self._stream, self._exchange = stream, exchange

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for chunk in self._stream:
            self._exchange.record_chunk(chunk)
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()


def _hide_headers(headers: Mapping[str, object]) -> dict[str, str]:
    shown = {}
    for name, value in headers.items():
        text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
        shown[name.lower()] = text if HARMLESS_HEADER.fullmatch(name.lower()) else REDACTED
    return shown
