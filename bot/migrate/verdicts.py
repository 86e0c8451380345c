"""What the journal's verdicts say of a change."""

from bot.core.changes import Change, Verdict
from bot.journal.journal import Journal

NO_VERDICT = "no reviewer gave a verdict"


def rejection(journal: Journal, change: Change) -> str | None:
    """The last one, as a reason for the ledger."""
    reasons = [verdict.reason for verdict in journal.verdicts(change.id) if not verdict.approved]
    return f"a reviewer rejected it: {reasons[-1]}" if reasons else None


def pass_unreviewed(journal: Journal, change: Change) -> None:
    """For a run with no model. All that is made from this record says that nobody read the change."""
    journal.add_verdicts("no model", [Verdict(change.id, True, "unreviewed", model=None)])
