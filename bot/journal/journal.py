"""One run's durable record. Secrets are hidden on the way in, and identifiers stay as they are."""

import time
from collections.abc import Iterable

from bot.core.data.changes import Change, Verdict
from bot.core.data.conversation import Conversation
from bot.core.errors import Status
from bot.core.serial import load_json
from bot.journal.checkpoints import Checkpoint, CheckpointStore
from bot.journal.database import Database, Table, to_redacted_json
from bot.journal.records import Call, CallState, Event, EventKind, Result, RunRecord

_CANCELLED_ATTEMPT = Checkpoint("cancel", int)
"""The attempt that `wf-bot runs cancel` has asked to stop."""


class Journal:
    """Reads and writes the stored calls, results, changes, verdicts and events of one run."""

    def __init__(self, database: Database, record: RunRecord) -> None:
        self.record = record
        self.checkpoints = CheckpointStore(database, record.id)
        """What the job decided and needs again on a resume."""
        self.stored = database.path is not None
        self._database = database
        self._results = Table(database, record.id, "results")
        self._transcripts = Table(database, record.id, "transcripts")
        self._changes = Table(database, record.id, "changes")
        self._verdicts = Table(database, record.id, "verdicts")
        self._revision = 0

    def save(self) -> None:
        """Write the run's own record, such as its title and status."""
        statement = "INSERT INTO runs VALUES (?1, ?2) ON CONFLICT DO UPDATE SET record = ?2"
        self._database.run(statement, self.record.id, to_redacted_json(self.record))

    def end(self, status: Status, error: str | None) -> None:
        self.record.status, self.record.error, self.record.ended = status, error, time.time()
        self.save()

    @property
    def idle(self) -> bool:
        """Tell whether the latest attempt was refused before it paid for or replayed any call."""
        unpaid = self.record.status is Status.REFUSED and not self.record.usage.requests
        return unpaid and not any(call.cached for call in self.calls())

    def request_cancel(self) -> None:
        """Store a request to cancel, which the run polls for.

        A signal could reach an unrelated process that now has the run's old process id.
        """
        self.checkpoints.put(_CANCELLED_ATTEMPT, self.record.attempt)

    def cancel_requested(self) -> bool:
        return self.checkpoints.get(_CANCELLED_ATTEMPT) == self.record.attempt

    def add_event(self, kind: EventKind, text: str) -> None:
        event = to_redacted_json(Event(time.time(), kind, text))
        self._database.run("INSERT INTO events VALUES (?, ?, ?)", self.record.id, self.record.attempt, event)

    def events(self, skip: int = 0) -> list[Event]:
        """Return the latest attempt's events, without the first `skip`."""
        statement = "SELECT record FROM events WHERE run = ? AND attempt = ? ORDER BY rowid LIMIT -1 OFFSET ?"
        rows = self._database.run(statement, self.record.id, self.record.attempt, skip)
        return [load_json(text, Event) for (text,) in rows]

    def save_call(self, call: Call) -> None:
        self._revision += 1
        row = self.record.id, call.key, self.record.attempt, self._revision, to_redacted_json(call)
        self._database.run("INSERT OR REPLACE INTO calls VALUES (?, ?, ?, ?, ?)", *row)

    def save_calls(self, calls: Iterable[Call]) -> None:
        with self._database.transaction():
            for call in calls:
                self.save_call(call)

    def save_progress(self, call: Call, transcript: Conversation) -> None:
        """Store a call and its transcript so far, in one transaction."""
        with self._database.transaction():
            self.save_call(call)
            self._transcripts.put(call.key, transcript)

    def end_call(self, call: Call, result: Result | None, transcript: Conversation) -> None:
        """Store a call's end in one transaction. With no result, a resume makes the call again."""
        with self._database.transaction():
            self.save_progress(call, transcript)
            if result is None:
                self._results.drop(call.key)
            else:
                self._results.put(call.key, result)

    def next_order(self) -> int:
        """Return a sequence number that is larger than any earlier one, also across attempts."""
        return self.record.attempt << 32 | self._revision

    def call(self, key: str) -> Call | None:
        rows = self._database.run("SELECT record FROM calls WHERE run = ? AND key = ?", self.record.id, key)
        return load_json(rows[0][0], Call) if rows else None

    def calls(self) -> list[Call]:
        """Return the latest attempt's calls, in the order they were made."""
        calls = sorted(self.calls_since(0)[0], key=lambda call: call.number)
        if self.record.status is not Status.RUNNING:
            for call in calls:
                if call.state in (CallState.QUEUED, CallState.RUNNING):  # The process was killed.
                    call.state = CallState.STOPPED
        return calls

    def calls_of_every_attempt(self) -> list[Call]:
        return Table(self._database, self.record.id, "calls").all(Call)

    def calls_since(self, revision: int) -> tuple[list[Call], int]:
        """Return the calls that changed after `revision`, and the revision to pass next time."""
        statement = "SELECT record, revision FROM calls WHERE run = ? AND attempt = ? AND revision > ?"
        rows = self._database.run(statement, self.record.id, self.record.attempt, revision)
        return [load_json(row[0], Call) for row in rows], max((row[1] for row in rows), default=revision)

    def result(self, key: str) -> Result | None:
        """Return the stored result of the agent call with this key, if it has one."""
        return self._results.get(key, Result)

    def forget_result(self, key: str) -> None:
        """Delete a call's result and its verdicts, so that what it approved is not published."""
        statement = "DELETE FROM verdicts WHERE run = ? AND substr(key, instr(key, ':') + 1) = ?"
        with self._database.transaction():
            self._results.drop(key)
            self._database.run(statement, self.record.id, key)

    def transcript(self, key: str) -> Conversation | None:
        return self._transcripts.get(key, Conversation)

    def add_change(self, *changes: Change) -> None:
        """Record that changes passed their gates and checks. Never call this for one that did not."""
        self._changes.put_all({change.id: change for change in changes})

    def change(self, change_id: str) -> Change | None:
        return self._changes.get(change_id, Change)

    def changes(self) -> list[Change]:
        return self._changes.all(Change)

    def add_verdicts(self, source: str, verdicts: Iterable[Verdict]) -> None:
        """Store the verdicts of the call `source`, replacing its earlier ones on the same changes."""
        self._verdicts.put_all({f"{verdict.change}:{source}": verdict for verdict in verdicts})

    def verdicts(self, change_id: str = "") -> list[Verdict]:
        """Return the verdicts on one change, or on all changes if no id is given."""
        return self._verdicts.all(Verdict, change_id)

    def verdict_sources(self) -> list[tuple[str, str]]:
        """Return, for each verdict, the id of its change and the `source` that gave it."""
        rows = self._database.run("SELECT key FROM verdicts WHERE run = ? ORDER BY rowid", self.record.id)
        return [key.partition(":")[::2] for (key,) in rows]

    def approved(self, change_id: str) -> bool:
        """Tell whether a change passed its gates and checks, has an approval and has no rejection."""
        verdicts = self.verdicts(change_id)
        return bool(verdicts) and all(v.approved for v in verdicts) and self._changes.has(change_id)
