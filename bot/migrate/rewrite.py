"""Applies rules to units. What they cannot safely do goes to an author, or fails if there is no model."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from bot.core.data.changes import By, Change, Entry, LeftSite
from bot.core.data.sites import Unit
from bot.git.repo import Repo
from bot.migrate.migration import Migration, Task
from bot.migrate.repair import Feedback, FeedbackKind, repair
from bot.rewrite.rules import Rewriter, create_rewriter
from bot.verify.verifier import VerificationFailed

UNITS_AT_ONCE = 16


async def apply_rules(migration: Migration, units: Sequence[Unit]) -> list[Task]:
    """Rewrite and verify what the rules can. Return the tasks that remain for authors and reviewers."""
    rules = (*migration.recipe_rules, *(migration.learned_rules or ()))
    if migration.run.session.model and not rules:
        return [Task(empty_change(migration.plan.start.commit, unit)) for unit in units]
    rewriter = await create_rewriter(
        migration.run.repo, migration.plan.start.commit, rules, migration.recipe.langs
    )
    tasks: list[Task | None] = []
    for first in range(0, len(units), UNITS_AT_ONCE):
        some = units[first : first + UNITS_AT_ONCE]
        tasks += await asyncio.gather(*(_rewrite_unit(migration, rewriter, unit) for unit in some))
    return [task for task in tasks if task]


def empty_change(base: str, unit: Unit) -> Change:
    """Return the change that an author starts from: the unit's sites, and no edit yet."""
    return Change(base, (), (unit.path,), unit.sites)


async def draft_with_rules(repo: Repo, rewriter: Rewriter, base: str, unit: Unit) -> Change:
    """Return the rules' unverified change to a unit. The sites that they did not do are left, with why."""
    old = (await repo.files(base))[unit.path]
    before = await repo.read(old.blob)
    result = await asyncio.to_thread(rewriter.apply, unit.path, before, unit.sites)
    left = tuple(LeftSite(site.id, result.doubts[site.id]) for site in unit.sites if site.id in result.doubts)
    entries: tuple[Entry, ...] = ()
    if result.data != before:
        entries = (Entry(unit.path, old, replace(old, blob=await repo.write(result.data))),)
    return replace(empty_change(base, unit), entries=entries, left=left, by=By.RULE)


async def _rewrite_unit(migration: Migration, rewriter: Rewriter, unit: Unit) -> Task | None:
    run, ledger, base = migration.run, migration.ledger, migration.plan.start.commit
    change = await draft_with_rules(run.repo, rewriter, base, unit)
    if run.session.model and not change.entries:
        return Task(empty_change(base, unit))
    try:
        if change.entries:
            change = await migration.verifier.verify(change, trusted=not migration.learned_rules)
    except VerificationFailed as failure:
        if run.session.model:
            return await repair(migration, change, Feedback(FeedbackKind.RULE_FAILED, str(failure)))
        ledger.fail(change, str(failure))
        return None
    if not run.session.model:
        ledger.accept_unreviewed(change)
        return None
    if change.left:
        ledger.done_by_rule |= {site.id for site in unit.sites} - {left.site for left in change.left}
        return Task(change, run.library.prompt("rule-unsure"))
    return Task(change, verified=True)
