"""Retries requests to one endpoint, and decides whether an error fails an agent or stops the run."""

import math
import time
from collections.abc import Callable, Collection
from contextlib import AbstractAsyncContextManager
from dataclasses import replace
from pathlib import Path

from bot.core.data.conversation import Conversation, Effort, Reply, drop_reasoning
from bot.core.data.usage import Usage
from bot.core.errors import AgentFailed
from bot.core.secrets.redaction import redact
from bot.core.settings.config import Config
from bot.models.adapter.transport import Attempt, Transport
from bot.models.endpoints import Endpoint
from bot.models.errors import ContextFull, ErrorKind, ProviderError, Stalled
from bot.models.names import ModelName
from bot.models.prices import is_billed
from bot.models.profiles import choose_effort, find_profile
from bot.models.providers import AZURE, Api
from bot.models.stalls import ExcuseWait, RequestProgress
from bot.models.throttle import Throttle
from bot.models.truncation import find_dropped_task, find_truncation, looks_cut_to_window, pad_conversation
from bot.models.warmup import CacheWarmup, list_shared_prefixes

ATTEMPTS = 10
FIRST_CONTACT_ATTEMPTS = 3
"""A URL that has never answered is more likely wrong than down."""
MAX_RETRY_AFTER_SECONDS = 300
MAX_MESSAGE_LENGTH = 500
MAX_STALLED_ROUNDS = 3
"""Requests that stall together count as one round, since one brief outage may explain them all."""
FLEX_SLOWDOWNS = 30
"""A flex tier turns requests away whenever it is short of capacity, so it gets about 25 minutes."""
RETRIED = (ErrorKind.TRANSIENT, ErrorKind.UNREACHABLE, ErrorKind.BUSY)
LOGIN_ADVICE = {
    Api.AZURE: "Set AZURE_OPENAI_API_KEY, or log in with `az login`.",
    Api.BEDROCK: "Set AWS_REGION, and either log in to AWS or set AWS_BEARER_TOKEN_BEDROCK.",
    Api.VERTEX: "Set GOOGLE_CLOUD_PROJECT, and log in with `gcloud auth application-default login`.",
}
ADVICE = {
    ErrorKind.QUOTA: "The account's quota is spent: add credit or raise its limit.",
    ErrorKind.WORKSPACE: "Set ANTHROPIC_WORKSPACE_ID to the id of a workspace, which starts with wrkspc_.",
    ErrorKind.TRUNCATED: "Give the server a larger context window: start Ollama with "
    "OLLAMA_CONTEXT_LENGTH=65536, or llama.cpp with --ctx-size 65536.",
}
Timed = Callable[[], AbstractAsyncContextManager[ExcuseWait]]


