"""Typed values that a run stores, so that a resume or a later command can read them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from bot.core.data.findings import FindingRecord
from bot.core.data.repos import RepoStatus
from bot.core.data.sweeps import Sweep
from bot.journal.database import Database, Table

T = TypeVar("T")


@dataclass(frozen=True)
class Checkpoint(Generic[T]):
    """The key and the type of one stored value. Declare it once, beside the code that owns the value.

    Journals hold the key, so it must never change once it is released.
    """

    key: str
    value_type: type[T]

    def of(self, *parts: object) -> "Checkpoint[T]":
        """Return the checkpoint for one item, by filling in each `{}` in the key."""
        return Checkpoint(self.key.format(*parts), self.value_type)


class CheckpointStore:
    """Reads and writes the checkpoints of one run, or those that all of a repository's runs share."""

    def __init__(self, database: Database, run_id: str) -> None:
        self._table = Table(database, run_id, "facts")

    def get(self, checkpoint: Checkpoint[T]) -> T | None:
        return self._table.get(checkpoint.key, checkpoint.value_type)

    def put(self, checkpoint: Checkpoint[T], value: T) -> None:
        self._table.put(checkpoint.key, value)

    def put_all(self, values: Mapping[Checkpoint[T], T]) -> None:
        self._table.put_all({checkpoint.key: value for checkpoint, value in values.items()})

    def drop(self, checkpoint: Checkpoint[T]) -> None:
        self._table.drop(checkpoint.key)


SWEEP = Checkpoint("sweep", Sweep)
"""A migration's verified result, which `wf-bot publish` and the reports read."""
WITHDRAWN = Checkpoint("withdrawn {}", str)
"""By a change's id, why it was sent back or dropped after a reviewer had approved it."""
REPOSITORIES = Checkpoint("repositories", list[RepoStatus])
"""Where a migration of many repositories stood when its run, or `wf-bot status`, last looked."""
EARLIER_FINDINGS = Checkpoint("earlier", FindingRecord)
"""What earlier reviews or audits had found when this run began."""
RESULT_TEXT = Checkpoint("text", str)
"""What the run printed as its result."""
RESULT_FIELDS = Checkpoint("fields", dict[str, Any])
"""The job's own fields in the output of `--json`."""
