"""Retries requests to one endpoint, and decides whether an error fails an agent or stops the run."""

import math
import time
from collections.abc import Callable, Collection
from contextlib import AbstractAsyncContextManager

from bot.core.data.conversation import Conversation, Effort, Reply
from bot.core.data.usage import Usage
from bot.core.errors import AgentFailed
from bot.core.secrets.redaction import redact
from bot.models.endpoints import Endpoint
from bot.models.errors import ContextFull, ErrorKind, ProviderError, Stalled
from bot.models.names import ModelName
from bot.models.profiles import choose_effort, find_profile
from bot.models.throttle import Throttle
from bot.models.transport import Transport
from bot.models.wires import choose_wire_format
from bot.models.wires.history import drop_reasoning

ATTEMPTS = 10
FIRST_CONTACT_ATTEMPTS = 3
"""A URL that has never answered is more likely wrong than down."""
MAX_RETRY_AFTER_SECONDS = 300
MAX_MESSAGE_LENGTH = 500
MAX_STALLED_ROUNDS = 3
"""Requests that stall together count as one round, since one brief outage may explain them all."""
NOT_RETRIED = (ErrorKind.MODEL, ErrorKind.FORMAT, ErrorKind.EFFORT, ErrorKind.REASONING, ErrorKind.REQUEST)
Timed = Callable[[], AbstractAsyncContextManager[object]]


class EndpointClient:
    """Sends all of the requests that a run makes to one endpoint."""

    def __init__(
        self, endpoint: Endpoint, retry_seconds: float, required_models: Collection[ModelName]
    ) -> None:
        """If one of `required_models` turns out to be unusable, the whole run stops."""
        self._endpoint = endpoint
        self._required_models = required_models
        self._transport = Transport(endpoint)
        self._throttle = Throttle(retry_seconds)
        self._efforts: dict[ModelName, tuple[Effort, ...]] = {}
        self._stalls = self._stalled_rounds = 0
        """Both count from the last reply."""
        self._round_ended = -math.inf

    async def reply(
        self,
        name: ModelName,
        conversation: Conversation,
        effort: Effort | None,
        stall_seconds: float,
        timed: Timed,
        on_broken: Callable[[Usage], None],
    ) -> Reply:
        """Send a request until it is answered or an error is final. See `Models.reply`."""
        wire = choose_wire_format(name, self._endpoint)
        if name not in self._efforts:
            self._efforts[name] = find_profile(name.name).efforts
        failed_at: list[float] = []  # when each failed attempt was sent
        while True:
            try:
                async with self._throttle.slot(), timed():
                    sent_at = time.monotonic()
                    effort_sent = choose_effort(effort, self._efforts[name])
                    reply = await self._transport.send(
                        wire, name.name, conversation, effort_sent, stall_seconds, on_broken
                    )
            except Stalled as stall:
                raise self._handle_stall(name, stall, sent_at) from None
            except ProviderError as caught:
                failure = caught
            else:
                self._throttle.record_reply(sent_at)
                self._stalls = self._stalled_rounds = 0
                return reply
            if self._drop_rejected_feature(name, failure, effort_sent, conversation):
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

    def _drop_rejected_feature(
        self, name: ModelName, failure: ProviderError, effort_sent: Effort | None, conversation: Conversation
    ) -> bool:
        """Remove the effort level or the earlier reasoning that was rejected. Returns whether to retry."""
        if failure.kind is ErrorKind.EFFORT and effort_sent:
            self._efforts[name] = tuple(other for other in self._efforts[name] if other != effort_sent)
            return True
        return failure.kind is ErrorKind.REASONING and drop_reasoning(conversation)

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
        if failure.kind in NOT_RETRIED or len(failed_at) >= ATTEMPTS:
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
            case ErrorKind.KEY if not self._endpoint.key and self._endpoint.provider.key_variable():
                return "It got no key: `send_key` is off, or a repository that is not `trusted` named it."
            case ErrorKind.KEY:
                variable = self._endpoint.key_variable or self._endpoint.provider.key_variables[0]
                return f"Set {variable} to a key that this server accepts."
            case ErrorKind.QUOTA:
                return "The account's quota is spent: add credit or raise its limit."
            case ErrorKind.MODEL if name in self._required_models:
                return "Check the model's name, that the key may use it, and the URL (most end in /v1)."
            case ErrorKind.FORMAT if name in self._required_models:
                return f"Name it openai-responses:{name.name}."
            case ErrorKind.UNREACHABLE if answered == -math.inf and len(failed_at) >= FIRST_CONTACT_ATTEMPTS:
                return "Check the URL, and that the server is running."
            case ErrorKind.BUSY | ErrorKind.TRANSIENT if failure.retry_after > MAX_RETRY_AFTER_SECONDS:
                return f"The provider asks for a wait of {failure.retry_after:.0f} s; try again after it."
            case ErrorKind.BUSY if self._throttle.slowdowns >= ATTEMPTS:
                return "The provider stays too busy; try again later."
            case ErrorKind.TRANSIENT | ErrorKind.UNREACHABLE if all_fail:
                return f"The provider is still down after {ATTEMPTS} attempts; try again later."
        return None
