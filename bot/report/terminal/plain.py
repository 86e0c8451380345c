"""A run's progress in a log: a line for each thing that happens, and a heartbeat when nothing does."""

import sys
from collections.abc import Iterator, Sequence

from bot.core.text.terminal import format_duration, format_usage, one_line, printable
from bot.core.text.wording import counted
from bot.journal.records import Call, CallState, Event, EventKind
from bot.report.tally import Tally, elapsed_seconds, format_state_counts

HEARTBEAT_SECONDS = 30
LOGGED_STATES = (CallState.DONE, CallState.FAILED, CallState.WAITING)


class PlainView:
    """Shows progress as plain log lines, for CI and pipes."""

    def __init__(self, tally: Tally) -> None:
        self._tally = tally
        self._last_printed = tally.record.attempt_started
        self._last_event: Event | None = None

    def draw(self, events: Sequence[Event], calls: Sequence[Call], now: float) -> None:
        timed = list(self._describe_events(events))
        timed += [
            (call.ended, _describe_ended_call(call))
            for call in calls
            if call.ended and call.state in LOGGED_STATES
        ]
        lines = [line for _, line in sorted(timed, key=lambda pair: pair[0])]
        if replayed := sum(call.cached for call in calls):
            lines.append(f"  replayed {counted(replayed, 'agent')}")
        if not lines and now - self._last_printed >= HEARTBEAT_SECONDS:
            lines.append(self._heartbeat(now))
        if lines:
            self._last_printed = now
            print(printable("\n".join(lines)), file=sys.stderr, flush=True)

    pause = finish = draw

    def _describe_events(self, events: Sequence[Event]) -> Iterator[tuple[float, str]]:
        """Yield each event's time and line. A phase that only goes on gets no second heading."""
        for event in events:
            last, self._last_event = self._last_event, event
            if event.kind is not EventKind.PHASE:
                yield event.time, event.text
            elif not (last and (last.kind, last.text) == (event.kind, event.text)):
                yield event.time, f"{one_line(event.text)}:"

    def _heartbeat(self, now: float) -> str:
        tally, record = self._tally, self._tally.record
        facts = [f"Still running after {format_duration(now - record.attempt_started)}"]
        if oldest := next(iter(tally.running.values()), None):
            took = format_duration(elapsed_seconds(oldest, now) or 0)
            facts.append(f"waiting for {one_line(oldest.label)} ({took})")
        elif (last := self._last_event) and "\n" not in last.text:
            facts.append(f"now: {one_line(last.text, 100)}")
        if tally.counts.total():
            facts.append(f"agents: {format_state_counts(tally.counts)}")
        if record.usage.requests:
            facts.append(format_usage(record.usage, mention_unknown_price=False))
        return " · ".join(facts)


def _describe_ended_call(call: Call) -> str:
    line = f"  {call.state} {one_line(call.label)} ({format_duration(elapsed_seconds(call, 0) or 0)})"
    # A question is put in full afterwards.
    return f"{line}: {one_line(call.error)}" if call.error and call.state is not CallState.WAITING else line
