"""A run's progress in a log: a line for each thing that happens, and a heartbeat when nothing does."""

import sys
from collections.abc import Sequence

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

    def draw(self, events: Sequence[Event], calls: Sequence[Call], now: float) -> None:
        timed = [(e.time, f"{one_line(e.text)}:" if e.kind is EventKind.PHASE else e.text) for e in events]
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

    def _heartbeat(self, now: float) -> str:
        tally, record = self._tally, self._tally.record
        facts = [f"Still running after {format_duration(now - record.attempt_started)}"]
        if tally.counts.total():
            facts += [format_state_counts(tally.counts), format_usage(record.usage)]
        if oldest := next(iter(tally.running.values()), None):
            facts += [
                f"longest: {one_line(oldest.label)} ({format_duration(elapsed_seconds(oldest, now) or 0)})"
            ]
        return " · ".join(facts)


def _describe_ended_call(call: Call) -> str:
    line = f"  {call.state} {one_line(call.label)} ({format_duration(elapsed_seconds(call, 0) or 0)})"
    # A question is put in full afterwards.
    return f"{line}: {one_line(call.error)}" if call.error and call.state is not CallState.WAITING else line
