"""The SQLite file behind the journal, and its format."""

import sqlite3
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import repeat
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from bot.core.errors import DiskFull, Refused, Stopped
from bot.core.secrets.redaction import may_hold_secret, redact_data
from bot.core.serial import dump_json, load_json

T = TypeVar("T")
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

    def run_for_each(self, statement: str, rows: Iterable[Sequence[object]]) -> None:
        """Execute one SQL statement with each row of values, in one transaction."""
        with self.transaction(), self._translate_errors():
            self._connection.executemany(statement, rows)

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


class Table:
    """One run's rows in a table, as JSON values by key."""

    def __init__(self, database: Database, run_id: str, table: str) -> None:
        self._database, self._run_id, self._table = database, run_id, table

    def put(self, key: str, value: object) -> None:
        self.put_all({key: value})

    def put_all(self, values: Mapping[str, object]) -> None:
        """Store values by key, in one transaction."""
        statement = f"INSERT INTO {self._table} VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET record = ?3"
        rows = zip(repeat(self._run_id), values, _to_redacted_json_each(values.values()))
        self._database.run_for_each(statement, rows)

    def get(self, key: str, type_: type[T]) -> T | None:
        return next(iter(self._select(type_, "AND key = ?", key)), None)

    def has(self, key: str) -> bool:
        statement = f"SELECT 1 FROM {self._table} WHERE run = ? AND key = ?"
        return bool(self._database.run(statement, self._run_id, key))

    def all(self, type_: type[T], prefix: str = "") -> list[T]:
        """Return the values whose keys start with `prefix`, in the order they were first stored."""
        return self._select(type_, "AND key >= ? AND key < ? ORDER BY rowid", prefix, prefix + "\U0010ffff")

    def drop(self, key: str) -> None:
        self._database.run(f"DELETE FROM {self._table} WHERE run = ? AND key = ?", self._run_id, key)

    def _select(self, type_: type[T], clause: str, *values: str) -> list[T]:
        statement = f"SELECT record FROM {self._table} WHERE run = ? {clause}"
        return [load_json(text, type_) for (text,) in self._database.run(statement, self._run_id, *values)]


def to_redacted_json(value: object) -> str:
    """Encode a value as JSON, with any secrets in it hidden."""
    return _to_redacted_json_each([value])[0]


def _to_redacted_json_each(values: Collection[object]) -> list[str]:
    texts = [_encode(value) for value in values]
    if not may_hold_secret("\n".join(texts)):
        return texts
    pairs = zip(values, texts, strict=True)
    return [dump_json(redact_data(value)) if may_hold_secret(text) else text for value, text in pairs]


def _encode(value: object) -> str:
    try:
        return msgspec.json.encode(value).decode()  # several times faster than `dump_json`
    except UnicodeEncodeError:
        return dump_json(value)
