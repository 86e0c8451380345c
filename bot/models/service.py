"""One endpoint as the whole run uses it: what is tried again, what fails an agent, and what stops the run."""

import math
import time
from collections.abc import Callable, Collection
from contextlib import AbstractAsyncContextManager

from bot.core.conversation import Conversation, Effort, Reply
from bot.core.errors import AgentFailed
from bot.core.secrets import redact
from bot.core.usage import Usage
from bot.models.endpoints import Endpoint
from bot.models.errors import ContextFull, Stalled
from bot.models.exchange import exchange
from bot.models.faults import Cause, Fault
from bot.models.names import ModelName
from bot.models.profiles import offered_tier, profile_of
from bot.models.throttle import Throttle
from bot.models.transport import Transport
from bot.models.wires import wire_of
from bot.models.wires.history import forget_reasoning

ATTEMPTS = 10
FIRST_CONTACT_ATTEMPTS = 3
"""A URL that has never answered is more likely wrong than down."""
LONGEST_RETRY_AFTER = 300
LONGEST_MESSAGE = 500
SILENT_ROUNDS = 3
"""Requests that stall together are one round, and may have met one passing fault."""
Timed = Callable[[], AbstractAsyncContextManager[object]]


class Service:
    def __init__(self, endpoint: Endpoint, retry_seconds: float, essential: Collection[ModelName]) -> None:
        """The run cannot go on without its `essential` models."""
        self._endpoint = endpoint
        self._essential = essential
        self._transport = Transport(endpoint)
        self._throttle = Throttle(retry_seconds)
        self._tiers: dict[ModelName, tuple[Effort, ...]] = {}
        self._stalls = self._silent_rounds = 0
        """Since the last reply."""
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
        wire = wire_of(name, self._endpoint)
        if name not in self._tiers:
            self._tiers[name] = profile_of(name.name).tiers
        failures: list[float] = []  # when each failed attempt was sent
        while True:
            try:
                async with self._throttle.slot(), timed():
                    sent_at = time.monotonic()
                    tier = offered_tier(effort, self._tiers[name])
                    reply = await exchange(
                        self._transport, wire, name.name, conversation, tier, stall_seconds, on_broken
                    )
            except Stalled as stall:
                raise self._after_stall(name, stall, sent_at) from None
            except Fault as caught:
                fault = caught
            else:
                self._throttle.replied(sent_at)
                self._stalls = self._silent_rounds = 0
                return reply
            if self._adapted(name, fault, tier, conversation):
                continue
            if fault.cause is Cause.BUSY:
                self._throttle.slow_down(sent_at, fault.retry_after)
            else:
                failures.append(sent_at)
            if error := self._final_error(name, fault, failures):
                raise error
            if fault.cause is not Cause.BUSY:
                await self._throttle.back_off(len(failures), fault.retry_after)

    async def close(self) -> None:
        await self._transport.close()

    def _adapted(
        self, name: ModelName, fault: Fault, tier: Effort | None, conversation: Conversation
    ) -> bool:
        """Gives up the part of the request that was refused, if the work can do without it."""
        if fault.cause is Cause.EFFORT and tier:
            self._tiers[name] = tuple(other for other in self._tiers[name] if other != tier)
            return True
        return fault.cause is Cause.REASONING and forget_reasoning(conversation)

    def _after_stall(self, name: ModelName, stall: Stalled, sent_at: float) -> Exception:
        """A few agents that stall may be at fault themselves. When all do, the provider is."""
        self._stalls += 1
        if sent_at >= self._round_ended:
            self._silent_rounds, self._round_ended = self._silent_rounds + 1, time.monotonic()
        if self._stalls < ATTEMPTS or self._silent_rounds < SILENT_ROUNDS:
            return stall
        return self._throttle.stop(
            f"{name} {stall}, {self._stalls} times with no reply to any request. "
            "Try again later, or raise stall_seconds if the server is only slow."
        )

    def _final_error(self, name: ModelName, fault: Fault, failures: list[float]) -> Exception | None:
        """None if the request is worth another attempt."""
        said = f"{name} at {self._endpoint}: {' '.join(redact(str(fault)).split())[:LONGEST_MESSAGE]}"
        if advice := self._reason_to_stop(name, fault, failures):
            return self._throttle.stop(f"{said.removesuffix('.')}. {advice}")
        if fault.cause is Cause.CONTEXT:
            return ContextFull(f"the context window is full: {said}")
        if (
            fault.cause in (Cause.MODEL, Cause.FORMAT, Cause.EFFORT, Cause.REASONING, Cause.REQUEST)
            or len(failures) >= ATTEMPTS
        ):
            return AgentFailed(said)
        return None

    def _reason_to_stop(self, name: ModelName, fault: Fault, failures: list[float]) -> str | None:
        answered = self._throttle.last_answered
        # A request that keeps failing while others are answered is itself at fault.
        all_fail = len(failures) >= ATTEMPTS and answered < failures[ATTEMPTS // 2]
        match fault.cause:
            case Cause.KEY if not self._endpoint.key and self._endpoint.maker.key_variable():
                return "It got no key: `send_key` is off, or a repository that is not `trusted` named it."
            case Cause.KEY:
                variable = self._endpoint.key_variable or self._endpoint.maker.key_variables[0]
                return f"Set {variable} to a key that this server accepts."
            case Cause.QUOTA:
                return "The account's quota is spent: add credit or raise its limit."
            case Cause.MODEL if name in self._essential:
                return "Check the model's name, that the key may use it, and the URL (most end in /v1)."
            case Cause.FORMAT if name in self._essential:
                return f"Name it openai-responses:{name.name}."
            case Cause.UNREACHABLE if answered == -math.inf and len(failures) >= FIRST_CONTACT_ATTEMPTS:
                return "Check the URL, and that the server is running."
            case Cause.BUSY | Cause.TRANSIENT if fault.retry_after > LONGEST_RETRY_AFTER:
                return f"The provider asks for a wait of {fault.retry_after:.0f} s; try again after it."
            case Cause.BUSY if self._throttle.slowdowns >= ATTEMPTS:
                return "The provider stays too busy; try again later."
            case Cause.TRANSIENT | Cause.UNREACHABLE if all_fail:
                return f"The provider is still down after {ATTEMPTS} attempts; try again later."
        return None
