"""What a migration produced: its ledger, its batches and the checks that they passed."""

from dataclasses import dataclass, field
from enum import StrEnum

from bot.core.data.changes import TEST_GATES, By, Change, GateException, Verdict, list_exceptions
from bot.core.data.packages import NewPackage
from bot.core.data.sites import Site, Skipped

SINGLE_BATCH_NAME = "all"
"""The name of a sweep's only batch."""


class SiteStatus(StrEnum):
    MIGRATED = "migrated"
    LEFT = "left"
    FAILED = "failed"
    PENDING = "pending"


class Cause(StrEnum):
    """Why wf-bot did not migrate a site. `bot.report.causes` has the sentence for each."""

    BEYOND_LIMIT = "beyond-limit"
    TOO_MANY_PULL_REQUESTS = "too-many-pull-requests"
    PILOT_FAILED = "pilot-failed"
    RUN_STOPPED = "run-stopped"
    NOT_ON_A_BRANCH = "not-on-a-branch"
    SHARD_LOST = "shard-lost"
    PROTECTED = "protected"
    FOUND_AFTER_MIGRATION = "found-after-migration"


@dataclass(frozen=True, slots=True)
class LedgerRow:
    """What became of one site in a migration."""

    site: Site
    status: SiteStatus
    by: By | None = None
    reason: str | None = None
    """The words of an author, a reviewer, a gate or a check, for a row that has no `cause`."""
    cause: Cause | None = None
    found_later: bool = False
    """A later round found the site, so a search of the base does not."""


@dataclass(frozen=True, slots=True)
class CheckResult:
    """The outcome of one check command."""

    command: str
    passed: bool
    detail: str = ""
    """One line for people, such as "1,829 tests pass; 1 fails as it does on the base"."""
    output: str = ""
    """On failure, the bounded part of the output that helps an author."""
    uncovered: tuple[str, ...] = ()
    """Changed files that the check was shown not to exercise. It has not verified them."""
    log: str = ""
    """On failure, all of the output up to about a million characters, then the failing tests' messages."""
    failing_tests: tuple[str, ...] = ()
    """On failure, the names of the tests that newly fail, or that passed and are gone or skipped."""
    tested_exceptions: tuple[str, ...] = ()
    """The files with an exception whose lost tests this check has accounted for."""

    def to_json(self) -> dict[str, object]:
        """Return the fields that users see. `log` and `failing_tests` are only for repairs."""
        names = ("command", "passed", "detail", "output", "uncovered")
        return {name: getattr(self, name) for name in names}


@dataclass(frozen=True)
class Batch:
    """A group of changes that goes on one branch, and so into one pull request."""

    branch: str
    base: str
    commit: str
    changes: tuple[Change, ...]
    owners: tuple[str, ...] = ()
    checks: tuple[CheckResult, ...] = ()
    outcome: str = ""
    """What became of its branch and pull request."""
    pr: str | None = None
    """The pull request's URL."""
    packages: tuple[NewPackage, ...] = ()
    """The packages that it adds to manifests."""
    renames: dict[str, str] = field(default_factory=dict)
    """The old path of each renamed file, by its new path."""

    @property
    def files(self) -> list[str]:
        return sorted({path for change in self.changes for path in change.files})

    @property
    def file_count(self) -> int:
        """Count the changed files. A renamed file has two paths in `files`, and counts once."""
        return len(self.files) - len(self.renames)

    @property
    def exceptions(self) -> tuple[GateException, ...]:
        return list_exceptions(self.changes)

    def is_tested(self, exception: GateException) -> bool:
        """Tell whether a check tested an exception. One that can lose a test needs that test's result."""
        if exception.gate in TEST_GATES:
            return any(exception.path in check.tested_exceptions for check in self.checks)
        return bool(self.checks)


@dataclass(frozen=True)
class Sweep:
    """The result of a migration: the status of every site, and the batches of changes."""

    name: str
    goal: str
    ledger: tuple[LedgerRow, ...]
    batches: tuple[Batch, ...] = ()
    verdicts: tuple[Verdict, ...] = ()
    """Every verdict in the order given, rejections of earlier attempts included."""
    skipped: tuple[Skipped, ...] = ()
    synthesis: str = ""
    """A model's account of what the reviewers found."""
    repaired: dict[str, str] = field(default_factory=dict)
    """By path, why its first change was sent back."""
    search: str = ""
    """The planner's plan and the groundwork, as JSON for later runs."""
    near_misses: tuple[Site, ...] = ()
    """Code that resembles a pattern, is not in the ledger, and that no author judged."""
