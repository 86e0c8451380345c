"""Runs a script: passes its agent() calls to a host, and their outcomes back one at a time."""

import asyncio
from collections import Counter, deque
from dataclasses import dataclass
from typing import Any, Protocol

from bot.core.errors import Refused, RunError, Waiting
from bot.core.library import Library
from bot.core.settings.config import Config
from bot.workflow.catalogue.lookup import load_nested_script
from bot.workflow.js.options import AgentCall, BadCall, check_workflow_options, parse_call
from bot.workflow.js.realm import (
    MAX_DEPTH,
    MEMORY_BYTES,
    Realm,
    ScriptEvent,
    encode_message,
    is_too_deep,
    open_realm,
)
from bot.workflow.js.script import Script
from bot.workflow.js.sources import SourceMap

MAX_ARGS_BYTES = 64 << 20
EVENTS_BETWEEN_PAUSES = 1000
UNDEFINED: Any = object()
"""The `args` of a script that was given none."""


@dataclass(frozen=True, slots=True)
class CallOutcome:
    """The result of one agent() call. `ticket` is the number that identifies the call."""

    ticket: int
    value: object = None
    error: str | None = None
    """Why the agent failed. The call resolves to null, or to Helix's string."""
    stop: RunError | None = None
    """A run-level error. The call throws, and ends its parallel() or pipeline()."""


class ScriptHost(Protocol):
    """Runs a script's agent() calls, and receives its phases and log lines."""

    def submit(self, ticket: int, call: AgentCall) -> None:
        """Queue an agent() call without raising. Ticket numbers increase, but may skip values."""

    async def next(self) -> CallOutcome:
        """Wait for the next outcome. The host picks the order, which makes a replay deterministic."""

    def phase(self, title: str) -> None:
        """Record that the script has entered a phase."""

    def log(self, line: str) -> None:
        """Record a line of the script's log."""

    def spent(self) -> int:
        """Return the tokens that `budget.spent()` reports. Called at the start and after each outcome."""


async def run_script(
    script: Script, args: object, host: ScriptHost, library: Library, config: Config
) -> object:
    """Run a script to its end and return its result. Calls that it never awaited stay with the host."""
    driver = _Driver(script, host, library, config)
    start = await asyncio.to_thread(driver.encode_start_message, args, host.spent())
    async with open_realm(config.script_seconds, driver.sources.prelude_offset) as realm:
        return await driver.run(realm, start)


