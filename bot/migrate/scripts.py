"""Makes a sweep of the changes that a user's own script verified."""

from bot.migrate.assembly import Assembled, assemble
from bot.migrate.combine.batches import plan_batches
from bot.migrate.combine.owners import load_owners
from bot.migrate.overlaps import overlaps
from bot.migrate.plan import SweepPlan
from bot.migrate.prepare import Start
from bot.migrate.verdicts import NO_VERDICT, rejection
from bot.migrate.work import Work
from bot.sites.search import Scouted
from bot.workflow.run import Run


async def sweep_of_script(run: Run) -> Assembled:
    """Only the last change in each worktree counts: an earlier one was repaired or built upon."""
    work = Work(run)
    last = {change.id: change for change in run.places.changes.values() if run.journal.change(change.id)}
    for change in last.values():
        if not work.adopt(change):
            work.fail(change, rejection(run.journal, change) or NO_VERDICT)
    for site in (site for change in work.approved.values() for site in change.sites):
        work.failed.pop(site.id, None)  # Another attempt at it was approved.
    while pairs := list(overlaps(work.edits)):
        for earlier, later in pairs:
            shared = ", ".join(sorted(set(later.files) & {path for each in earlier for path in each.files}))
            work.fail(later, f"another approved change edits {shared} too")
            run.note(f"Two approved changes edit {shared}. Change {later.id} is not in a branch.")
    sites = {site.id: site for change in last.values() for site in change.sites}
    paths = [site.path for site in sites.values()]
    paths += [path for change in work.edits if not change.sites for path in change.files]
    base = await run.base()
    batches = plan_batches(paths, await load_owners(run.repo, base), run.config.max_files)
    plan = SweepPlan(base, Scouted(tuple(sites.values()), ()), (), {}, batches=tuple(batches))
    return await assemble(work, Start(base, base), plan)
