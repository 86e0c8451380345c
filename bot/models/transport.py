"""Sends one request through the provider's SDK and reads the streamed reply."""

import asyncio
import json
import secrets
from collections.abc import Callable
from dataclasses import replace
from importlib import import_module
from typing import Any

import httpx2
import msgspec
from msgspec import structs

from bot.core.data.conversation import Conversation, Effort, Reply
from bot.core.data.usage import BYTES_PER_TOKEN, Usage
from bot.models.endpoints import Endpoint
from bot.models.errors import ErrorKind, ProviderError, Stalled, classify_error
from bot.models.names import OPENAI
from bot.models.wires import WireFormat

CONNECT_SECONDS = 10
MAX_EVENT_BYTES = 32 * 2**20
NO_KEY = "none"
"""The SDKs demand a key, and without one would look for the user's other credentials."""


class Transport:
    """The HTTP connection to one endpoint.

    It posts plain JSON and reads events as dictionaries, because the SDKs' typed models are slow.
    """

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        # Each SDK takes about a second to import, so only the one in use is loaded.
        sdk = import_module(endpoint.provider.name)
        client = sdk.AsyncOpenAI if endpoint.provider == OPENAI else sdk.AsyncAnthropic
        self._status_error, self._connection_error = sdk.APIStatusError, sdk.APIConnectionError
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

    async def send(
        self,
        wire: WireFormat,
        model: str,
        conversation: Conversation,
        effort: Effort | None,
        stall_seconds: float,
        on_broken: Callable[[Usage], None],
    ) -> Reply:
        """Make one attempt at a request and return the whole reply.

        Raises ProviderError or Stalled. `on_broken` gets an estimate of what an unfinished reply may cost.
        """
        body = _encode_body(wire.build_request(model, conversation, effort))
        reader = wire.new_reader()
        events = 0

        def on_event(event: dict[str, Any]) -> None:
            nonlocal events
            events += 1
            reader.add_event(event)

        try:
            await self._stream(wire.path, body, on_event, stall_seconds)
            reply = reader.build_reply()
            if reply is None:
                raise ProviderError(ErrorKind.TRANSIENT, "the stream ended before the reply did")
            return _make_call_ids_unique(
                structs.replace(reply, usage=_complete_usage(reply, len(body))), conversation
            )
        except BaseException as error:
            if events or not isinstance(
                error, ProviderError
            ):  # A request that was turned away costs nothing.
                on_broken(Usage(input_tokens=len(body) // BYTES_PER_TOKEN, output_tokens=events))
            # Events are read untyped, so this is how one of the wrong shape shows.
            if isinstance(
                error, msgspec.DecodeError | KeyError | TypeError | AttributeError | RecursionError
            ):
                raise ProviderError(ErrorKind.TRANSIENT, f"the stream is malformed: {error!r}") from error
            raise

    async def close(self) -> None:
        await self._client.close()

    async def _stream(
        self, path: str, body: bytes, on_event: Callable[[dict[str, Any]], None], stall_seconds: float
    ) -> None:
        """Post the body and pass each event to `on_event`. Raises ProviderError or Stalled."""
        try:
            async with asyncio.timeout(stall_seconds or None) as watchdog:
                response = await self._post(path, body)
                try:
                    async for event in httpx2.EventSource(response, MAX_EVENT_BYTES):
                        if stall_seconds and not watchdog.expired():
                            watchdog.reschedule(asyncio.get_running_loop().time() + stall_seconds)
                        if event.data.strip() not in ("", "[DONE]"):
                            on_event(_decode_event(event.data))
                finally:
                    await response.aclose()
        except TimeoutError:
            raise Stalled(f"stalled: {self._endpoint} sent nothing for {stall_seconds:g} s") from None
        except httpx2.SSEError as error:
            raise ProviderError(
                ErrorKind.UNREACHABLE, f"its answer is not a model's stream: {error}"
            ) from None
        except (httpx2.RequestError, self._connection_error, OSError) as error:
            raise ProviderError(ErrorKind.TRANSIENT, f"the connection broke: {error!r}") from None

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
            raise classify_error(error.body, error.status_code, error.response.headers) from None
        except self._connection_error as error:
            absent = isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout)
            cause = ErrorKind.UNREACHABLE if absent else ErrorKind.TRANSIENT
            raise ProviderError(cause, f"the connection failed: {error.__cause__ or error!r}") from None
        return response


def _encode_body(body: object) -> bytes:
    try:
        return msgspec.json.encode(body)
    except UnicodeEncodeError:  # at half of a surrogate pair in a prompt, which no provider accepts
        return json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")


def _decode_event(data: str) -> dict[str, Any]:
    event = msgspec.json.decode(data, type=dict[str, Any])
    if event.get("error") or event.get("type") == "error":
        raise classify_error(event)
    return event


def _complete_usage(reply: Reply, sent: int) -> Usage:
    """Return the reply's usage, estimated from sizes if the server reports none, so that budgets hold."""
    usage = reply.usage
    written = len(reply.text) + sum(len(call.name + call.arguments) for call in reply.calls)
    cached = usage.cache_read_tokens + usage.cache_write_tokens
    if not usage.tokens:
        usage = replace(
            usage, input_tokens=sent // BYTES_PER_TOKEN, output_tokens=written // BYTES_PER_TOKEN + 1
        )
    return replace(usage, requests=1, input_tokens=max(usage.input_tokens, cached))


def _make_call_ids_unique(reply: Reply, conversation: Conversation) -> Reply:
    """Replace missing and repeated tool call ids. Some servers send none, or restart them in each reply."""
    earlier = (message for message in conversation.messages if isinstance(message, Reply))
    taken = {"", *(call.id for message in earlier for call in message.calls)}
    calls = []
    for call in reply.calls:
        # Nine letters and digits, which is all that Mistral's chat templates accept.
        calls.append(structs.replace(call, id=f"c{secrets.token_hex(4)}") if call.id in taken else call)
        taken.add(call.id)
    return structs.replace(reply, calls=tuple(calls))