class _Driver:
    """Exchanges messages between one running script and its host."""

    def __init__(self, script: Script, host: ScriptHost, library: Library, config: Config) -> None:
        self.script = script
        self.host = host
        self.library = library
        self.config = config
        self.sources = SourceMap(script)
        self.spent = 0
        self.in_flight = 0
        self.answers: deque[bytes] = deque()
        """Answers that need no host. They are sent first, so that their order never depends on timing."""
        self.stops: list[RunError] = []
        self.nested: dict[bytes, Script] = {}
        self.unreported: Counter[str] = Counter()
        """Why calls were rejected. The realm cannot tell us of a rejection that nothing awaits."""

    def encode_start_message(self, args: object, spent: int) -> bytes:
        """Return the message that starts the script, or raise Refused if `args` cannot be sent."""
        self.spent = spent
        script = self.sources.register(self.script)
        start = {"kind": "start", "script": script, "budget": self.config.budget, "spent": spent}
        try:
            message = encode_message(start if args is UNDEFINED else {**start, "args": args})
        except RecursionError:
            message = None
        except (TypeError, ValueError) as problem:
            raise Refused(f"args is not JSON: {problem}.") from None
        if message and len(message) > MAX_ARGS_BYTES:
            raise Refused(f"args is over the limit of {MAX_ARGS_BYTES >> 20} MiB. Split the work into runs.")
        if not message or is_too_deep(args):
            raise Refused(f"args is nested more than {MAX_DEPTH} deep.")
        return message

    async def run(self, realm: Realm, message: bytes) -> object:
        reset_timer = True
        while True:
            for count, event in enumerate(await realm.exchange(message, reset_timer=reset_timer), 1):
                if event[0] == "done":
                    self.log_unawaited_calls()
                    return event[1]
                await self.handle(event)
                if count % EVENTS_BETWEEN_PAUSES == 0:
                    await asyncio.sleep(0)
            message, reset_timer = await self.next_message()

    def log_unawaited_calls(self) -> None:
        for reason in +self.unreported:
            self.host.log(f"A call was rejected: {reason}")
        if self.in_flight:
            self.host.log(f"The script returned without awaiting {self.in_flight:,} of its agent() calls.")

    def reject(self, ticket: int, problem: Exception) -> bytes:
        """Return the message that makes a call throw in the script."""
        self.unreported[str(problem)] += 1
        return self.encode_answer(ticket, rejection=str(problem))

    async def next_message(self) -> tuple[bytes, bool]:
        """Wait for the next message for the script. Return it, and whether it resets the time limit.

        Only an agent's result does, so that a loop that retries rejected calls runs out of time.
        """
        if self.answers:
            return self.answers.popleft(), False
        if not self.in_flight:
            reason = "The script waits for a promise that can never settle: no agent is running."
            raise RunError(self.sources.locate_error(reason, ""))
        outcome = await self.host.next()
        self.in_flight -= 1
        self.spent = self.host.spent()
        if outcome.stop is None:
            value = outcome.value if outcome.error is None else None
            return self.encode_answer(outcome.ticket, value=value, failure=outcome.error), True
        self.stops.append(outcome.stop)
        name = "Waiting" if isinstance(outcome.stop, Waiting) else "Stopped"
        stop = {"name": name, "index": len(self.stops) - 1}
        return self.encode_answer(outcome.ticket, rejection=str(outcome.stop), stop=stop), False

    def encode_answer(self, ticket: int, **fields: object) -> bytes:
        blank = {"value": None, "failure": None, "rejection": None, "stop": None}
        return encode_message({"kind": "settle", "ticket": ticket, "spent": self.spent, **blank, **fields})

    async def handle(self, event: ScriptEvent) -> None:
        match event:
            case ["agent", ticket, prompt, options, phase]:
                self.submit(ticket, prompt, options, phase)
            case ["workflow", ticket, reference, options]:
                self.answers.append(await self.load_nested(ticket, reference, options))
            case ["phase", title]:
                self.host.phase(title)
            case ["log", line, _]:
                self.host.log(str(line))
            case ["dropped", line, trace, message]:
                self.unreported[message] -= 1
                self.host.log(self.sources.locate_error(line, trace).partition("\n")[0])
            case ["failed", message, trace, stop]:
                raise (
                    RunError(self.sources.locate_error(message, trace)) if stop is None else self.stops[stop]
                )
            case ["limit", limit, trace]:
                raise RunError(self.sources.locate_error(self.describe_limit(limit), trace))

    def submit(self, ticket: int, prompt: object, options: object, phase: str | None) -> None:
        try:
            call = parse_call(prompt, options, phase)
        except BadCall as problem:
            self.answers.append(self.reject(ticket, problem))
        else:
            self.in_flight += 1
            self.host.submit(ticket, call)

    async def load_nested(self, ticket: int, reference: object, options: object) -> bytes:
        key = encode_message(reference)
        try:
            check_workflow_options(options)
            if key not in self.nested:
                self.nested[key] = await asyncio.to_thread(load_nested_script, self.library, reference)
        except (BadCall, Refused) as problem:
            return self.reject(ticket, problem)
        return self.encode_answer(ticket, value=self.sources.register(self.nested[key]))

    def describe_limit(self, limit: str) -> str:
        return {
            "time": f"The script computed for {self.config.script_seconds:g} s with no result from an agent. "
            "Look from here on for an endless loop or a runaway regular expression, or raise script_seconds.",
            "memory": f"The script ran out of memory: its limit is {MEMORY_BYTES >> 20} MiB.",
            "stack": "The script overflowed its stack. Look for endless recursion.",
        }[limit]
