import asyncio
import os
import pty
import re
import sys
from contextlib import contextmanager, suppress

from bot.journal.records import EventKind
from bot.journal.runs import Runs
from bot.report.tally import Tally
from bot.report.terminal.plain import HEARTBEAT_SECONDS, PlainView
from bot.report.terminal.progress import INTERVAL, show_progress
from tests.journals import agent


class Terminal:
    def __init__(self, descriptor):
        self.descriptor, self.written = descriptor, b""
        os.set_blocking(descriptor, False)

    def text(self):
        with suppress(BlockingIOError):
            while True:
                self.written += os.read(self.descriptor, 65536)
        return re.sub(r"\x1b\[[\d;?]*[A-Za-z]", "", self.written.decode())

    async def shows(self, text):
        async with asyncio.timeout(20):
            while text not in self.text():
                await asyncio.sleep(0.01)

    def type(self, keys):
        os.write(self.descriptor, keys.encode())


@contextmanager
def in_terminal(monkeypatch):
    ours, theirs = pty.openpty()
    with (
        os.fdopen(theirs, "w", buffering=1, encoding="utf-8") as screen,
        os.fdopen(os.dup(theirs)) as keys,
        monkeypatch.context() as patch,
        Runs(None).start("run", {}) as journal,
    ):
        patch.setattr(sys, "stderr", screen)
        patch.setattr(sys, "stdin", keys)
        patch.setenv("TERM", "xterm")
        yield Terminal(ours), journal
    os.close(ours)


async def test_questions_come_one_at_a_time_with_the_view_paused(monkeypatch):
    with in_terminal(monkeypatch) as (terminal, journal):
        async with show_progress(journal) as progress:
            agent(journal, 1, "running")
            await terminal.shows("◐ agent-1")
            answers = asyncio.gather(progress.ask("First?"), progress.ask("Second?"))
            await terminal.shows("First?")
            journal.add_event(EventKind.LOG, "meanwhile")
            await asyncio.sleep(2 * INTERVAL)
            assert terminal.text().endswith("First? ")
            terminal.type("one\n")
            await terminal.shows("Second?")
            terminal.type("\x04")
            assert await answers == ["one", ""]
            agent(journal, 1)

        await terminal.shows("● agent-1")
        assert terminal.text().count("meanwhile") == 1
        assert terminal.written.rfind(b"\x1b[?25h") > terminal.written.rfind(b"\x1b[?25l"), "cursor hidden"


async def test_ci_gets_plain_lines_even_in_a_terminal(monkeypatch):
    monkeypatch.setenv("CI", "true")
    with in_terminal(monkeypatch) as (terminal, journal):
        async with show_progress(journal):
            agent(journal, 1)

        await terminal.shows("\n")
        assert terminal.written == b"  done agent-1 (2.0s)\r\n"


async def test_plain_lines_hold_no_escape_and_no_workflow_command(capsys):
    with Runs(None).start("run", {}) as journal:
        async with show_progress(journal):
            journal.add_event(EventKind.PHASE, "::error::a")
            journal.add_event(EventKind.LOG, "b\n  ::stop-commands::x\r::warning::y ##[group]")
            agent(journal, 1, "failed", label="c\n::error::d", error="\x1b[2Je")
            agent(journal, 2, cached=True, started=None, ended=None)

    printed = capsys.readouterr().err
    assert not re.search(r"^\s*::|##\[|[\x1b\r]", printed, re.MULTILINE)
    assert printed.endswith("  failed c ::error::d (2.0s): \ufffd[2Je\n  replayed 1 agent\n")


def test_a_long_silence_gets_one_heartbeat(capsys):
    with Runs(None).start("run", {}) as journal:
        agent(journal, 1, "running")
        tally = Tally(journal)
        view = PlainView(tally)
        for seconds in 1, HEARTBEAT_SECONDS + 1, HEARTBEAT_SECONDS + 2:
            view.draw(*tally.update(), journal.record.started + seconds)

    (line,) = capsys.readouterr().err.splitlines()
    assert line.endswith("waiting for agent-1 (31.0s) · agents: 1 running")


def test_a_heartbeat_without_agents_names_the_work_and_a_phase_has_one_heading(capsys):
    with Runs(None).start("run", {}) as journal:
        for kind, text in (EventKind.PHASE, "Plan"), (EventKind.PHASE, "Plan"), (EventKind.LOG, "Testing"):
            journal.add_event(kind, text)
        tally = Tally(journal)
        view = PlainView(tally)
        for seconds in 1, HEARTBEAT_SECONDS + 2:
            view.draw(*tally.update(), journal.record.started + seconds)

    assert capsys.readouterr().err == "Plan:\nTesting\nStill running after 32.0s · now: Testing\n"
