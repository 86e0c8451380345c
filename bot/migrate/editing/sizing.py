"""Decides how many files each author gets, so that small edits do not cost a request each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from bot.core.data.sites import Site, Unit
from bot.core.data.usage import BYTES_PER_TOKEN
from bot.core.globs import path_filter
from bot.sites.units import CONTEXT_LINES

T = TypeVar("T")
TOKENS_PER_LINE = 15
TOKENS_PER_EDIT = 24
"""What a call of the edit tool takes, apart from the code in it."""


@dataclass(frozen=True)
class WorkSize:
    files: int = 0
    read: int = 0
    """The tokens of code and sites that an author is shown."""
    written: int = 0
    """The tokens of its edits."""

    def __add__(self, other: "WorkSize") -> "WorkSize":
        return WorkSize(self.files + other.files, self.read + other.read, self.written + other.written)

    def fits(self, limit: "WorkSize") -> bool:
        return self.files <= limit.files and self.read <= limit.read and self.written <= limit.written


ONE_CONTEXT = WorkSize(files=40, read=24_000, written=8_000)
"""A migration of up to this size goes to one author."""
SHARED_REQUEST = WorkSize(files=15, read=8_000, written=3_000)
"""In a larger migration, small files share an author up to this size. Larger shares would finish later."""


def measure_work(sites: Sequence[Site]) -> WorkSize:
    """Estimate what an author reads and writes to migrate these sites."""
    near = {
        (site.path, line)
        for site in sites
        for line in range(site.line - CONTEXT_LINES, site.end_line + CONTEXT_LINES + 1)
    }
    code = count_site_tokens(sites)
    paths = sum(len(site.path) for site in sites) // BYTES_PER_TOKEN
    return WorkSize(
        files=len({site.path for site in sites}),
        read=TOKENS_PER_LINE * len(near) + code + 2 * paths,
        written=2 * code + paths + TOKENS_PER_EDIT * len(sites),
    )


def count_site_tokens(sites: Sequence[Site]) -> int:
    """Estimate the code that is replaced. Of a site that is a whole file, that is about a quarter."""
    return sum(len(site.text) or TOKENS_PER_LINE * site.end_line for site in sites) // BYTES_PER_TOKEN


def share_among_authors(
    items: Sequence[T], sites_of: Callable[[T], Sequence[Site]], max_files: int
) -> list[list[T]]:
    """Group the items so that each group is one author's work. Items with like sites are kept together."""
    sized = [(item, measure_work(sites_of(item))) for item in items]
    total = sum((size for _, size in sized), WorkSize())
    limit = ONE_CONTEXT if total.fits(ONE_CONTEXT) else SHARED_REQUEST
    limit = WorkSize(min(limit.files, max_files), limit.read, limit.written)
    if not total.fits(limit) and max_files > 1:
        sized.sort(key=lambda pair: sites_of(pair[0])[0].shape)
    groups: list[list[T]] = []
    used = WorkSize()
    for item, size in sized:
        used += size
        if not (groups and used.fits(limit)):
            groups.append([])
            used = size
        groups[-1].append(item)
    return groups


def group_coupled(units: Sequence[Unit], groups: Sequence[Sequence[str]]) -> list[list[Unit]]:
    """Put units that must change together in one list, and each other unit in a list of its own.

    `groups` holds paths or globs. Groups that share a file are joined. One that is too large for an author
    is left apart, and the checks on the whole then bring its files together.
    """
    coupled: list[set[str]] = []
    for group in groups:
        matches = path_filter(group)
        if paths := {unit.path for unit in units if unit.path in group or matches(unit.path)}:
            overlapping = [other for other in coupled if not paths.isdisjoint(other)]
            coupled = [*(other for other in coupled if other not in overlapping), paths.union(*overlapping)]
    together = [[unit for unit in units if unit.path in paths] for paths in coupled]
    together = [
        some
        for some in together
        if measure_work([site for unit in some for site in unit.sites]).fits(ONE_CONTEXT)
    ]
    taken = {unit.path for some in together for unit in some}
    return [*together, *([unit] for unit in units if unit.path not in taken)]
