"""What a review or an audit reports, and what it leaves for the next one."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum

from bot.core.data.sites import Skipped

RECIPE_CATEGORY_PREFIX = "recipe/"
"""Starts the category of a finding that came from a recipe's pattern and not from a model."""
_SECURITY = re.compile(
    r"secur|vuln|inject|auth|secret|credential|crypt|privacy|xss|csrf|ssrf|traversal|access|cwe|\brce\b"
)
_ATTACK = re.compile(
    r"vulnerab|attacker|exploit|malicious|hostile|untrusted|unauth(entica|ori[sz])|(?<!dependency )injection"
    r"|(path|directory) traversal|code execution|privilege|denial of service|\b(xss|csrf|ssrf|xxe|rce|cwe)\b",
    re.IGNORECASE,
)
"""Words that make a finding a security finding, whatever its category."""


class Severity(StrEnum):
    CRITICAL = "critical"
    HIGH = "high"
    MEDIUM = "medium"
    LOW = "low"

    @property
    def rank(self) -> int:
        """Return the position in order of severity, where 0 is the most severe."""
        return list(Severity).index(self)


class FindingStatus(StrEnum):
    NEW = "new"
    OPEN = "open"
    FIXED = "fixed"
    DISMISSED = "dismissed"


class SuggestionProblem(StrEnum):
    """Why a finder's suggested lines are not offered."""

    REJECTED = "rejected"
    """A verifier found them wrong or not enough."""
    UNPLACED = "unplaced"
    """It is not clear what they replace."""
    INDENTATION = "indentation"
    SYNTAX = "syntax"
    UNCHANGED = "unchanged"
    HIDDEN_TEXT = "hidden-text"
    """The lines hold a secret, or bytes that are not UTF-8."""
    OUTDATED = "outdated"


@dataclass(frozen=True, slots=True)
class Place:
    """Lines of a file, with their text."""

    path: str
    line: int
    end_line: int
    quote: str

    def overlaps(self, other: "Place") -> bool:
        return self.path == other.path and self.line <= other.end_line and other.line <= self.end_line


class ProofOutcome(StrEnum):
    """What came of trying to show a defect by running code."""

    PASSES_ON_BASE = "passes-on-base"
    PASSES_WITH_FIX = "passes-with-fix"
    NOT_WRITTEN = "not-written"
    """The prover saw no way to show it, or gave no usable answer."""
    DID_NOT_FAIL = "did-not-fail"
    NEVER_PASSED = "never-passed"
    WRONG_REASON = "wrong-reason"
    TIMED_OUT = "timed-out"


@dataclass(frozen=True, slots=True)
class Reproduction:
    """A test or script that shows a defect. Only a proven one keeps its file, command and output."""

    outcome: ProofOutcome
    path: str = ""
    content: str = ""
    command: str = ""
    output: str = ""
    """What it printed when it failed."""

    @property
    def proven(self) -> bool:
        """Whether the failing test also passes without the problem: on the base, or with a fix."""
        return self.outcome in (ProofOutcome.PASSES_ON_BASE, ProofOutcome.PASSES_WITH_FIX)


@dataclass(frozen=True, slots=True)
class Finding:
    """A defect that a review or an audit found, with its place in the code."""

    id: str
    """A hash of the path, category and code, so it is stable when lines move or the wording changes."""
    path: str
    line: int
    end_line: int
    severity: Severity
    category: str
    title: str
    body: str
    quote: str
    """The full text of those lines."""
    blob: str
    """The file's content when the finding was last judged."""
    suggestion: str | None = None
    """What replaces those lines."""
    status: FindingStatus = FindingStatus.NEW
    also: tuple[Place, ...] = ()
    """Other places that have the same defect, or that must change to fix it."""
    suggestion_problem: SuggestionProblem | None = None
    reproduction: Reproduction | None = None
    """None if no proof was tried on the code as it is now."""

    @property
    def places(self) -> tuple[Place, ...]:
        return Place(self.path, self.line, self.end_line, self.quote), *self.also

    @property
    def is_open(self) -> bool:
        """Tell whether the finding is neither fixed nor dismissed."""
        return self.status in (FindingStatus.NEW, FindingStatus.OPEN)

    @property
    def is_from_recipe(self) -> bool:
        return self.category.startswith(RECIPE_CATEGORY_PREFIX)

    @property
    def is_about_security(self) -> bool:
        marked = _SECURITY.search(self.category) or _ATTACK.search(f"{self.title}\n{self.body}")
        return not self.is_from_recipe and bool(marked)

    def overlaps(self, other: "Finding") -> bool:
        return any(ours.overlaps(theirs) for ours in self.places for theirs in other.places)


@dataclass(frozen=True)
class ReviewedCommits:
    """The commits of a pull request that a review read, and the files that it missed."""

    base: str
    """The merge base at that time."""
    head: str
    unreviewed: tuple[str, ...] = ()


@dataclass(frozen=True)
class FindingRecord:
    """What a review or audit stores for the next one: its findings, and what it has read."""

    findings: tuple[Finding, ...] = ()
    reviewed: ReviewedCommits | None = None
    audited: tuple[str, ...] = ()
    """The keys of the passages that need no further audit."""


@dataclass(frozen=True)
class Assessment:
    """The result of one review or audit."""

    job: str
    commit: str
    findings: tuple[Finding, ...]
    """Findings of every status, most severe first."""
    files: int
    """The number of files to review, not counting skipped ones."""
    unchanged: int = 0
    """How many of those files an earlier run had already read."""
    unreviewed: tuple[Skipped, ...] = ()
    skipped: tuple[Skipped, ...] = ()
    dropped: int = 0
    """Claims that were refuted or quoted no real code."""
    withheld: int = 0
    notes: list[str] = field(default_factory=list)

    @property
    def standing(self) -> list[Finding]:
        """Return the findings that are neither fixed nor dismissed."""
        return [finding for finding in self.findings if finding.is_open]

    def with_status(self, status: FindingStatus) -> list[Finding]:
        return [finding for finding in self.findings if finding.status is status]


def rank_findings(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """Sort findings by severity, most severe first, and then by place."""
    return tuple(sorted(findings, key=lambda each: (each.severity.rank, each.path, each.line, each.id)))
