"""A change and a reviewer's verdict on it."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

from bot.core.data.sites import Site, Unit
from bot.core.ids import digest


@dataclass(frozen=True, slots=True)
class File:
    """A path's content in a git tree."""

    mode: str
    blob: str


@dataclass(frozen=True, slots=True)
class Entry:
    """One path before and after a change. `old` is None for an added file, `new` for a deleted one."""

    path: str
    old: File | None
    new: File | None


@dataclass(frozen=True, slots=True)
class LeftSite:
    """A site that an author deliberately did not change, with the author's reason."""

    site: str
    reason: str


TEST_GATES = ("deleted-tests", "skipped-tests", "weakened-tests", "test-config")
"""The gates whose exceptions can lose a test."""
EXCEPTION_GATES = (*TEST_GATES, "suppressions", "truncation", "deleted-files", "bytes", "syntax")
"""The only gates to which an author may ask for an exception."""


@dataclass(frozen=True, slots=True)
class GateException:
    """An author's request that one gate let one file pass. A reviewer's approval of the change grants it."""

    gate: str
    path: str
    reason: str


class By(StrEnum):
    """Who made a change: an agent, or a rewrite rule, which may be one of a fixer's."""

    AGENT = "agent"
    RULE = "rule"


@dataclass(frozen=True)
class Change:
    """A set of file edits on one commit, with the sites that they were meant to migrate."""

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
    exceptions: tuple[GateException, ...] = ()

    @cached_property
    def id(self) -> str:
        """Return a hash of the content. It omits the base, so that a verdict also holds on another base."""
        return digest(self.entries, [site.id for site in self.sites], self.left, *self.exceptions)

    @property
    def files(self) -> list[str]:
        return [entry.path for entry in self.entries]


@dataclass(frozen=True, slots=True)
class Verdict:
    """A reviewer's decision to approve or reject the change with this id."""

    change: str
    approved: bool
    reason: str
    model: str | None
    """The reviewer. None says that the run had no model, so that nobody read the change."""


def combine_entries(*steps: Iterable[Entry]) -> tuple[Entry, ...]:
    """Merge successive lists of edits into one list with the same net effect."""
    entries: dict[str, Entry] = {}
    for entry in (entry for step in steps for entry in step):
        entries[entry.path] = Entry(entry.path, entries.get(entry.path, entry).old, entry.new)
    return tuple(entry for _, entry in sorted(entries.items()) if entry.old != entry.new)


def stack_changes(changes: Iterable[Change]) -> tuple[Entry, ...]:
    """Return the net edits of several changes, applied in order."""
    return combine_entries(*(change.entries for change in changes))


def list_exceptions(changes: Iterable[Change]) -> tuple[GateException, ...]:
    """Return the changes' exceptions, one for each gate and file."""
    found = {(each.path, each.gate): each for change in changes for each in change.exceptions}
    return tuple(found[key] for key in sorted(found))


def empty_change(base: str, units: Sequence[Unit]) -> Change:
    """Return the change that an author starts from: the units' sites, and no edit yet."""
    return Change(
        base, (), tuple(unit.path for unit in units), tuple(s for unit in units for s in unit.sites)
    )


def merge_changes(changes: Sequence[Change]) -> Change:
    """Return one change, on the first one's base, that does what the changes do in turn."""
    scope = (path for change in changes for path in (*change.scope, *change.files))
    return Change(
        changes[0].base,
        stack_changes(changes),
        tuple(dict.fromkeys(scope)),
        tuple(site for change in changes for site in change.sites),
        tuple(left for change in changes for left in change.left),
        " ".join(dict.fromkeys(change.summary for change in changes if change.summary)),
        exceptions=list_exceptions(changes),
    )


def migrated_site_ids(changes: Collection[Change]) -> set[str]:
    """Return the ids of the changes' sites, except those that any change left as they were."""
    ids = {site.id for change in changes for site in change.sites}
    return ids - {left.site for change in changes for left in change.left}


def entries_apply_to(entries: Iterable[Entry], files: Mapping[str, File]) -> bool:
    """Tell whether the edits apply to a tree, which must have each entry's old file."""
    return all(files.get(entry.path) == entry.old for entry in entries)
