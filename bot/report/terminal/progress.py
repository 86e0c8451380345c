"""Shows a run on stderr while it goes, drawn from its journal."""

import asyncio
import os
import sys
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress

from bot.core.text.terminal import printable
from bot.journal.journal import Journal
from bot.journal.records import Call, Event
from bot.report.tally import Tally
from bot.report.terminal.live import LiveView
from bot.report.terminal.plain import PlainView

INTERVAL = 0.2


class Progress:
    """Displays a run's progress, and pauses the display to ask the user a question."""

    def __init__(self, journal: Journal) -> None:
        self._tally = Tally(journal)
        self._view = _choose_view(self._tally)
        self._screen = asyncio.Lock()

    async def ask(self, question: str) -> str:
        """Ask a question and return the line typed. Nothing else is shown or asked meanwhile."""
        async with self._screen:
            self._show(self._view.pause)
            print(printable(question), end=" ", file=sys.stderr, flush=True)
            loop, typed, line = asyncio.get_running_loop(), asyncio.Event(), ""
            loop.add_reader(sys.stdin, typed.set)
            try:
                await typed.wait()
                line = sys.stdin.readline()
            finally:
                loop.remove_reader(sys.stdin)
                if not line.endswith("\n"):  # Ctrl-C or Ctrl-D
                    print(file=sys.stderr)
            return line.strip()

    async def follow(self) -> None:
        """Redraw the progress at intervals until cancelled."""
        while True:
            await asyncio.sleep(INTERVAL)
            async with self._screen:
                self._show(self._view.draw)

    def finish(self) -> None:
        self._show(self._view.finish)

    def _show(self, draw: Callable[[Sequence[Event], Sequence[Call], float], None]) -> None:
        with suppress(OSError):  # A closed terminal or pipe must not cost the run its work.
            draw(*self._tally.update(), time.time())


@asynccontextmanager
async def show_progress(journal: Journal) -> AsyncIterator[Progress]:
    """Display the run's progress on stderr for the duration of the block."""
    progress = Progress(journal)
    task = asyncio.create_task(progress.follow())
    try:
        yield progress
    finally:
        task.cancel()
        progress.finish()


def _choose_view(tally: Tally) -> LiveView | PlainView:
    in_ci = os.environ.get("CI", "").lower() not in ("", "0", "false")
    dumb = os.environ.get("TERM", "").lower() in ("dumb", "unknown")
    if in_ci or dumb or not sys.stderr.isatty() or not sys.stderr.encoding.lower().startswith("utf"):
        return PlainView(tally)
    return LiveView(tally)
