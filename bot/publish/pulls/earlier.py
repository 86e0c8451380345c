"""What one pull request of an earlier run says about the sites of this one."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from bot.core.data.changes import By, Change, Entry, File, LeftSite, Verdict, entries_apply_to
from bot.core.data.sites import Site, Unit
from bot.core.data.sweeps import LedgerRow, SiteStatus
from bot.github.pulls import Pull
from bot.migrate.plan import ReusableChange
from bot.publish.pulls.marker import Marker, SiteNote
from bot.publish.pulls.outcomes import PullOutcome


@dataclass(frozen=True)
class EarlierPull:
    """A pull request that an earlier run of the migration opened, with its state and its edits."""

    pull: Pull
    outcome: PullOutcome
    marker: Marker | None
    entries: tuple[Entry, ...]

    @property
    def branch(self) -> str:
        return self.pull.head.branch

    @property
    def url(self) -> str:
        return self.pull.html_url

    @cached_property
    def files(self) -> dict[str, Entry]:
        return {entry.path: entry for entry in self.entries}

    @cached_property
    def migrated(self) -> dict[str, int]:
        """The number of sites that this pull request migrates, by path."""
        return dict(zip(self.files, self.marker.migrated if self.marker else (), strict=False))

    def rows_for_changed_file(self, unit: Unit) -> tuple[LedgerRow, ...]:
        """Return the ledger rows for a file that this pull request changes, and so no other may."""
        reason = f"In pull request {self.pull.number}, which is {self.outcome}."
        if self.outcome is PullOutcome.CLOSED:
            return tuple(LedgerRow(site, SiteStatus.LEFT, reason=reason) for site in unit.sites)
        notes = self._notes_by_site(unit.path)
        # Sites that came since, or from a wider pattern, must wait for the merge.
        status = SiteStatus.MIGRATED if self._accounts_for(unit) else SiteStatus.PENDING
        by = self._made_by.get(unit.path) if status is SiteStatus.MIGRATED else None
        return tuple(
            _row_from_note(site, notes[site.id]) if site.id in notes else LedgerRow(site, status, by, reason)
            for site in unit.sites
        )

    def rows_for_left_sites(self, unit: Unit, file: File | None) -> tuple[LedgerRow, ...] | None:
        """Return the ledger rows if all of the sites were left on purpose in this content, else None."""
        notes = self._notes_by_site(unit.path)
        entry = self.files.get(unit.path)
        if entry and entry.new == file and len(notes) == len(unit.sites):
            found = list(notes.values())  # The edit moved their lines, but not their order.
        elif self.records_as_unchanged(unit.path, file) and all(site.id in notes for site in unit.sites):
            found = [notes[site.id] for site in unit.sites]
        else:
            return None
        if any(note.status is not SiteStatus.LEFT for note in found):
            return None
        return tuple(map(_row_from_note, unit.sites, found))

    def records_as_unchanged(self, path: str, file: File | None) -> bool:
        """Tell whether the marker explains why this version of the file was left unchanged."""
        judged = self.marker.judged.get(path) if self.marker else None
        return path not in self.files and judged is not None and judged.matches(file)

    def find_reusable_changes(
        self, base: str, files: Mapping[str, File], units: Mapping[str, Unit]
    ) -> list[ReusableChange]:
        """Return this pull request's changes that still apply to `base` and cover their files' sites."""
        kept = []
        for made in self.marker.changes if self.marker else ():
            entries = tuple(self.entries[index] for index in made.files)
            own = [units[entry.path] for entry in entries if entry.path in units]
            notes = {site: note for unit in own for site, note in self._notes_by_site(unit.path).items()}
            if (
                own
                and entries_apply_to(entries, files)
                and all(map(self._accounts_for, own))
                and all(note.status is SiteStatus.LEFT for note in notes.values())
            ):
                sites = tuple(site for unit in own for site in unit.sites)
                left = tuple(LeftSite(site.id, notes[site.id].reason) for site in sites if site.id in notes)
                scope = tuple(entry.path for entry in entries)
                change = Change(base, entries, scope, sites, left, by=made.by, exceptions=made.exceptions)
                kept.append(
                    ReusableChange(
                        change, Verdict(change.id, True, "Kept from an earlier run.", made.reviewer)
                    )
                )
        return kept

    @cached_property
    def _made_by(self) -> dict[str, By]:
        changes = self.marker.changes if self.marker else ()
        return {self.entries[index].path: made.by for made in changes for index in made.files}

    def _notes_by_site(self, path: str) -> dict[str, SiteNote]:
        judged = self.marker.judged.get(path) if self.marker else None
        return {path + note.place: note for note in judged.notes} if judged else {}

    def _accounts_for(self, unit: Unit) -> bool:
        """Tell whether the marker counts every site of the unit, as migrated or with a note."""
        notes = self._notes_by_site(unit.path)
        return sum(site.id not in notes for site in unit.sites) == self.migrated.get(unit.path)


def _row_from_note(site: Site, note: SiteNote) -> LedgerRow:
    return LedgerRow(site, note.status, reason=note.reason)