class EndpointClient:
    """Sends all of the requests that a run makes to one endpoint."""

    def __init__(
        self,
        endpoint: Endpoint,
        config: Config,
        required_models: Collection[ModelName],
        without_flex: set[ModelName],
    ) -> None:
        """If one of `required_models` turns out to be unusable, the whole run stops.

        A model that turns out to have no flex tier is added to `without_flex`.
        """
        self._endpoint = endpoint
        self._required_models = required_models
        self._without_flex = without_flex
        self._transport = Transport(endpoint, Path(config.debug_log) if config.debug_log else None)
        self._throttle = Throttle(config.retry_seconds)
        self._max_slowdowns = FLEX_SLOWDOWNS if config.flex and endpoint.operator.flex else ATTEMPTS
        self._warmup = CacheWarmup()
        self._efforts: dict[ModelName, tuple[Effort, ...]] = {}
        self._load_failures: dict[ModelName, ProviderError] = {}
        self._stalls = self._stalled_rounds = 0
        """Both count from the last reply."""
        self._round_ended = -math.inf

    def load(self, name: ModelName) -> None:
        """Get ready for the model's first request, which reports any failure. This blocks."""
        self._efforts[name] = find_profile(name.name).efforts
        try:
            self._transport.load(name)
        except ProviderError as failure:
            self._load_failures[name] = failure

    async def reply(
        self,
        name: ModelName,
        conversation: Conversation,
        effort: Effort | None,
        flex: bool,
        stall_seconds: float,
        timed: Timed,
        on_broken: Callable[[Usage], None],
    ) -> Reply:
        """Send a request until it is answered or an error is final. See `Models.reply`."""
        billed = is_billed(self._endpoint, name.name)
        prefixes = list_shared_prefixes(name.name, conversation) if billed else []
        failed_at: list[float] = []  # when each failed attempt was sent
        while True:
            try:
                async with (
                    self._warmup.take_turn(prefixes) as begun,
                    self._throttle.slot(),
                    timed() as excuse,
                ):
                    progress = RequestProgress(excuse, flex and name not in self._without_flex)
                    sent_at, effort_sent = progress.sent_at, choose_effort(effort, self._efforts[name])
                    attempt = Attempt(
                        name, conversation, effort_sent, stall_seconds, progress, begun, on_broken
                    )
                    reply = await self._send(attempt)
            except Stalled as stall:
                raise self._handle_stall(name, stall, sent_at) from None
            except ProviderError as caught:
                failure = caught
            else:
                self._throttle.record_reply(sent_at)
                self._stalls = self._stalled_rounds = 0
                return reply
            if self._drop_rejected_feature(attempt, failure):
                continue
            if failure.kind is ErrorKind.BUSY:
                self._throttle.slow_down(sent_at, failure.retry_after)
            else:
                failed_at.append(sent_at)
            if error := self._find_final_error(name, failure, failed_at):
                raise error
            if failure.kind is not ErrorKind.BUSY:
                await self._throttle.back_off(len(failed_at), failure.retry_after)

    async def close(self) -> None:
        await self._transport.close()

    async def _send(self, attempt: Attempt) -> Reply:
        if failure := self._load_failures.get(attempt.name):
            raise failure
        reply = await self._transport.send(attempt)
        if problem := await self._find_truncation(attempt, reply.usage):
            attempt.on_broken(reply.usage)
            raise ProviderError(ErrorKind.TRUNCATED, problem)
        return reply

    async def _find_truncation(self, attempt: Attempt, usage: Usage) -> str | None:
        """Explain how the server cut the prompt short, if it did. In doubt, Ollama gets a second request."""
        endpoint, conversation = self._endpoint, attempt.conversation
        if endpoint.official or endpoint.provider.is_cloud:
            return None
        if (problem := find_truncation(conversation, usage)) or not endpoint.is_ollama:
            return problem
        if looks_cut_to_window(usage):
            progress = replace(attempt.progress, begun=False, heard_at=time.monotonic())
            longer = replace(attempt, conversation=pad_conversation(conversation), progress=progress)
            counted = (await self._transport.send(longer)).usage
            attempt.on_broken(counted)
            if counted.input_tokens <= usage.input_tokens:
                return f"the server reads only {usage.input_tokens:,} tokens of a longer prompt"
        return find_dropped_task(conversation, usage)

    def _drop_rejected_feature(self, attempt: Attempt, failure: ProviderError) -> bool:
        """Remove the effort, tier or earlier reasoning that was rejected. Returns whether to retry."""
        name = attempt.name
        if failure.kind is ErrorKind.EFFORT and attempt.effort:
            self._efforts[name] = tuple(other for other in self._efforts[name] if other != attempt.effort)
            return True
        if failure.kind is ErrorKind.FLEX and attempt.progress.flex:
            self._without_flex.add(name)
            return True
        return failure.kind is ErrorKind.REASONING and drop_reasoning(attempt.conversation)

    def _advise_on_credentials(self) -> str:
        endpoint = self._endpoint
        if not endpoint.may_authenticate and (endpoint.provider.key_variable() or endpoint.provider.is_cloud):
            return "It got no key: `send_key` is off, or a repository that is not `trusted` named it."
        if endpoint.uses_login:
            return LOGIN_ADVICE[endpoint.provider.api]
        variable = endpoint.key_variable or endpoint.provider.key_variables[0]
        return f"Set {variable} to a key that this server accepts."

    def _handle_stall(self, name: ModelName, stall: Stalled, sent_at: float) -> Exception:
        """Return the error to raise for a stall. It stops the run once every request keeps stalling."""
        self._stalls += 1
        if sent_at >= self._round_ended:
            self._stalled_rounds, self._round_ended = self._stalled_rounds + 1, time.monotonic()
        if self._stalls < ATTEMPTS or self._stalled_rounds < MAX_STALLED_ROUNDS:
            return stall
        return self._throttle.stop(
            f"{name} {stall}, {self._stalls} times with no reply to any request. "
            "Try again later, or raise stall_seconds if the server is only slow."
        )

    def _find_final_error(
        self, name: ModelName, failure: ProviderError, failed_at: list[float]
    ) -> Exception | None:
        """Return the error to raise, or None if the request should be retried."""
        message = f"{name} at {self._endpoint}: {' '.join(redact(str(failure)).split())[:MAX_MESSAGE_LENGTH]}"
        if advice := self._find_reason_to_stop(name, failure, failed_at):
            return self._throttle.stop(f"{message.removesuffix('.')}. {advice}")
        if failure.kind is ErrorKind.CONTEXT:
            return ContextFull(f"the context window is full: {message}")
        if failure.kind not in RETRIED or len(failed_at) >= ATTEMPTS:
            return AgentFailed(message)
        return None

    def _find_reason_to_stop(
        self, name: ModelName, failure: ProviderError, failed_at: list[float]
    ) -> str | None:
        """Return advice for the user if every request would fail in this way, or else None."""
        answered = self._throttle.last_answered
        # A request that keeps failing while others are answered is itself at failure.
        all_fail = len(failed_at) >= ATTEMPTS and answered < failed_at[ATTEMPTS // 2]
        match failure.kind:
            case ErrorKind.KEY:
                return self._advise_on_credentials()
            case ErrorKind.MODEL if name in self._required_models:
                return "Check the model's name, that the key may use it, and the URL (most end in /v1)."
            case ErrorKind.FORMAT if name in self._required_models:
                return f"Name it {'azure' if name.provider == AZURE else 'openai'}-responses:{name.name}."
            case ErrorKind.UNREACHABLE if answered == -math.inf and len(failed_at) >= FIRST_CONTACT_ATTEMPTS:
                return "Check the URL, and that the server is running."
            case ErrorKind.BUSY | ErrorKind.TRANSIENT if failure.retry_after > MAX_RETRY_AFTER_SECONDS:
                return f"The provider asks for a wait of {failure.retry_after:.0f} s; try again after it."
            case ErrorKind.BUSY if self._throttle.slowdowns >= self._max_slowdowns:
                return "The provider stays too busy; try again later."
            case ErrorKind.TRANSIENT | ErrorKind.UNREACHABLE if all_fail:
                return f"The provider is still down after {ATTEMPTS} attempts; try again later."
        return ADVICE.get(failure.kind)
