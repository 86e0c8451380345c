"""Makes batches of the changes that a user's own script verified."""

from bot.migrate.combine.batches import plan_batches
from bot.migrate.combine.owners import load_owners
from bot.migrate.ledger import NO_VERDICT, find_rejection
from bot.migrate.migration import Migration
from bot.migrate.plan import Plan
from bot.migrate.prepare import Start
from bot.migrate.result import MigrationResult, finish_migration
from bot.migrate.rounds.problems import find_overlaps
from bot.sites.search import FoundSites
from bot.sites.sources import ListSource, PatternSource
from bot.verify.verifier import Verifier
from bot.workflow.run import Run


async def finish_script_changes(run: Run, verifier: Verifier) -> MigrationResult:
    """Check and commit the last change of each worktree. An earlier one was repaired or built upon."""
    changes = {
        change.id: change
        for change in run.scheduler.folders.changes.values()
        if run.journal.change(change.id)
    }
    sites = tuple({site.id: site for change in changes.values() for site in change.sites}.values())
    approved = [change for change in changes.values() if run.journal.approved(change.id)]
    paths = [site.path for site in sites] + [
        path for each in approved if not each.sites for path in each.files
    ]
    base = await run.base()
    batches = plan_batches(paths, await load_owners(run.repo, base), run.config.max_files)
    source = ListSource(sites, PatternSource(run.repo, verifier.recipe))
    plan = Plan(verifier.recipe, Start(base, base), source, FoundSites(sites, ()), batches=tuple(batches))
    migration = Migration(run, plan, verifier)
    for change in changes.values():
        if not migration.ledger.accept(change):
            reason = find_rejection(run.journal, change) or NO_VERDICT
            migration.ledger.fail(change, reason, except_for=approved)
    _drop_overlaps(migration)
    return await finish_migration(migration)


def _drop_overlaps(migration: Migration) -> None:
    """Fail each change that shares a file with an earlier one. Only the script knows how to redo it."""
    while problems := list(find_overlaps(migration.ledger.edits)):
        for problem in problems:
            earlier = {path for change in problem.feedback.overlaps for path in change.files}
            shared = ", ".join(sorted(earlier.intersection(problem.change.files)))
            migration.ledger.fail(problem.change, f"another approved change edits {shared} too")
            migration.run.note(
                f"Two approved changes edit {shared}. Change {problem.change.id} is not in a branch."
            )
