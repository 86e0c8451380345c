"""Makes one attempt at a request through pydantic-ai, and reads the streamed reply."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import httpx2
from pydantic_ai import exceptions
from pydantic_ai.direct import model_request_stream
from pydantic_ai.models import Model

from bot.core.data.conversation import Conversation, Effort, Reply
from bot.core.data.usage import BYTES_PER_TOKEN, Usage
from bot.core.errors import RunError
from bot.models.adapter.clients import create_model
from bot.models.adapter.messages import convert_messages, convert_tools_and_system, read_reply
from bot.models.adapter.settings import choose_settings
from bot.models.adapter.traffic import Exchange, create_http_client, current_exchange
from bot.models.endpoints import Endpoint
from bot.models.errors import ErrorKind, ProviderError, Stalled, classify_error
from bot.models.names import ModelName
from bot.models.stalls import RequestProgress, StallDetector

_KIND_BY_CATEGORY = {
    exceptions.ModelContextWindowExceededError: ErrorKind.CONTEXT,
    exceptions.ModelQuotaExceededError: ErrorKind.QUOTA,
}


@dataclass(frozen=True)
class Attempt:
    """One attempt at a request, and who is told how it goes."""

    name: ModelName
    conversation: Conversation
    effort: Effort | None
    stall_seconds: float
    progress: RequestProgress
    on_begun: Callable[[], None]
    """Called when the model starts to write."""
    on_broken: Callable[[Usage], None]
    """Gets an estimate of what an unfinished reply may cost."""


class Transport:
    """The connection to one endpoint."""

    def __init__(self, endpoint: Endpoint, debug_log: Path | None) -> None:
        self._endpoint, self._debug_log = endpoint, debug_log
        self._http = create_http_client()
        self._models: dict[ModelName, Model] = {}
        self._stalls = StallDetector()

    def load(self, name: ModelName) -> None:
        """Import the model's SDK and find its credentials, which blocks. Raises ProviderError."""
        try:
            self._models[name] = create_model(name, self._endpoint, self._http)
        except Exception as error:
            # Each cloud's SDK has errors of its own for a missing login, region or project.
            if not self._endpoint.provider.is_cloud:
                raise
            raise ProviderError(ErrorKind.KEY, str(error)) from None

    async def send(self, attempt: Attempt) -> Reply:
        """Return the whole reply, or raise ProviderError or Stalled."""
        exchange = Exchange(attempt.progress.record_bytes, self._debug_log)
        token = current_exchange.set(exchange)
        try:
            reply = await self._stream(attempt, exchange)
        except BaseException as error:
            # A request that was turned away costs nothing.
            if exchange.pieces or not isinstance(error, ProviderError):
                attempt.on_broken(Usage(0, exchange.sent_bytes // BYTES_PER_TOKEN, exchange.pieces))
            exchange.log("failure", error=repr(error), received=exchange.received.decode(errors="replace"))
            raise
        finally:
            current_exchange.reset(token)
        exchange.log("reply", reply=reply, received=exchange.received.decode(errors="replace"))
        return reply

    async def close(self) -> None:
        await self._http.aclose()

    async def _stream(self, attempt: Attempt, exchange: Exchange) -> Reply:
        model, conversation, progress = self._models[attempt.name], attempt.conversation, attempt.progress
        messages, parameters = convert_messages(conversation, model), convert_tools_and_system(conversation)
        settings = choose_settings(model, self._endpoint, conversation, attempt.effort, progress.flex)
        try:
            async with (
                self._stalls.watch(progress, attempt.stall_seconds),
                model_request_stream(
                    model,
                    messages,
                    model_settings=settings,
                    model_request_parameters=parameters,
                    instrument=False,
                ) as stream,
            ):
                async for _ in stream:
                    if not exchange.pieces:
                        attempt.on_begun()
                    exchange.pieces += 1
                    progress.record_output()
        except TimeoutError:
            raise Stalled(f"stalled: {self._endpoint} sent nothing for {attempt.stall_seconds:g} s") from None
        except RunError:
            raise
        except Exception as error:
            raise _classify_failure(error, exchange, self._endpoint) from None
        if reply := read_reply(stream.get(), conversation, exchange.sent_bytes):
            return reply
        raise ProviderError(ErrorKind.TRANSIENT, "the stream ended before the reply did")


def _classify_failure(error: Exception, exchange: Exchange, endpoint: Endpoint) -> ProviderError:
    """Turn what pydantic-ai or an SDK raised into a ProviderError."""
    status = exchange.status
    if status and 300 <= status < 400:
        return classify_error("a redirect, which is never followed", status)
    if status and status < 300 and "text/event-stream" not in exchange.content_type:
        return ProviderError(
            ErrorKind.UNREACHABLE, f"its answer is not a model's stream: {exchange.content_type}"
        )
    match error:
        case exceptions.ModelConnectionError() if not exchange.sent_bytes and endpoint.uses_login:
            return ProviderError(ErrorKind.KEY, error.message)
        case exceptions.ModelConnectionError() | httpx2.RequestError():
            absent = getattr(error, "phase", None) == "connect"
            kind = ErrorKind.UNREACHABLE if absent else ErrorKind.TRANSIENT
            return ProviderError(kind, f"the connection failed: {_find_first_cause(error)!r}")
        case exceptions.ModelAPIError() if exchange.sent_bytes:
            return _classify_api_error(error)
    if not exchange.sent_bytes:  # Either the login could not be renewed, or the request could not be built.
        refused = isinstance(error, exceptions.UserError | exceptions.ModelRequestRejectedError)
        is_login = isinstance(error, exceptions.ModelAuthenticationError) or not refused
        return ProviderError(
            ErrorKind.KEY if endpoint.uses_login and is_login else ErrorKind.REQUEST, str(error)
        )
    # The SDKs do not validate events, so one of the wrong shape can raise anything.
    return ProviderError(ErrorKind.TRANSIENT, f"the stream is malformed: {error!r}")


def _classify_api_error(error: exceptions.ModelAPIError) -> ProviderError:
    """Classify by the provider's words and status, and then by what pydantic-ai knows of that provider."""
    if isinstance(error, exceptions.ModelHTTPError):
        failure = classify_error(error.body, error.status_code, error.headers)
    else:
        failure = classify_error(error.body or {"message": error.message, "code": error.provider_error_code})
    failure.retry_after = failure.retry_after or error.retry_after or 0
    # OpenRouter's 402 for too many requests in flight is a pause, though it looks like a spent quota.
    if getattr(error, "status_code", None) != 402:
        known = (kind for category, kind in _KIND_BY_CATEGORY.items() if isinstance(error, category))
        failure.kind = next(known, failure.kind)
    return failure


def _find_first_cause(error: BaseException) -> BaseException:
    return _find_first_cause(error.__cause__) if error.__cause__ else error
