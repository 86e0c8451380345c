"""A repository's runs: starting, finding, resuming and deleting them."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from copy import copy
from pathlib import Path
from typing import Any

from bot.core.data.usage import Usage
from bot.core.errors import Refused, Status, refuse_if_read_only
from bot.core.serial import load_json
from bot.journal.checkpoints import CheckpointStore
from bot.journal.database import RUN_TABLES, Database
from bot.journal.journal import Journal
from bot.journal.records import RunRecord


class Runs:
    """All the runs in one repository's journal."""

    def __init__(self, state_dir: Path | None) -> None:
        """Open the journal in a folder. With no folder, as for a dry run, nothing is stored."""
        self._folder = state_dir
        if state_dir is None:
            self._database = Database(None)
        else:
            remedy = "Make it writable. Outside a git repository, XDG_CACHE_HOME can name another place."
            with refuse_if_read_only(f"the journal in {state_dir}", remedy):
                (state_dir / "locks").mkdir(parents=True, exist_ok=True)
            # The journal, the logs and the reports hold code and findings. Only their owner can set this.
            with suppress(PermissionError):
                state_dir.chmod(0o700)
            # SQLite does not wait for another process that is switching a new file to WAL.
            with self._locked("journal", fcntl.LOCK_EX):
                self._database = Database(state_dir / "journal.db")
        self.memory = CheckpointStore(self._database, "")
        """Values that all runs share, such as which files an audit has read."""

    def all(self) -> list[RunRecord]:
        """Return every run, newest first."""
        return self._select("ORDER BY rowid DESC")

    def find(self, name: str) -> Journal:
        """Open the run with this id or id prefix, or the newest run if the name is `last`."""
        name = name.strip().lower()
        if name == "last":
            found = self._select("ORDER BY rowid DESC LIMIT 1")
        else:
            found = self._select("WHERE substr(id, 1, ?) = ?", len(name) or 1, name)
        if len(found) != 1:
            count = "More than one run" if found else "No run in the journal"
            raise Refused(f'{count} is called "{name}". `wf-bot runs list` shows the runs.')
        return Journal(self._database, found[0])

    @contextmanager
    def start(self, job: str, options: dict[str, Any]) -> Iterator[Journal]:
        """Record a new run, and keep it locked as running during the block."""
        record = RunRecord(os.urandom(4).hex(), job, job, options, time.time(), os.getpid())
        with self._locked(record.id, fcntl.LOCK_EX):
            journal = Journal(self._database, record)
            journal.save()
            yield journal

    @contextmanager
    def resume(self, name: str, options: dict[str, Any]) -> Iterator[Journal]:
        """Begin a new attempt of a run with these options, and keep it locked during the block."""
        run_id = self.find(name).record.id
        with self.hold(run_id):
            journal = self.find(run_id)
            record, before = journal.record, copy(journal.record)
            record.options, record.pid, record.attempt = options, os.getpid(), record.attempt + 1
            record.status, record.ended, record.error = Status.RUNNING, None, None
            record.earlier, record.usage = record.spent, Usage()
            record.resumed = time.time()
            journal.save()
            yield journal
            # Undo an attempt that was refused, or a mistyped option would replace the run's result.
            if journal.idle:
                with self._database.transaction():
                    for table in "calls", "events":
                        statement = f"DELETE FROM {table} WHERE run = ? AND attempt = ?"
                        self._database.run(statement, run_id, record.attempt)
                    Journal(self._database, before).save()

    @contextmanager
    def hold(self, run_id: str) -> Iterator[None]:
        """Lock a run so that it cannot be resumed during the block. Refuse if it is running."""
        if self.is_live(run_id):
            raise Refused(f"Run {run_id} is still running. Wait, or `wf-bot runs cancel {run_id}`.")
        with self._locked(run_id, fcntl.LOCK_EX):
            yield

    def is_live(self, run_id: str) -> bool:
        """Tell whether a process is running this run now."""
        try:
            with self._locked(run_id, fcntl.LOCK_SH | fcntl.LOCK_NB):
                return False
        except BlockingIOError:
            return True

    def report_path(self, run_id: str) -> Path:
        """Return the report's default path, which git does not list and which is deleted with the run."""
        assert self._folder
        return self._folder / "reports" / f"{run_id}.html"

    def delete(self, run_id: str) -> None:
        with self._database.transaction():
            for table in RUN_TABLES:
                self._database.run(f"DELETE FROM {table} WHERE run = ?", run_id)
            self._database.run("DELETE FROM runs WHERE id = ?", run_id)
        if self._folder:
            (self._folder / "locks" / run_id).unlink(missing_ok=True)
            self.report_path(run_id).unlink(missing_ok=True)

    def compact(self) -> None:
        """Free the disk space of deleted runs, unless a run is in progress and would have to wait."""
        if all(record.status is not Status.RUNNING for record in self.all()):
            self._database.run("VACUUM")

    def close(self) -> None:
        self._database.close()

    def _select(self, clause: str, *values: object) -> list[RunRecord]:
        rows = self._database.run(f"SELECT record FROM runs {clause}", *values)
        records = [load_json(text, RunRecord) for (text,) in rows]
        for record in records:
            if record.status is Status.RUNNING and not self.is_live(record.id):
                record.status, record.error = Status.STOPPED, "Its process was killed."
        return records

    @contextmanager
    def _locked(self, name: str, mode: int) -> Iterator[None]:
        """Hold a file lock. The kernel releases it when the process dies, so a killed run looks dead."""
        if self._folder is None:
            yield
            return
        with (self._folder / "locks" / name).open("a") as file:
            fcntl.flock(file, mode)
            yield
