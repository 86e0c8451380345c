"""A run's progress in a terminal: a block that is redrawn in place, under the lines that it logs."""

from collections.abc import Sequence

from rich.console import Console, Group
from rich.live import Live
from rich.segment import Segment, Segments

from bot.core.text.terminal import printable
from bot.journal.records import Call, Event, EventKind
from bot.report.tally import Tally
from bot.report.terminal.frame import Frame

MAX_WIDTH = 110


class LiveView:
    """Shows progress in an interactive terminal, redrawing it in place."""

    def __init__(self, tally: Tally) -> None:
        self._tally = tally
        self._console = Console(stderr=True, force_terminal=True, force_interactive=True)
        self._live: Live | None = None

    def draw(self, events: Sequence[Event], calls: Sequence[Call], now: float) -> None:
        self._log(events)
        if self._live is None:
            self._live = Live(
                console=self._console, auto_refresh=False, transient=True, redirect_stdout=False
            )
            self._live.start()
        self._live.update(self._render(now), refresh=True)

    def pause(self, events: Sequence[Event], calls: Sequence[Call], now: float) -> None:
        if self._live:
            self._live.stop()
            self._live = None
        self._log(events)

    def finish(self, events: Sequence[Event], calls: Sequence[Call], now: float) -> None:
        self.pause(events, calls, now)
        if self._tally.phases:
            self._console.print(self._render(now, last=True))

    def _log(self, events: Sequence[Event]) -> None:
        if lines := [printable(event.text) for event in events if event.kind is not EventKind.PHASE]:
            self._console.print(Segments([Segment("\n".join(lines) + "\n")]), crop=False)

    def _render(self, now: float, last: bool = False) -> Group:
        width, height = self._console.size
        # The spare columns take the ^C that a terminal echoes, which would else wrap and shift the block.
        frame = Frame(self._tally, max(min(width - 3, MAX_WIDTH), 1), max(height - 1, 1), now, last)
        return Group(*frame.lines())
