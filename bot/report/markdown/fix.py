"""The comments with which wf-bot says what it did about a pull request's feedback."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from bot.core.data.sweeps import Batch, LedgerRow, SiteStatus
from bot.core.text.wording import counted, join_first
from bot.report.causes import explain
from bot.report.markdown.escaping import code_block, code_span, escape_line, escape_paragraphs, format_bullets

MAX_DIFF_CHARS = 12_000
MAX_LISTED = 20
JOB_LOGIN = "github-actions[bot]"
AFTER_PUSH = {
    "dependabot[bot]": "Dependabot no longer rebases a branch that has another's commit. "
    "Asking it to recreate the pull request drops this fix.",
    "renovate[bot]": "Renovate no longer updates a branch that has another's commit. "
    "Ticking its rebase box drops this fix.",
}
NO_CI = (
    "A push with the job's own token does not restart CI. Close and reopen this pull request to run it, "
    "or give wf-bot an App's token."
)


class FixOutcome(Enum):
    """What became of the fix for a pull request."""

    PUSHED = auto()
    PROPOSED = auto()
    HAS_EXCEPTION = auto()
    BRANCH_MOVED = auto()
    NO_CHANGE = auto()


@dataclass(frozen=True)
class FixReport:
    """What became of an attempt to fix a pull request."""

    outcome: FixOutcome
    head: str
    """The branch's commit afterwards."""
    batch: Batch | None = None
    diff: str = ""
    error: str = ""


def format_headline(report: FixReport) -> str:
    """Say in plain text what became of the fix."""
    match report.outcome:
        case FixOutcome.PUSHED:
            return f"Pushed {report.head[:10]}."
        case FixOutcome.PROPOSED:
            return f"A fix for {report.head[:10]} is ready, and was not pushed."
        case FixOutcome.HAS_EXCEPTION:
            return "The fix needs an exception to a gate, so it was not pushed. A person must apply it."
        case FixOutcome.BRANCH_MOVED:
            return "The branch moved while wf-bot worked, so nothing was pushed."
        case FixOutcome.NO_CHANGE:
            return "Nothing was changed."


def format_answer(report: FixReport, rows: Sequence[LedgerRow]) -> str:
    """Say what was done about one request, whose sites have these rows, or why it was not."""
    done = list(dict.fromkeys(code_span(r.site.path) for r in rows if r.status is SiteStatus.MIGRATED))
    undone = [row for row in rows if row.status in (SiteStatus.FAILED, SiteStatus.PENDING)]
    reasons = list(dict.fromkeys(escape_line(explain(row) or "", 500) for row in undone or rows))
    why = " ".join(reasons[:3]) or "Its file is no longer in this pull request."
    if not done:
        return f"Could not be done: {why}" if undone else f"Not changed: {why}"
    rest = f" {counted(len(undone), 'place')} could not be done: {why}" if undone else ""
    if report.outcome is FixOutcome.PUSHED:
        return f"Done in {report.head[:10]}: {join_first(done, 5)}.{rest}"
    return format_headline(report) + rest


def format_fix_comment(
    report: FixReport, answers: Sequence[str], failed_in_ci: Sequence[str], *, author: str, pusher: str
) -> str:
    """Format the comment on an attempt. `author` opened the pull request, and wf-bot acts as `pusher`."""
    blocks = [f"**wf-bot fix:** {format_headline(report)}", escape_paragraphs(report.error)]
    blocks.append(format_bullets(answers, MAX_LISTED, "request"))
    if failed_in_ci:
        blocks.append(f"Failed in CI: {join_first([code_span(name, 100) for name in failed_in_ci], 5)}.")
    if (batch := report.batch) and report.outcome is not FixOutcome.BRANCH_MOVED:
        commands = ", ".join(code_span(check.command, 200) for check in batch.checks)
        checked = f"these checks passed: {commands}" if commands else "no check is configured, so none ran"
        blocks.append(
            f"The fix changes {counted(batch.file_count, 'file')}. A model reviewed it, and {checked}."
        )
        exceptions = [
            f"{code_span(it.path)} ({it.gate}): {escape_line(it.reason, 300)}" for it in batch.exceptions
        ]
        blocks.append(format_bullets(exceptions, MAX_LISTED, "exception"))
        if report.outcome is FixOutcome.PUSHED:
            blocks += [AFTER_PUSH.get(author, ""), NO_CI if pusher == JOB_LOGIN else ""]
        else:
            blocks.append(code_block(report.diff[:MAX_DIFF_CHARS], "diff"))
            blocks.append("The diff is cut short." if len(report.diff) > MAX_DIFF_CHARS else "")
    if report.outcome is FixOutcome.PROPOSED:
        blocks.append(
            "To have a fix made and pushed, someone with write access can comment `/wf-bot fix`. "
            "A push can start CI with the repository's secrets, so look at the upgrade first."
        )
    return "\n\n".join(filter(None, blocks))
