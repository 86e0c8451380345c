"""Streams one request through its maker's SDK."""

import asyncio
import json
from collections.abc import Callable
from typing import Any

import httpx2
import msgspec

from bot.models.endpoints import Endpoint
from bot.models.errors import Stalled
from bot.models.faults import Cause, Fault, fault_of
from bot.models.loading import load
from bot.models.names import OPENAI

CONNECT_SECONDS = 10
LARGEST_EVENT = 32 * 2**20
NO_KEY = "none"
"""The SDKs demand a key, and without one would look for the user's other credentials."""


class Transport:
    """Posts bodies as they are and reads events untyped: the SDKs' models cost more CPU than all the rest."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        client, self._status_error, self._connection_error = load(
            endpoint.maker.name,
            "AsyncOpenAI" if endpoint.maker == OPENAI else "AsyncAnthropic",
            "APIStatusError",
            "APIConnectionError",
        )
        credential = "auth_token" if endpoint.key_variable == "ANTHROPIC_AUTH_TOKEN" else "api_key"
        base, _, query = endpoint.url.partition("?")  # The SDKs would put a request's path after it.
        self._base = base.rstrip("/")  # Given only a path, the SDKs rebuild the URL for every request.
        self._client = client(
            base_url=base,
            default_query=dict(httpx2.QueryParams(query)),
            max_retries=0,
            timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),
            **{credential: endpoint.key or NO_KEY},
        )

    async def stream(
        self, path: str, body: bytes, take: Callable[[dict[str, Any]], None], stall_seconds: float
    ) -> None:
        """Hands each event to `take`. Raises Fault or Stalled."""
        try:
            async with asyncio.timeout(stall_seconds or None) as watchdog:
                response = await self._post(path, body)
                try:
                    async for event in httpx2.EventSource(response, LARGEST_EVENT):
                        if stall_seconds and not watchdog.expired():
                            watchdog.reschedule(asyncio.get_running_loop().time() + stall_seconds)
                        if event.data.strip() not in ("", "[DONE]"):
                            take(_decoded(event.data))
                finally:
                    await response.aclose()
        except TimeoutError:
            raise Stalled(f"stalled: {self._endpoint} sent nothing for {stall_seconds:g} s") from None
        except httpx2.SSEError as error:
            raise Fault(Cause.UNREACHABLE, f"its answer is not a model's stream: {error}") from None
        except (httpx2.RequestError, self._connection_error, OSError) as error:
            raise Fault(Cause.TRANSIENT, f"the connection broke: {error!r}") from None

    async def close(self) -> None:
        await self._client.close()

    async def _post(self, path: str, body: bytes) -> httpx2.Response:
        try:
            # A redirect would carry the key and the code to a host that the user never named.
            response: httpx2.Response = await self._client.post(
                self._base + path,
                content=body,
                cast_to=httpx2.Response,
                stream=True,
                options={"follow_redirects": False},
            )
        except self._status_error as error:
            raise fault_of(error.body, error.status_code, error.response.headers) from None
        except self._connection_error as error:
            absent = isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout)
            cause = Cause.UNREACHABLE if absent else Cause.TRANSIENT
            raise Fault(cause, f"the connection failed: {error.__cause__ or error!r}") from None
        return response


def encoded(body: object) -> bytes:
    try:
        return msgspec.json.encode(body)
    except UnicodeEncodeError:  # at half of a surrogate pair in a prompt, which no provider accepts
        return json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")


def _decoded(data: str) -> dict[str, Any]:
    event = msgspec.json.decode(data, type=dict[str, Any])
    if event.get("error") or event.get("type") == "error":
        raise fault_of(event)
    return event
