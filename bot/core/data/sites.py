"""The places a migration changes."""

from collections.abc import Sequence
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
