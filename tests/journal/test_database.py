import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from bot.core.errors import Refused, Status
from bot.journal.database import MIGRATIONS
from bot.journal.runs import Runs
from bot.workflow.run import BASE_COMMIT


def store(folder, script):
    with closing(sqlite3.connect(folder / "journal.db")) as connection:
        connection.executescript(script)


def test_a_stored_journal_of_format_1_opens_and_resumes(tmp_path):
    store(tmp_path, Path(__file__).with_name("format_1.sql").read_text())

    with closing(Runs(tmp_path)) as runs:
        journal = runs.find("last")
        (call,), (change,) = journal.calls(), journal.changes()
        assert (journal.record.status, journal.record.spent.cost_usd) == (Status.STOPPED, None)
        assert [event.text for event in journal.events()] == [call.phase]
        assert journal.transcript(call.key).messages[-1].text == "Edited."
        assert journal.approved(change.id)
        with runs.resume("0a1b", {}) as resumed:
            assert resumed.result(call.key).value == {"ok": True}
            assert (resumed.record.spent.tokens, resumed.checkpoints.get(BASE_COMMIT)) == (100, "b")


def test_a_newer_journal_is_refused_and_left_as_it_is(tmp_path):
    store(tmp_path, f"PRAGMA user_version = {len(MIGRATIONS) + 1}")
    before = (tmp_path / "journal.db").read_bytes()

    with pytest.raises(Refused, match="newer wf-bot"):
        Runs(tmp_path)

    assert (tmp_path / "journal.db").read_bytes() == before


def test_a_damaged_journal_is_refused_by_name(tmp_path):
    (tmp_path / "journal.db").write_text("not a database\n" * 100)

    with pytest.raises(Refused, match=r"journal\.db is damaged"):
        Runs(tmp_path)
