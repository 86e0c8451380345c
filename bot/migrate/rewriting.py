"""Applies rules to units. What they cannot do surely goes to an author, or fails if there is no model."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from bot.core.changes import By, Change, Entry, Left
from bot.core.sites import Unit
from bot.migrate.work import Task, Work
from bot.rewrite.rules import Rewriter
from bot.verify.verifier import Unverified
from bot.workflow.run import Run

AT_ONCE = 16


def untouched(base: str, unit: Unit) -> Change:
    return Change(base, (), (unit.path,), unit.sites)


async def tasks_for(work: Work, base: str, units: Sequence[Unit]) -> list[Task]:
    """What remains for authors and reviewers once the rules have done what they can."""
    rules = (*work.rules, *work.learned)
    if work.run.model and not rules:
        return [Task(untouched(base, unit)) for unit in units]
    rewriter = Rewriter(rules, work.run.recipe.langs)
    tasks: list[Task | None] = []
    for first in range(0, len(units), AT_ONCE):
        tasks += await asyncio.gather(
            *(_task(work, rewriter, base, unit) for unit in units[first : first + AT_ONCE])
        )
    return [task for task in tasks if task]


async def drafted(run: Run, rewriter: Rewriter, base: str, unit: Unit) -> Change:
    """What the rules make of a unit. The sites that they did not do are left, with the doubt."""
    old = (await run.repo.files(base))[unit.path]
    before = await run.repo.read(old.blob)
    result = await asyncio.to_thread(rewriter.apply, unit.path, before, unit.sites)
    left = tuple(Left(site.id, result.doubts[site.id]) for site in unit.sites if site.id in result.doubts)
    entries: tuple[Entry, ...] = ()
    if result.data != before:
        entries = (Entry(unit.path, old, replace(old, blob=await run.repo.write(result.data))),)
    return replace(untouched(base, unit), entries=entries, left=left, by=By.RULE)


async def _task(work: Work, rewriter: Rewriter, base: str, unit: Unit) -> Task | None:
    run = work.run
    draft = await drafted(run, rewriter, base, unit)
    if run.model and not draft.entries:
        return Task(untouched(base, unit))
    try:
        verifier = await run.verifier()
        change = await verifier.verify(draft, trusted=not work.learned) if draft.entries else draft
    except Unverified as failure:
        if run.model:
            return Task(replace(draft, by=By.AGENT), run.library.prompt("rule-failed", failure=failure))
        work.fail(draft, str(failure))
        return None
    if run.model and change.left:
        work.by_rule |= {site.id for site in unit.sites} - {left.site for left in change.left}
        return Task(change, run.library.prompt("rule-unsure"))
    if run.model:
        return Task(change, verified=True)
    work.adopt_unreviewed(change)
    return None
