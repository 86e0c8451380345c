"""A change and a reviewer's verdict on it."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

from bot.core.ids import digest
from bot.core.sites import Site


@dataclass(frozen=True, slots=True)
class File:
    """A path's content in a git tree."""

    mode: str
    blob: str


@dataclass(frozen=True, slots=True)
class Entry:
    """One path before and after. `old` is None for an added file, `new` for a deleted one."""

    path: str
    old: File | None
    new: File | None


@dataclass(frozen=True, slots=True)
class LeftSite:
    site: str
    reason: str


class By(StrEnum):
    AGENT = "agent"
    RULE = "rule"


@dataclass(frozen=True)
class Change:
    base: str
    """The commit that the entries were made on."""
    entries: tuple[Entry, ...]
    """Sorted by path. Empty when every site was left."""
    scope: tuple[str, ...] = ()
    """The paths or globs that it may touch. Empty allows any."""
    sites: tuple[Site, ...] = ()
    left: tuple[LeftSite, ...] = ()
    summary: str = ""
    by: By = By.AGENT

    @cached_property
    def id(self) -> str:
        """Leaves out the base, so that gates and verdicts hold on any base with the same old blobs."""
        return digest(self.entries, [site.id for site in self.sites], self.left)

    @property
    def files(self) -> list[str]:
        return [entry.path for entry in self.entries]


@dataclass(frozen=True, slots=True)
class Verdict:
    change: str
    approved: bool
    reason: str
    model: str | None
    """The reviewer. None says that the run had no model, so that nobody read the change."""


def combine_entries(*steps: Iterable[Entry]) -> tuple[Entry, ...]:
    """The entries that do what the steps do in turn."""
    entries: dict[str, Entry] = {}
    for entry in (entry for step in steps for entry in step):
        entries[entry.path] = Entry(entry.path, entries.get(entry.path, entry).old, entry.new)
    return tuple(entry for _, entry in sorted(entries.items()) if entry.old != entry.new)


def stack_changes(changes: Iterable[Change]) -> tuple[Entry, ...]:
    """The entries of changes made side by side, or each on top of those before it."""
    return combine_entries(*(change.entries for change in changes))


def migrated_site_ids(changes: Collection[Change]) -> set[str]:
    """The ids of their sites, but for those that any of them left."""
    ids = {site.id for change in changes for site in change.sites}
    return ids - {left.site for change in changes for left in change.left}


def entries_apply_to(entries: Iterable[Entry], files: Mapping[str, File]) -> bool:
    """Whether a tree has each entry's old file."""
    return all(files.get(entry.path) == entry.old for entry in entries)
