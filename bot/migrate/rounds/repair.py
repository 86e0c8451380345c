"""Turns feedback on a change into a task for an author, whatever the feedback came from."""

from dataclasses import dataclass, replace
from enum import StrEnum

from bot.core.data.changes import By, Change, LeftSite, merge_changes
from bot.migrate.editing.tasks import Task
from bot.migrate.migration import Migration
from bot.workflow.changes.rendering import render_diff

NOT_DONE = "not done yet"
FINISHER = "finisher"
"""The role of the agent that works on the whole result, with a shell."""


class FeedbackKind(StrEnum):
    """What is wrong with a change. Each value names the prompt in `workflows/prompts` that says so."""

    RULE_FAILED = "rule-failed"
    OVERLAP = "overlap"
    SITES_REMAIN = "sites-remain"
    CHECK_FAILED = "suite-failed"
    NEW_SITES = "new-sites"
    FAILED_ALONE = "failed-alone"
    WHOLE_FAILED = "union-failed"
    LAST_STEP = "last-step"


@dataclass(frozen=True)
class Feedback:
    """Why a change goes back to an author."""

    kind: FeedbackKind
    text: str = ""
    """What the gate, the check or the command said."""
    overlaps: tuple[Change, ...] = ()
    """The approved changes that edit the same files."""


async def repair(migration: Migration, change: Change, feedback: Feedback) -> Task:
    """Return the task in which an author mends the change. An approved change loses its approval."""
    run, ledger = migration.run, migration.ledger
    diff = await render_diff(run.repo, change) if feedback.overlaps else ""
    instruction = run.library.prompt(feedback.kind, failure=feedback.text, diff=diff)
    match feedback.kind:
        case FeedbackKind.RULE_FAILED:
            return Task(replace(change, by=By.AGENT), instruction)
        case FeedbackKind.OVERLAP:
            ledger.remove(change)
            return Task(_redo_on_top(change, feedback.overlaps), instruction, replaces=feedback.overlaps)
        case FeedbackKind.SITES_REMAIN | FeedbackKind.CHECK_FAILED:
            ledger.send_back(change, feedback.text)
            return Task(change, instruction)
        case FeedbackKind.NEW_SITES:
            return Task(change, instruction)
        case FeedbackKind.FAILED_ALONE | FeedbackKind.WHOLE_FAILED | FeedbackKind.LAST_STEP:
            return Task(change, instruction, role=FINISHER)


def _redo_on_top(change: Change, earlier: tuple[Change, ...]) -> Change:
    """Return the earlier changes as one, with this change's sites still to do."""
    to_do = replace(change, entries=(), left=tuple(LeftSite(site.id, NOT_DONE) for site in change.sites))
    return merge_changes([*earlier, to_do])
