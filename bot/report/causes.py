"""The sentence that explains a row of the ledger."""

from bot.core.data.sweeps import Cause, LedgerRow

SENTENCES = {
    Cause.BEYOND_LIMIT: "beyond --limit",
    Cause.TOO_MANY_PULL_REQUESTS: "--max-prs pull requests are open; run again when one is merged or closed",
    Cause.PILOT_FAILED: "not started, since the trial on the first files failed",
    Cause.RUN_STOPPED: "the run stopped before it was done",
    Cause.NOT_ON_A_BRANCH: "its edit is approved, but on no branch yet",
    Cause.SHARD_LOST: "its shard is lost or was refused",
    Cause.PROTECTED: "the file is protected: name it with --path, or give --allow",
    Cause.FOUND_AFTER_MIGRATION: "the last scan found it in the result, at this line",
}


def explain(row: LedgerRow) -> str | None:
    """Return why the site was not migrated, or None if there is nothing to say."""
    return SENTENCES[row.cause] if row.cause else row.reason
