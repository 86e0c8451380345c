"""Sends a change back to an author with feedback, whatever the feedback came from."""

from dataclasses import dataclass, replace
from enum import StrEnum

from bot.core.data.changes import By, Change, LeftSite, list_exceptions, stack_changes
from bot.migrate.migration import Migration, Task
from bot.workflow.changes.rendering import render_diff

NOT_DONE = "not done yet"


class FeedbackKind(StrEnum):
    """What is wrong with a change. Each value names the prompt in `workflows/prompts` that says so."""

    RULE_FAILED = "rule-failed"
    OVERLAP = "overlap"
    SITES_REMAIN = "sites-remain"
    CHECK_FAILED = "suite-failed"
    WHOLE_FAILED = "union-failed"
    LAST_STEP = "last-step"


@dataclass(frozen=True)
class Feedback:
    kind: FeedbackKind
    text: str = ""
    """What the gate, the check or the command said."""
    overlaps: tuple[Change, ...] = ()
    """The approved changes that edit the same files."""


async def repair(migration: Migration, change: Change, feedback: Feedback) -> Task:
    """Take the change out of the ledger, and return the task in which an author mends it."""
    run, ledger = migration.run, migration.ledger
    diff = await render_diff(run.repo, change) if feedback.overlaps else ""
    instruction = run.library.prompt(feedback.kind, failure=feedback.text, diff=diff)
    match feedback.kind:
        case FeedbackKind.RULE_FAILED:
            return Task(replace(change, by=By.AGENT), instruction)
        case FeedbackKind.OVERLAP:
            ledger.remove(change)
            return Task(_redo_on_top(change, feedback.overlaps), instruction, replaces=feedback.overlaps)
        case FeedbackKind.WHOLE_FAILED | FeedbackKind.LAST_STEP:
            return Task(change, instruction, on_top=True)
        case _:
            ledger.send_back(change, feedback.text.partition("\n")[0])
            return Task(change, instruction)


def _redo_on_top(change: Change, earlier: tuple[Change, ...]) -> Change:
    """Return the earlier changes as one, with this change's sites still to do."""
    all_changes = [*earlier, change]
    return Change(
        change.base,
        stack_changes(earlier),
        tuple(dict.fromkeys(path for each in all_changes for path in each.scope)),
        tuple(site for each in all_changes for site in each.sites),
        (
            *(left for each in earlier for left in each.left),
            *(LeftSite(s.id, NOT_DONE) for s in change.sites),
        ),
        exceptions=list_exceptions(all_changes),
    )
