"""Lays out one frame of the live progress view to fit a terminal."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice

from rich.text import Text

from bot.core.text.terminal import format_cost, format_duration, one_line
from bot.core.text.wording import counted
from bot.journal.records import Call, CallState
from bot.report.tally import PhaseTally, Tally, describe_state, elapsed_seconds, format_state_counts
from bot.report.terminal.history import format_run_name

MAX_ROWS_PER_PHASE = 8
NARROW_WIDTH = 50
MARKS = {
    CallState.FAILED: ("✗", "red"),
    CallState.RUNNING: ("◐", "cyan"),
    CallState.WAITING: ("?", "yellow"),
    CallState.STOPPED: ("■", "yellow"),
    CallState.DONE: ("●", "green"),
    CallState.QUEUED: ("○", "dim"),
}


@dataclass(frozen=True)
class Frame:
    """The progress of a run at one moment, for a terminal of a given size."""

    tally: Tally
    width: int
    height: int
    now: float
    last: bool = False
    """Whether the run is over, so that this frame stays on the screen."""

    def lines(self) -> list[Text]:
        record = self.tally.record
        head = [Text.assemble((format_run_name(record), "bold"), (f"  {record.id}", "dim"))]
        foot = self._draw_footer()
        lines = [*head, *self._draw_body(max(self.height - len(head) - len(foot), 1)), *foot][-self.height :]
        for line in lines:
            line.truncate(self.width, overflow="ellipsis")
        return lines

    def _draw_body(self, room: int) -> list[Text]:
        """Draw the phases in `room` lines. To fit, drop finished phases' rows, other rows, then phases."""
        phases = list(self.tally.phases.values())
        if len(phases) > room:
            return self._draw_folded(phases, room)
        for max_rows, thin in (
            (MAX_ROWS_PER_PHASE, False),
            *((max_rows, True) for max_rows in range(MAX_ROWS_PER_PHASE, 0, -1)),
        ):
            lines = chain.from_iterable(
                self._draw_phase(each, self._choose_calls(each, max_rows, thin)) for each in phases
            )
            if len(fitting := list(islice(lines, room + 1))) <= room:
                return fitting
        return [self._draw_heading(phase) for phase in phases]

    def _draw_folded(self, phases: Sequence[PhaseTally], room: int) -> list[Text]:
        """Draw only the headings that fit: running phases first, then failed ones, then the latest."""
        ranked = sorted(
            phases, key=lambda each: (bool(each.calls[CallState.RUNNING]), bool(each.calls[CallState.FAILED]))
        )
        shown = {phase.title: phase for phase in ranked[len(phases) - room + 1 :]}
        hidden = self.tally.counts - sum((phase.counts for phase in shown.values()), Counter())
        more = Text.assemble(
            (f"+ {counted(len(phases) - len(shown), 'phase')} ", "dim"), _format_marks(hidden)
        )
        return [more, *(self._draw_heading(phase) for phase in phases if phase.title in shown)]

    def _is_open(self, phase: PhaseTally) -> bool:
        return not self.last and (phase.busy or phase is self.tally.current)

    def _choose_calls(self, phase: PhaseTally, max_rows: int, thin: bool) -> list[Call]:
        """Choose the calls to show for a phase, so that neither failed nor running ones fill every row."""
        quiet = self.width >= NARROW_WIDTH and (self._is_open(phase) or not thin)
        failed = iter(phase.calls[CallState.FAILED].values())
        ranked: list[Iterator[Call]] = [
            islice(failed, (max_rows + 1) // 2),
            iter(phase.calls[CallState.WAITING].values()),
            iter(phase.calls[CallState.RUNNING].values()),
            failed,
            iter(phase.calls[CallState.STOPPED].values()),
        ]
        if quiet:
            ranked += [reversed(phase.calls[CallState.DONE].values())]
            ranked += [iter(phase.calls[CallState.QUEUED].values())]
        return sorted(islice(chain(*ranked), max_rows), key=lambda call: call.number)

    def _draw_phase(self, phase: PhaseTally, calls: Sequence[Call]) -> Iterator[Text]:
        yield self._draw_heading(phase)
        for call in calls:
            yield from self._draw_row(call)
        # With no rows at all, the heading's counts say everything.
        if calls and (hidden := phase.counts - Counter(call.state for call in calls)):
            which = _format_marks(hidden) if self.width < NARROW_WIDTH else f"({format_state_counts(hidden)})"
            yield Text.assemble(f"  + {hidden.total():,} more ", which, style="dim")

    def _draw_heading(self, phase: PhaseTally) -> Text:
        is_open = self._is_open(phase)
        right = _format_marks(phase.counts)
        if phase.started and (ended := self.now if is_open and phase.busy else phase.ended):
            right.append(f" · {format_duration(ended - phase.started)}", "dim")
        title = f"{'◈' if is_open else '◇'} {one_line(phase.title or 'Agents')}"
        return self._justify(Text(title, "bold" if is_open else ""), "─", right)

    def _draw_row(self, call: Call) -> list[Text]:
        """Draw a call's row. An error goes beside the label, or under it if it does not fit there."""
        mark, colour = MARKS[call.state]
        seconds = elapsed_seconds(call, self.now)
        time = "" if seconds is None else format_duration(seconds)
        left = Text.assemble("  ", (f"{mark} ", colour), one_line(call.label))
        if self.width < NARROW_WIDTH:
            filler, right = " ", Text(time, "dim")
        else:
            filler, right = " ·", Text.assemble((describe_state(call), colour), (f" {time:>6}", "dim"))
        if call.error:
            reason = Text(one_line(call.error), colour)
            if left.cell_len + reason.cell_len + right.cell_len + 3 > self.width:
                return [self._justify(left, filler, right), Text.assemble("    ", reason)]
            left = Text.assemble(left, ": ", reason)
        return [self._justify(left, filler, right)]

    def _justify(self, left: Text, filler: str, right: Text) -> Text:
        """Put `left` and `right` at the two ends of a line, with `filler` between them."""
        room = max(self.width - right.cell_len - 1, 3)
        left.truncate(room, overflow="ellipsis")
        gap = (filler * self.width)[left.cell_len + 1 : room]
        return Text.assemble(left, " " if left.cell_len < room else "", (gap, "dim"), " ", right)

    def _draw_footer(self) -> list[Text]:
        """Draw the run's totals. The last frame omits status and cost, which the closing lines give."""
        tally, usage = self.tally, self.tally.record.usage
        agents, failed = tally.counts.total(), tally.counts[CallState.FAILED]
        phases = len(tally.phases) - (None in tally.phases)
        facts = [
            not self.last and "◐ running",
            phases and counted(phases, "phase"),
            agents and counted(agents, "agent"),
            failed and f"{failed:,} failed",
            tally.replayed and f"{tally.replayed:,} replayed",
            tally.peak > 1 and f"at most {tally.peak:,} at once",
            format_duration(self.now - tally.record.attempt_started),
        ]
        if usage.requests and not self.last:
            facts += [counted(usage.tokens, "token"), usage.cost_usd is not None and format_cost(usage)]
        lines: list[str] = []
        for fact in (fact for fact in facts if isinstance(fact, str)):
            if lines and len(joined := f"{lines[-1]} · {fact}") <= self.width:
                lines[-1] = joined
            else:
                lines.append(fact)
        return [Text(line) for line in lines]


def _format_marks(counts: Mapping[CallState, int]) -> Text:
    marks = (
        Text(f"{mark}{counts[state]:,}", colour)
        for state, (mark, colour) in MARKS.items()
        if counts.get(state)
    )
    return Text(" ").join(marks)
