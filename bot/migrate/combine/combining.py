"""Checks approved changes together, sends culprits back, and groups the rest into batches."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from bot.core.changes import By, Change
from bot.core.sweeps import WHOLE, CheckResult
from bot.migrate.combine.atomic import complete
from bot.migrate.combine.batches import BatchPlan
from bot.migrate.combine.bisection import Bisected, bisect
from bot.migrate.combine.checking import Checker
from bot.migrate.formatting import format_approved
from bot.migrate.leftovers import leftovers, listing
from bot.migrate.overlaps import untangle
from bot.migrate.prepare import Start
from bot.migrate.work import Task, Work

REPAIRS = 2
UNDECIDED = "the suite fails, and so many changes break it that not every one could be tried"

Blamed = list[tuple[Change, str]]


@dataclass(frozen=True)
class Group:
    """Changes that passed the checks together."""

    name: str
    changes: tuple[Change, ...]
    checks: tuple[CheckResult, ...]


async def combine(work: Work, start: Start, plans: Sequence[BatchPlan]) -> list[Group]:
    """With no edits, the one group is the prepared change alone."""
    run = work.run
    checker = Checker(run, (await run.verifier()).checks, start)
    if run.recipe.checks:
        run.note("Running the checks on the changes together")
    if run.recipe.atomic:
        groups = {WHOLE: tuple(await complete(work, checker, start))}
    elif not work.edits:
        groups = {WHOLE: ()}
    else:
        await _sift(work, checker, start)
        groups = await _by_plan(work, checker, plans)
    if not groups:
        return []
    uncovered = await checker.prove([change for group in groups.values() for change in group])
    return [Group(name, group, await checker.proved(group, uncovered)) for name, group in groups.items()]


async def _sift(work: Work, checker: Checker, start: Start) -> None:
    """Afterwards the approved changes have left no listed site, and pass together."""
    good: dict[str, Change] = {}
    repairs = dict.fromkeys(("sites-remain", "suite-failed"), REPAIRS if work.run.model else 0)
    while True:
        prompt, blamed = "suite-failed", await format_approved(work)
        if not blamed:
            prompt, blamed = "sites-remain", await _unfinished(work, start)
        if not blamed:
            prompt, blamed = "suite-failed", await _culprits(work, checker, good)
        if not blamed:
            return
        if not repairs[prompt]:
            for change, failure in blamed:
                work.fail(change, failure)
            continue
        repairs[prompt] -= 1
        for change, failure in blamed:
            work.send_back(change, failure.partition("\n")[0])
        tasks = [Task(change, work.run.library.prompt(prompt, failure=why)) for change, why in blamed]
        await work.do(tasks, "Repair")
        await untangle(work)


async def _unfinished(work: Work, start: Start) -> Blamed:
    if not (command := work.run.recipe.sites_from):
        return []
    holders = {path: change for change in work.edits for path in change.files}
    remaining = defaultdict(list)
    for site in await leftovers(work.run, start.commit, work.edits):
        if site.path in holders:
            remaining[holders[site.path].id].append(site)
    return [(work.approved[each], listing(command, sites)) for each, sites in remaining.items()]


async def _culprits(work: Work, checker: Checker, good: dict[str, Change]) -> Blamed:
    """`good` passed before and stays underneath, so that repairs cost runs by their own number. It grows."""
    if not good.keys() <= work.approved.keys():
        good.clear()
    under = list(good.values())
    # A wrong rule is wrong many times, which must not use up the runs before the authors' changes are tried.
    edits = sorted(work.edits, key=lambda change: change.by is By.RULE)
    found = await bisect(
        {WHOLE: [change for change in edits if change.id not in good]},
        lambda changes, blaming: checker.failure([*under, *changes], blaming),
    )
    good |= {change.id: change for group in found.groups.values() for change in group}
    return _blamed(work, found)


def _blamed(work: Work, found: Bisected[Change, str]) -> Blamed:
    blamed = []
    for change in found.undecided:
        if change.by is By.RULE and work.run.model:  # No author has had a try at it.
            blamed.append((change, f"{UNDECIDED}\nThis one may not be at fault. Together: {found.failure}"))
        else:
            work.fail(change, UNDECIDED)
    for culprit in found.culprits:
        rival = culprit.conflicts_with
        together = f"Together with the change to {', '.join(rival.files)}: " if rival else ""
        blamed.append((culprit.change, together + culprit.failure))
    return blamed


async def _by_plan(work: Work, checker: Checker, plans: Sequence[BatchPlan]) -> dict[str, tuple[Change, ...]]:
    names = {path: plan.name for plan in plans for path in plan.paths}
    planned = defaultdict(list)
    for change in work.edits:
        paths = [*(site.path for site in change.sites), *change.files]
        planned[next(names[path] for path in paths if path in names)].append(change)
    found = await bisect(planned, checker.failure)
    for change, failure in _blamed(work, found):
        work.fail(change, failure)
    if found.atomic:
        work.run.note("The batches fail alone and pass together, so they go out as one")
        return {WHOLE: next(iter(found.groups.values()))}
    return found.groups
