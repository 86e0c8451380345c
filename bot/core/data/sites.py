"""The places a migration changes."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

from bot.core.text.wording import counted


@dataclass(frozen=True, slots=True)
class Site:
    """One place in the code that a migration should change."""

    id: str
    """`path:line`, with `:column` added for a line's later sites."""
    path: str
    line: int
    """From 1. As in git, only LF ends a line."""
    end_line: int
    text: str
    """The matched code. Empty for a whole file, and for a finding, which any line of its file may fix."""
    symbol: str = ""
    shape: str = ""
    note: str = ""
    """What a compiler, linter or finding said of this place."""

    def __reduce__(self) -> tuple[object, ...]:
        """Pickle the fields as arguments, which is several times faster than what dataclasses do."""
        return Site, (
            self.id,
            self.path,
            self.line,
            self.end_line,
            self.text,
            self.symbol,
            self.shape,
            self.note,
        )


@dataclass(frozen=True, slots=True)
class Unit:
    """One file with its sites, which are migrated together."""

    path: str
    sites: tuple[Site, ...]


@dataclass(frozen=True, slots=True)
class Skipped:
    """A file that was not looked at, and why."""

    path: str
    reason: str


def describe_site_count(sites: Sequence[Site]) -> str:
    """Say how many sites and files there are, as in "42 sites in 10 files"."""
    return f"{counted(len(sites), 'site')} in {counted(len({site.path for site in sites}), 'file')}"


def remove_pairs(
    before: Sequence[Site], after: Sequence[Site], key: Callable[[Site], Hashable]
) -> tuple[list[Site], list[Site]]:
    """Pair the sites of the two lists that have the same key, and return those of each that are left over."""

    def unpaired(sites: Sequence[Site], others: Sequence[Site]) -> list[Site]:
        partners, left_over = Counter(map(key, others)), []
        for site in sites:
            partners[key(site)] -= 1
            if partners[key(site)] < 0:
                left_over.append(site)
        return left_over

    return unpaired(before, after), unpaired(after, before)
