"""What a job hands back to its command."""

from dataclasses import dataclass, field

from bot.core.data.sweeps import Sweep
from bot.core.errors import RunError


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
