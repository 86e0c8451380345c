"""The ledger: what has become of each site. It is the only state that a migration's rounds change."""

from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import replace

from bot.core.data.changes import By, Change, Verdict
from bot.core.data.sites import Site
from bot.core.data.sweeps import Cause, LedgerRow, SiteStatus
from bot.journal.journal import Journal

NO_VERDICT = "no reviewer gave a verdict"
NO_AUTHOR = "no model is configured to be its author"

Rows = tuple[LedgerRow, ...]


class Ledger:
    def __init__(self, journal: Journal, sites: Sequence[Site], settled: Mapping[str, LedgerRow]) -> None:
        """`settled` has the rows of the sites that this run does not work on, by site id."""
        self._journal = journal
        self._sites = sites
        self._settled = settled
        self._approved: dict[str, Change] = {}
        self._on_top: list[str] = []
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
        """The approved changes that edit files, in the order in which to apply them.

        The order does not depend on which author finished first.
        """
        side_by_side = (change for change in self.approved if change.id not in self._on_top)
        on_top = (self._approved[change_id] for change_id in self._on_top)
        ordered = [*sorted(side_by_side, key=lambda change: change.files), *on_top]
        return [change for change in ordered if change.entries]

    def is_approved(self, change_id: str) -> bool:
        return change_id in self._approved

    def accept(self, change: Change, *, on_top: bool = False) -> bool:
        """Take the change if the journal shows that it was verified and approved. Return whether it was.

        What a script or a model says of it does not count. `on_top`: it was made on the other edits.
        """
        self.verdicts += self._journal.verdicts(change.id)
        if not self._journal.approved(change.id):
            return False
        self._approved[change.id] = change
        if on_top and change.id not in self._on_top:
            self._on_top.append(change.id)
        for site in change.sites:
            self.failures.pop(site.id, None)
        return True

    def accept_unreviewed(self, change: Change) -> None:
        """Take a rule's change in a run with no model. The sites that it left fail: they have no author."""
        if change.entries:
            approve_unreviewed(self._journal, change)
            self.accept(change)
        self.failures |= {left.site: f"{left.reason}, and {NO_AUTHOR}" for left in change.left}

    def replace(self, old: Change, new: Change) -> None:
        """Put an equally approved change in the place of another, such as its formatted version."""
        del self._approved[old.id]
        self._approved[new.id] = new
        self._on_top = [new.id if each == old.id else each for each in self._on_top]
        self.verdicts = [replace(v, change=new.id) if v.change == old.id else v for v in self.verdicts]

    def remove(self, change: Change) -> None:
        """Take back a change's approval, so that its sites are pending again."""
        if self._approved.pop(change.id, None) and change.id in self._on_top:
            self._on_top.remove(change.id)

    def fail(self, change: Change, reason: str, *, except_for: Iterable[Change] = ()) -> None:
        """Drop a change and fail its sites, apart from those that the changes in `except_for` still cover."""
        self.remove(change)
        covered = {site.id for other in except_for for site in other.sites}
        self.failures |= {site.id: reason for site in change.sites if site.id not in covered}

    def send_back(self, change: Change, reason: str) -> None:
        """Drop a change that is about to be repaired, and remember why for the pull request."""
        self.remove(change)
        self.rule_changes_sent_back += change.by is By.RULE
        self.done_by_rule.difference_update(site.id for site in change.sites)
        for path in change.files:
            self.sent_back.setdefault(path, reason)

    def rows(self, unfinished: Cause = Cause.RUN_STOPPED) -> Rows:
        """Return a row for each site. `unfinished` explains those that are neither approved nor failed."""
        rows = dict(self._settled)
        for change in self.approved:
            reasons = {left.site: left.reason for left in change.left}
            for site in change.sites:
                status = SiteStatus.LEFT if site.id in reasons else SiteStatus.MIGRATED
                by = By.RULE if site.id in self.done_by_rule else change.by
                rows[site.id] = LedgerRow(site, status, by, reasons.get(site.id))
        return tuple(
            LedgerRow(site, SiteStatus.FAILED, reason=self.failures[site.id])
            if site.id in self.failures
            else rows.get(site.id) or LedgerRow(site, SiteStatus.PENDING, cause=unfinished)
            for site in self._sites
        )

    def approved_sites(self) -> set[str]:
        return {site.id for change in self.approved for site in change.sites}


def withdraw(rows: Iterable[LedgerRow], sites: Container[str], status: SiteStatus, why: Cause | str) -> Rows:
    """Return the rows with a new status for those migrated `sites` whose edits will not be published."""
    cause, reason = (why, None) if isinstance(why, Cause) else (None, why)
    return tuple(
        LedgerRow(row.site, status, reason=reason, cause=cause)
        if row.status is SiteStatus.MIGRATED and row.site.id in sites
        else row
        for row in rows
    )


def find_rejection(journal: Journal, change: Change) -> str | None:
    """Return the last rejection of a change, worded for the ledger."""
    reasons = [verdict.reason for verdict in journal.verdicts(change.id) if not verdict.approved]
    return f"a reviewer rejected it: {reasons[-1]}" if reasons else None


def approve_unreviewed(journal: Journal, change: Change) -> None:
    """Record an approval in a run with no model. All that is published from it says that nobody read it."""
    journal.add_verdicts("no model", [Verdict(change.id, True, "unreviewed", model=None)])
