"""The commits of a batch, as they are published."""

from collections.abc import Sequence

from bot.core.data.changes import Change, stack_changes
from bot.core.data.recipes import Recipe
from bot.core.data.sweeps import SINGLE_BATCH_NAME, Batch
from bot.core.ids import digest
from bot.core.text.plain_text import fill_template, first_sentence
from bot.git.content.commits import commit, read_identity
from bot.git.refs import PREFIX
from bot.journal.checkpoints import Checkpoint
from bot.migrate.combine.groups import CheckedGroup
from bot.migrate.combine.messages import describe_changes, describe_preparation, wrap
from bot.migrate.combine.owners import Owners
from bot.migrate.prepare import Start
from bot.verify.gates.edits import find_moved_files
from bot.workflow.run import Run

LONGEST_SUBJECT = 100
_COMMIT = Checkpoint("commit {}", str)
"""The commit that was made for a parent, its edits and a message."""


async def commit_batch(run: Run, recipe: Recipe, start: Start, group: CheckedGroup, owners: Owners) -> Batch:
    """Commit the prepared change, if there is one, and then the group's changes."""
    tip = start.base
    goal = first_sentence(recipe.goal, LONGEST_SUBJECT)
    subject = fill_template(run.config.commit_message, goal=goal, name=recipe.name, batch=group.name)
    rest = recipe.goal.removeprefix(goal).removeprefix(".").strip()
    why = [wrap(text) for text in (rest, recipe.description) if text != recipe.goal]
    if start.prepared:
        # It is the same commit on every branch, so its words name no batch.
        first = goal if not group.changes else f"{goal} (preparation)"
        words = fill_template(
            run.config.commit_message, goal=first, name=recipe.name, batch=SINGLE_BATCH_NAME
        )
        body = [*([] if group.changes else why), *describe_preparation(recipe, start.prepared)]
        tip = await _commit(run, tip, [start.prepared], [words, *body])
    if group.changes:
        tip = await _commit(
            run, tip, group.changes, [subject, *why, *describe_changes(recipe, group.changes)]
        )
    entries = start.entries(group.changes)
    named = tuple(dict.fromkeys(owner for entry in entries for owner in owners.of(entry.path)))
    branch = f"{PREFIX}{recipe.name}/{group.name}"
    changes, renames = start.with_prepared(group.changes), await find_moved_files(run.repo, entries)
    return Batch(
        branch, start.base, tip, changes, named, group.checks, packages=group.packages, renames=renames
    )


async def _commit(run: Run, parent: str, changes: Sequence[Change], paragraphs: Sequence[str]) -> str:
    read = all(verdict.model for change in changes for verdict in run.journal.verdicts(change.id))
    review = "A model reviewed every change." if read else "Unreviewed: no reviewer read this."
    parts = [*filter(None, paragraphs), f"Made with wf-bot. {review}"]
    if run.config.sign_off:
        parts.append("Signed-off-by: {} <{}>".format(*await read_identity(run.repo)))
    entries, message = stack_changes(changes), "\n\n".join(parts)
    # A commit carries the time, so a resume reuses the one that it may already have pushed.
    return await run.load_or_compute(
        _COMMIT.of(digest(parent, entries, message)),
        lambda: commit(run.repo, parent, entries, message, publish=True),
    )
