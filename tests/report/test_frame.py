import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.core.data.usage import Usage
from bot.journal.records import CallState, EventKind
from bot.journal.runs import Runs
from bot.report.tally import Tally, count_peak_agents
from bot.report.terminal.frame import Frame
from tests.journals import agent


@pytest.fixture
def journal():
    with Runs(None).start("run", {}) as journal:
        yield journal


def frame_of(journal, width=80, height=40):
    tally = Tally(journal)
    tally.update()
    return Frame(tally, width, height, journal.record.started + 5).lines()


def picture(journal, **size):
    return "\n".join(line.plain for line in frame_of(journal, **size))


def test_phases_open_and_close_over_their_agents(journal):
    journal.record.usage = Usage(3, 1000, 200, cost_usd=None)
    journal.add_event(EventKind.PHASE, "Review")
    agent(journal, 1, phase="Review")
    agent(journal, 2, "failed", phase="Review", error="no such role")
    agent(journal, 3, phase="Review", cached=True, started=None, ended=None)
    journal.add_event(EventKind.PHASE, "Summarize")
    agent(journal, 4, "running", phase="Summarize")

    assert picture(journal, width=56).splitlines()[1:] == [
        "◇ Review ────────────────────────────────── ✗1 ●2 · 2.0s",
        "  ● agent-1  · · · · · · · · · · · · · · · · done   2.0s",
        "  ✗ agent-2: no such role  · · · · · · · · failed   2.0s",
        "  ● agent-3  · · · · · · · · · · · · · · replayed       ",
        "◈ Summarize ────────────────────────────────── ◐1 · 5.0s",
        "  ◐ agent-4  · · · · · · · · · · · · · ·  running   5.0s",
        "◐ running · 2 phases · 4 agents · 1 failed · 1 replayed",
        "at most 3 at once · 5.0s · 1,200 tokens",
    ]


def test_past_eight_rows_failed_and_running_agents_share_them_and_the_rest_are_counted(journal):
    for number, state in enumerate(["done"] * 20 + ["running"] * 9 + ["failed"] * 9 + ["queued"]):
        agent(journal, number, state)

    shown = picture(journal)

    assert (shown.count("  ✗ "), shown.count("  ◐ ")) == (4, 4)
    assert "+ 31 more (5 failed, 1 queued, 5 running, 20 done)" in shown


def test_a_narrow_terminal_keeps_the_failure_and_counts_the_quiet_rows(journal):
    agent(journal, 1)
    agent(journal, 2, "failed", error="the role was not found")

    shown = picture(journal, width=30)

    assert "agent-1" not in shown
    assert all(part in shown for part in ("✗ agent-2", "the role was not found", "+ 1 more ●1"))


def test_a_label_is_text_on_one_line(journal):
    agent(journal, 1, label="[red]a[/red] :smile:\x1b[2J\nb", phase="[/x]")

    assert "[red]a[/red] :smile:\ufffd[2J b" in picture(journal)


CALLS = st.tuples(st.sampled_from(CallState), st.integers(0, 12), st.text(max_size=90))


@given(st.lists(CALLS, max_size=40), st.integers(1, 120), st.integers(1, 30))
def test_it_fits_any_terminal_and_counts_every_failure(calls, width, height):
    with Runs(None).start("run", {}) as journal:
        for number, (state, phase, text) in enumerate(calls):
            agent(journal, number, state, phase=f"p{phase}", label=text.replace("✗", ""))
        lines = frame_of(journal, width, height)

    assert len(lines) <= height
    assert all(line.cell_len <= width and "\n" not in line.plain for line in lines)
    if width >= 40 and height >= 6:
        headings = "\n".join(line.plain for line in lines if not line.plain.startswith(" "))
        failed = sum(state is CallState.FAILED for state, *_ in calls)
        assert sum(map(int, re.findall(r"✗(\d+)", headings))) == failed


@given(st.lists(st.tuples(st.integers(0, 7), st.booleans()), max_size=30))
def test_the_peak_does_not_depend_on_when_the_view_looks(moves):
    with Runs(None).start("run", {}) as journal:
        tally, started, running, widest = Tally(journal), {}, set(), 0
        for moment, (number, look) in enumerate(moves, 1):
            if number not in started:
                started[number] = moment
                running.add(number)
                agent(journal, number, "running", started=moment)
            elif number in running:
                running.remove(number)
                agent(journal, number, started=started[number], ended=moment)
            widest = max(widest, len(running))
            if look:
                tally.update()
        tally.update()

        assert tally.peak == count_peak_agents(journal.calls()) == widest
