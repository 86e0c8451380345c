"""Accounts for every site."""

from collections.abc import Container, Iterable, Mapping
from dataclasses import replace

from bot.core.changes import By
from bot.core.sites import Site
from bot.core.sweeps import LedgerRow, SiteStatus
from bot.migrate.work import Work

LEFTOVER = "the last scan found it in the result, at this line"

Ledger = tuple[LedgerRow, ...]


def ledger_of(sites: Iterable[Site], work: Work, settled: Mapping[str, LedgerRow]) -> Ledger:
    """`settled` has the rows of the sites that this run did not work on, by id."""
    rows = dict(settled)
    for change in work.approved.values():
        reasons = {left.site: left.reason for left in change.left}
        for site in change.sites:
            status = SiteStatus.LEFT if site.id in reasons else SiteStatus.MIGRATED
            by = By.RULE if site.id in work.by_rule else change.by
            rows[site.id] = LedgerRow(site, status, by, reasons.get(site.id))
    unfinished = "the pilot failed" if work.halted else "the run stopped before it was done"

    def row(site: Site) -> LedgerRow:
        if site.id in work.failed:
            return LedgerRow(site, SiteStatus.FAILED, reason=work.failed[site.id])
        return rows.get(site.id) or LedgerRow(site, SiteStatus.PENDING, reason=unfinished)

    return tuple(map(row, sites))


def withdrawn(ledger: Ledger, sites: Container[str], status: SiteStatus, reason: str) -> Ledger:
    """For sites whose edit was made and does not go out."""
    return tuple(
        LedgerRow(row.site, status, reason=reason)
        if row.status is SiteStatus.MIGRATED and row.site.id in sites
        else row
        for row in ledger
    )


def leftover_rows(sites: Iterable[Site]) -> Ledger:
    # Its id must not be taken for that of a site on the same line of the base.
    return tuple(LedgerRow(replace(s, id=f"{s.id} after"), SiteStatus.FAILED, reason=LEFTOVER) for s in sites)


def is_leftover(row: LedgerRow) -> bool:
    return row.status is SiteStatus.FAILED and row.reason == LEFTOVER
