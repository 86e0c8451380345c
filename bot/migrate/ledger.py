"""The ledger: what has become of each site. It is the only state that a migration's rounds change."""

from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from bot.core.data.changes import By, Change, Verdict, migrated_site_ids
from bot.core.data.sites import Site
from bot.core.data.sweeps import Cause, LedgerRow, SiteStatus
from bot.journal.checkpoints import WITHDRAWN
from bot.journal.journal import Journal

NO_VERDICT = "no reviewer gave a verdict"
NO_AUTHOR = "no model is configured to be its author"

Rows = tuple[LedgerRow, ...]


@dataclass(frozen=True)
class LedgerSnapshot:
    """The approved changes and the sites at one moment, for undoing the repairs that followed."""

    approved: tuple[Change, ...]
    added_sites: tuple[Site, ...]
    verdicts: tuple[Verdict, ...]
    failures: Mapping[str, str]


class Ledger:
    """A migration's sites, with the approved changes and the failures that account for them."""

    def __init__(self, journal: Journal, sites: Sequence[Site], settled: Mapping[str, LedgerRow]) -> None:
        """`settled` has the rows of the sites that this run does not work on, by site id."""
        self._journal = journal
        self._planned = {site.id: site for site in sites}
        self._planned_paths = {site.path for site in sites}
        self._added: dict[str, Site] = {}
        self._settled = settled
        self._approved: dict[str, Change] = {}
        self._gone: set[str] = set()
        self.failures: dict[str, str] = {}
        """Why each failed site failed, by site id."""
        self.done_by_rule: set[str] = set()
        """The ids of the sites that a rule did, in a change that an author then finished."""
        self.sent_back: dict[str, str] = {}
        """By path, why the first change to that file was sent back."""
        self.rule_changes_sent_back = 0
        self.verdicts: list[Verdict] = []

    @property
    def approved(self) -> list[Change]:
        """Every approved change, including those that leave all their sites and so edit nothing."""
        return list(self._approved.values())

    @property
    def edits(self) -> list[Change]:
        """The approved changes that edit files, in an order that does not depend on which finished first."""
        return sorted((change for change in self.approved if change.entries), key=lambda change: change.files)

    @property
    def added_sites(self) -> list[Site]:
        """The sites that later rounds found, in files that had none."""
        return list(self._added.values())

    @property
    def all_migrated(self) -> bool:
        return migrated_site_ids(self.approved) >= self._planned.keys() | self._added.keys()

    def is_approved(self, change_id: str) -> bool:
        return change_id in self._approved

    def has(self, site: Site) -> bool:
        return site in (self._planned.get(site.id), self._added.get(site.id))

    def is_new_file(self, path: str) -> bool:
        """Tell whether the file has neither a planned site nor an approved change."""
        return path not in self._planned_paths and not self.find_changes_in([path])

    def find_changes_in(self, paths: Iterable[str]) -> list[Change]:
        """Return the approved changes that edit one of the files, or that have a site in one."""
        wanted = set(paths)
        found = (
            change
            for change in self.approved
            if not wanted.isdisjoint([*change.files, *(site.path for site in change.sites)])
        )
        return sorted(found, key=lambda change: (change.files, change.scope))

    def add_sites(self, sites: Iterable[Site]) -> None:
        self._added |= {site.id: site for site in sites if site.id not in self._planned}

    def mark_gone(self, sites: Iterable[Site]) -> None:
        """Count as migrated the sites that were left or failed, and that other edits have removed."""
        self._gone = {site.id for site in sites if site.id not in self._settled}

    def accept(self, change: Change) -> bool:
        """Take the change if the journal shows that it was verified and approved. Return whether it was.

        What a script or a model says of it does not count.
        """
        self.verdicts += self._journal.verdicts(change.id)
        if approved := self._journal.approved(change.id):
            self._add(change)
        return approved

    def _add(self, change: Change) -> None:
        self._approved[change.id] = change
        for site in change.sites:
            self.failures.pop(site.id, None)

    def accept_unreviewed(self, changes: Sequence[Change]) -> None:
        """Take the rules' changes in a run with no model. The sites that they left fail, with no author."""
        edits = [change for change in changes if change.entries]
        approve_unreviewed(self._journal, *edits)
        for change in edits:
            self.accept(change)
        for change in changes:
            self.failures |= {left.site: f"{left.reason}, and {NO_AUTHOR}" for left in change.left}

    def replace(self, parts: Sequence[Change], new: Change) -> None:
        """Put in the place of approved changes one that has their verdicts, such as their merged version."""
        ids = {part.id for part in parts}
        for part in parts:
            self.remove(part)
        self._add(new)
        self.verdicts = [replace(v, change=new.id) if v.change in ids else v for v in self.verdicts]

    def remove(self, change: Change) -> None:
        """Take back a change's approval, so that its sites are pending again."""
        self._approved.pop(change.id, None)

    def take_snapshot(self) -> LedgerSnapshot:
        return LedgerSnapshot(
            tuple(self.approved), tuple(self.added_sites), tuple(self.verdicts), dict(self.failures)
        )

    def restore(self, snapshot: LedgerSnapshot) -> None:
        self._added = {site.id: site for site in snapshot.added_sites}
        self._approved = {}
        for change in snapshot.approved:
            self._add(change)
        self.verdicts = list(snapshot.verdicts)
        self.failures = dict(snapshot.failures)

    def fail(self, change: Change, reason: str, *, except_for: Iterable[Change] = ()) -> None:
        """Drop a change and fail its sites, apart from those that the changes in `except_for` still cover."""
        self._drop(change, reason)
        covered = {site.id for other in except_for for site in other.sites}
        self.failures |= {
            site.id: reason for site in change.sites if site.id not in covered and self.has(site)
        }

    def send_back(self, change: Change, reason: str) -> None:
        """Drop a change that is about to be repaired, and remember why for the pull request."""
        self._drop(change, reason)
        self.rule_changes_sent_back += change.by is By.RULE
        self.done_by_rule.difference_update(site.id for site in change.sites)
        for path in change.files:
            self.sent_back.setdefault(path, reason.partition("\n")[0])

    def _drop(self, change: Change, reason: str) -> None:
        """Remove a change. If it was approved, record why, since its verdicts do not say."""
        if self.is_approved(change.id):
            self._journal.checkpoints.put(WITHDRAWN.of(change.id), reason)
        self.remove(change)

    def rows(self, unfinished: Cause = Cause.RUN_STOPPED) -> Rows:
        """Return a row for each site. `unfinished` explains those that are neither approved nor failed."""
        rows = dict(self._settled)
        for change in self.approved:
            reasons = {left.site: left.reason for left in change.left}
            for site in change.sites:
                status = SiteStatus.LEFT if site.id in reasons else SiteStatus.MIGRATED
                by = By.RULE if site.id in self.done_by_rule else change.by
                rows[site.id] = LedgerRow(site, status, by, reasons.get(site.id))

        def row(site: Site) -> LedgerRow:
            if site.id in self._gone:
                return LedgerRow(site, SiteStatus.MIGRATED, By.AGENT)
            if site.id in self.failures:
                return LedgerRow(site, SiteStatus.FAILED, reason=self.failures[site.id])
            return rows.get(site.id) or LedgerRow(site, SiteStatus.PENDING, cause=unfinished)

        added = (replace(row(site), found_later=True) for site in self._added.values())
        return (*map(row, self._planned.values()), *added)

    def approved_sites(self) -> set[str]:
        return {site.id for change in self.approved for site in change.sites} | self._gone


def withdraw(rows: Iterable[LedgerRow], sites: Container[str], status: SiteStatus, why: Cause | str) -> Rows:
    """Return the rows with a new status for those migrated `sites` whose edits will not be published."""
    cause, reason = (why, None) if isinstance(why, Cause) else (None, why)
    return tuple(
        replace(row, status=status, by=None, reason=reason, cause=cause)
        if row.status is SiteStatus.MIGRATED and row.site.id in sites
        else row
        for row in rows
    )


def find_rejection(journal: Journal, change: Change) -> str | None:
    """Return the last rejection of a change, worded for the ledger."""
    reasons = [verdict.reason for verdict in journal.verdicts(change.id) if not verdict.approved]
    return f"a reviewer rejected it: {reasons[-1]}" if reasons else None


def approve_unreviewed(journal: Journal, *changes: Change) -> None:
    """Record approvals in a run with no model. All that is published from it says that nobody read it."""
    journal.add_verdicts("no model", [Verdict(each.id, True, "unreviewed", model=None) for each in changes])
