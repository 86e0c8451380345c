"""Notices changes that fail a per-change check alone and pass it together, and makes the migration atomic."""

from collections.abc import Sequence
from dataclasses import replace

from bot.core.data.changes import Change, stack_changes
from bot.migrate.migration import Migration, Task
from bot.verify.verifier import save_change


def find_drafts_failing_alone(migration: Migration) -> list[Change]:
    """Return the changes that passed the gates and then failed a per-change check, if most changes did."""
    failures = migration.ledger.failures
    if migration.recipe.atomic or migration.pilot_failure or not failures:
        return []
    drafts = [
        change
        for site_ids, change in sorted(migration.failed_drafts.items())
        if site_ids and all(site_id in failures for site_id in site_ids)
    ]
    return drafts if len(drafts) >= max(2, len(migration.ledger.edits)) else []


async def retry_drafts_together(migration: Migration, predicted: Sequence[Change] = ()) -> None:
    """Have such changes reviewed if they pass together. `predicted` stands in for the units not yet done."""
    if not (drafts := find_drafts_failing_alone(migration)):
        return
    run, ledger = migration.run, migration.ledger
    union = stack_changes([*predicted, *ledger.edits, *drafts])
    results = await migration.verifier.checks.run_file_checks(
        drafts[0].base, union, offline=bool(run.session.model)
    )
    if not (results and all(result.passed for result in results)):
        run.note("Most changes fail a {files} check. If they need each other or a last step, give --atomic.")
        return
    run.note("Most changes fail alone and pass together, so the sweep is atomic: one branch or none")
    migration.verifier = replace(migration.verifier, recipe=replace(migration.recipe, atomic=True))
    for change in drafts:
        await save_change(run.repo, run.journal, change)
        for site in change.sites:
            del ledger.failures[site.id]
        if not run.session.model:
            ledger.accept_unreviewed(change)
    if run.session.model:
        await migration.run_tasks([Task(change, verified=True) for change in drafts], "Review")
