"""The SQLite file behind the journal, and its format."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from bot.core.errors import DiskFull, Refused, Stopped

# `user_version` counts the migrations applied. Append; never edit a released one.
MIGRATIONS = {
    "runs, calls, changes, verdicts, events and facts": (
        "CREATE TABLE runs (id TEXT UNIQUE, record TEXT)",
        """CREATE TABLE calls (run TEXT, key TEXT, attempt INTEGER, revision INTEGER, record TEXT,
           PRIMARY KEY (run, key))""",
        "CREATE INDEX calls_by_revision ON calls (run, attempt, revision)",
        "CREATE TABLE results (run TEXT, key TEXT, record TEXT, PRIMARY KEY (run, key))",
        "CREATE TABLE transcripts (run TEXT, key TEXT, record TEXT, PRIMARY KEY (run, key))",
        "CREATE TABLE changes (run TEXT, key TEXT, record TEXT, PRIMARY KEY (run, key))",
        "CREATE TABLE verdicts (run TEXT, key TEXT, record TEXT, PRIMARY KEY (run, key))",
        "CREATE TABLE facts (run TEXT, key TEXT, record TEXT, PRIMARY KEY (run, key))",
        "CREATE TABLE events (run TEXT, attempt INTEGER, record TEXT)",
        "CREATE INDEX events_by_run ON events (run, attempt)",
    ),
}
RUN_TABLES = ("calls", "results", "transcripts", "changes", "verdicts", "facts", "events")


class Database:
    """A SQLite connection that reports its failures as errors that a user can act on."""

    def __init__(self, path: Path | None) -> None:
        """Open the file and bring its format up to date. With no path, the database is in memory."""
        self.path = path
        with self._translate_errors():
            self._connection = sqlite3.connect(path or ":memory:", timeout=60, isolation_level=None)
        self.run("PRAGMA synchronous = NORMAL")
        if self._version() != len(MIGRATIONS):
            self._migrate()

    def run(self, statement: str, *values: object) -> list[Any]:
        """Execute one SQL statement and return its rows."""
        with self._translate_errors():
            return self._connection.execute(statement, values).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Make the block's writes all or nothing. A nested transaction joins the outer one."""
        if self._connection.in_transaction:
            yield
            return
        self.run("BEGIN IMMEDIATE")
        with self._translate_errors(), self._connection:
            yield

    def close(self) -> None:
        self._connection.close()

    def _version(self) -> int:
        return int(self.run("PRAGMA user_version")[0][0])

    def _migrate(self) -> None:
        if self._version() > len(MIGRATIONS):
            raise Refused(f"The journal {self.path} was written by a newer wf-bot. Upgrade to open it.")
        self.run("PRAGMA journal_mode = WAL")
        with self.transaction():
            for statements in list(MIGRATIONS.values())[self._version() :]:
                for statement in statements:
                    self.run(statement)
            self.run(f"PRAGMA user_version = {len(MIGRATIONS)}")

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_SHMSIZE):
                raise DiskFull(f"cannot write to the journal {self.path}") from error
            raise Stopped(f"Cannot use the journal {self.path}: {error}.") from error
        except sqlite3.DatabaseError as error:
            raise Refused(f"The journal {self.path} is damaged ({error}). Move it away.") from error
