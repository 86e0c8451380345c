"""Where a migration stands in a repository, as `wf-bot status` and the report page show it."""

from dataclasses import dataclass, field
from enum import StrEnum

from bot.core.data.sweeps import SiteStatus
from bot.core.errors import Status


class SourceKind(StrEnum):
    NAME = "name"
    """OWNER/NAME on GitHub."""
    URL = "url"
    FOLDER = "folder"


@dataclass(frozen=True)
class ListedRepo:
    """One of the repositories that a command was given."""

    name: str
    """As the user wrote it, without any password."""
    kind: SourceKind
    location: str
    """OWNER/NAME, a git URL or an absolute path."""


class PullState(StrEnum):
    OPEN = "open"
    DRAFT = "draft"
    MERGED = "merged"
    CLOSED = "closed"


class CiState(StrEnum):
    PASSING = "passing"
    FAILING = "failing"
    RUNNING = "running"
    NONE = "none"


class ReviewState(StrEnum):
    APPROVED = "approved"
    CHANGES_REQUESTED = "changes requested"
    WAITING = "waiting"


@dataclass(frozen=True)
class PullStatus:
    url: str
    branch: str
    state: PullState
    ci: CiState | None = None
    """None if it is not open, or if GitHub was not asked or would not say. The same holds for `review`."""
    review: ReviewState | None = None

    @property
    def is_open(self) -> bool:
        return self.state in (PullState.OPEN, PullState.DRAFT)


@dataclass(frozen=True)
class RepoStatus:
    repo: ListedRepo
    status: Status | None = None
    """How the last run there ended, if this machine knows of one."""
    error: str | None = None
    sites: dict[SiteStatus, int] = field(default_factory=dict)
    branches: tuple[str, ...] = ()
    """The local branches that have no pull request."""
    pulls: tuple[PullStatus, ...] = ()
    untested: bool = False
    """It has changes, and no test command."""
    folder: str | None = None
    """The checkout or clone that has its branches and its run's journal."""
