"""Counts a run's agents by phase and state, reading only what is new in the journal."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import accumulate

from bot.journal.journal import Journal
from bot.journal.records import Call, CallState, Event, EventKind


@dataclass
class PhaseTally:
    """The agent calls of one phase, by state, and when the phase started and ended."""

    title: str | None
    calls: defaultdict[CallState, dict[str, Call]] = field(default_factory=lambda: defaultdict(dict))
    """Each state's calls by key, in the order that they reached it."""
    started: float | None = None
    ended: float | None = None

    @property
    def counts(self) -> Counter[CallState]:
        return Counter({state: len(calls) for state, calls in self.calls.items() if calls})

    @property
    def busy(self) -> bool:
        return bool(self.calls[CallState.RUNNING] or self.calls[CallState.QUEUED])


class Tally:
    """Running counts of a run's agent calls, for the progress display."""

    def __init__(self, journal: Journal) -> None:
        self.record = journal.record
        self.phases: dict[str | None, PhaseTally] = {}
        self.current: PhaseTally | None = None
        """The phase that the script last named."""
        self.counts: Counter[CallState] = Counter()
        self.running: dict[str, Call] = {}
        self.replayed = self.peak = 0
        self._journal = journal
        self._known: dict[str, Call] = {}
        self._events = self._revision = 0

    def update(self) -> tuple[list[Event], list[Call]]:
        """Count the events and calls that are new or changed since the last update, and return them."""
        events = self._journal.events(self._events)
        self._events += len(events)
        for event in events:
            if event.kind is EventKind.PHASE:
                self.current = self._phase(event.text)
        calls, self._revision = self._journal.calls_since(self._revision)
        # A call that ran since the last update has either changed or is running still.
        self.peak = max(
            self.peak, count_peak_agents((self.running | {call.key: call for call in calls}).values())
        )
        for call in sorted(calls, key=lambda call: call.number):
            self._add(call)
        return events, calls

    def _phase(self, title: str | None) -> PhaseTally:
        if title not in self.phases:
            self.phases[title] = PhaseTally(title)
        return self.phases[title]

    def _add(self, call: Call) -> None:
        if before := self._known.get(call.key):
            if before.state is not call.state:  # Else its row keeps its place.
                del self.phases[before.phase].calls[before.state][call.key]
                self.running.pop(call.key, None)
            self.counts[before.state] -= 1
            self.replayed -= before.cached
        phase = self._phase(call.phase)
        self._known[call.key] = phase.calls[call.state][call.key] = call
        self.counts[call.state] += 1
        self.replayed += call.cached
        if call.state is CallState.RUNNING:
            self.running[call.key] = call
        if call.started:
            phase.started = min(call.started, phase.started or call.started)
        if call.ended:
            phase.ended = max(call.ended, phase.ended or call.ended)


def count_peak_agents(calls: Iterable[Call]) -> int:
    """Return the largest number of agents that ran at the same time."""
    steps = [
        (moment, step)
        for call in calls
        if call.started
        for moment, step in ((call.started, 1), (call.ended, -1))
        if moment
    ]
    return max(accumulate(step for _, step in sorted(steps)), default=0)


def format_state_counts(counts: Mapping[CallState, int]) -> str:
    """Format counts as in "2 failed, 5 done". Failures come first, so that a truncated line keeps them."""
    order = sorted(CallState, key=lambda state: state is not CallState.FAILED)
    return ", ".join(f"{counts[state]:,} {state}" for state in order if counts.get(state))


def describe_state(call: Call) -> str:
    """Return the call's state, or "replayed" if its result came from the journal."""
    return "replayed" if call.cached else call.state


def elapsed_seconds(call: Call, now: float) -> float | None:
    """Return how long a call has run, or None if it did not start in this attempt or its end is unknown."""
    ended = now if call.state is CallState.RUNNING else call.ended
    return ended - call.started if call.started and ended else None
