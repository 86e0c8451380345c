"""A run's agents by phase and state, kept current at a cost that grows with the news, not the run."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import accumulate

from bot.journal.journal import Journal
from bot.journal.records import Call, CallState, Event, EventKind


@dataclass
class PhaseTally:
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
        """Reads what is new in the journal, and returns it."""
        events = self._journal.events(self._events)
        self._events += len(events)
        for event in events:
            if event.kind is EventKind.PHASE:
                self.current = self._phase(event.text)
        calls, self._revision = self._journal.calls_since(self._revision)
        # Whoever was in flight since the last look has either changed or is running still.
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
    """The most agents in flight at one moment."""
    steps = [
        (moment, step)
        for call in calls
        if call.started
        for moment, step in ((call.started, 1), (call.ended, -1))
        if moment
    ]
    return max(accumulate(step for _, step in sorted(steps)), default=0)


def format_state_counts(counts: Mapping[CallState, int]) -> str:
    """Such as "2 failed, 5 done". Failures come first, so that a line cut short keeps them."""
    order = sorted(CallState, key=lambda state: state is not CallState.FAILED)
    return ", ".join(f"{counts[state]:,} {state}" for state in order if counts.get(state))


def describe_state(call: Call) -> str:
    return "replayed" if call.cached else call.state


def elapsed_seconds(call: Call, now: float) -> float | None:
    """None for a call that never started in this attempt, or whose end a kill left unknown."""
    ended = now if call.state is CallState.RUNNING else call.ended
    return ended - call.started if call.started and ended else None
