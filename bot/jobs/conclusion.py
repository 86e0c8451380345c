"""What a job hands back to its command."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from bot.core.data.sweeps import Sweep
from bot.core.errors import RunError, Status
from bot.journal.checkpoints import RESULT_FIELDS, RESULT_TEXT
from bot.journal.journal import Journal

if TYPE_CHECKING:  # Commands that migrate nothing should not load the planner.
    from bot.migrate.plan import Plan


@dataclass(frozen=True)
class Conclusion:
    """The result of a job: text for the terminal, fields for `--json`, and any error."""

    text: str = ""
    """For a person."""
    fields: dict[str, object] = field(default_factory=dict)
    """The job's own keys in `--json`."""
    error: RunError | None = None
    """Why the run is not simply done, though it has something to show."""
    sweep: Sweep | None = None
    """The migration that the job made, if any."""
    pushed: str | None = None
    """The commit that a fix pushed to its pull request, if any."""
    plan: "Plan | None" = None
    """What a migration's dry run found to do."""

    @property
    def status(self) -> Status:
        return self.error.status if self.error else Status.DONE

    def save(self, journal: Journal) -> None:
        """Store the result, and end the run."""
        journal.record.status = self.status
        if journal.stored and not journal.idle:
            journal.checkpoints.put(RESULT_FIELDS, self.fields)
            journal.checkpoints.put(RESULT_TEXT, self.text)
        journal.end(self.status, str(self.error) if self.error else None)
