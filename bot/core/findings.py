"""What a review or an audit reports, and what it leaves for the next one."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum

from bot.core.sites import Skipped

RECIPE_CATEGORY_PREFIX = "recipe/"
"""Starts the category of a finding that a recipe's pattern made, with no model."""
_SECURITY = re.compile(
    r"secur|vuln|inject|auth|secret|credential|crypt|privacy|xss|csrf|ssrf|traversal|access|cwe|\brce\b"
)
_ATTACK = re.compile(
    r"vulnerab|attacker|exploit|malicious|hostile|untrusted|unauth(entica|ori[sz])|(?<!dependency )injection"
    r"|(path|directory) traversal|code execution|privilege|denial of service|\b(xss|csrf|ssrf|xxe|rce|cwe)\b",
    re.IGNORECASE,
)
"""Marks a finding as one on security by its words, whatever its category."""


class Severity(StrEnum):
    CRITICAL = "critical"
    HIGH = "high"
    MEDIUM = "medium"
    LOW = "low"

    @property
    def rank(self) -> int:
        """0 is the worst."""
        return list(Severity).index(self)


class FindingStatus(StrEnum):
    NEW = "new"
    OPEN = "open"
    FIXED = "fixed"
    DISMISSED = "dismissed"


@dataclass(frozen=True, slots=True)
class Finding:
    id: str
    """From the path, the category and the code, so it holds when lines move or the wording changes."""
    path: str
    line: int
    end_line: int
    severity: Severity
    category: str
    title: str
    body: str
    quote: str
    """The whole of those lines."""
    blob: str
    """The file's content when the finding was last judged."""
    suggestion: str | None = None
    """What replaces those lines."""
    status: FindingStatus = FindingStatus.NEW

    @property
    def is_open(self) -> bool:
        return self.status in (FindingStatus.NEW, FindingStatus.OPEN)

    @property
    def is_from_recipe(self) -> bool:
        return self.category.startswith(RECIPE_CATEGORY_PREFIX)

    @property
    def is_about_security(self) -> bool:
        marked = _SECURITY.search(self.category) or _ATTACK.search(f"{self.title}\n{self.body}")
        return not self.is_from_recipe and bool(marked)

    def overlaps(self, other: "Finding") -> bool:
        return self.path == other.path and self.line <= other.end_line and other.line <= self.end_line


@dataclass(frozen=True)
class ReviewedCommits:
    """The state of a pull request that a review read."""

    base: str
    """The merge base at that time."""
    head: str
    unreviewed: tuple[str, ...] = ()


@dataclass(frozen=True)
class FindingRecord:
    """What one review or audit leaves for the next."""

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
    """In any standing, ranked."""
    files: int
    """How many there were to read. Skipped files are not among them."""
    unchanged: int = 0
    """Those of them that an earlier run had read."""
    unreviewed: tuple[Skipped, ...] = ()
    skipped: tuple[Skipped, ...] = ()
    dropped: int = 0
    """Claims that were refuted or quoted no real code."""
    withheld: int = 0
    notes: list[str] = field(default_factory=list)

    @property
    def standing(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.is_open]

    def with_status(self, status: FindingStatus) -> list[Finding]:
        return [finding for finding in self.findings if finding.status is status]


def rank_findings(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    return tuple(sorted(findings, key=lambda each: (each.severity.rank, each.path, each.line, each.id)))
