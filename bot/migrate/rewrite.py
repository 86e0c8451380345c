"""Applies rules to units. What they cannot safely do goes to an author, or fails if there is no model."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from bot.core.data.changes import By, Change, Entry, LeftSite, empty_change
from bot.core.data.sites import Unit
from bot.git.repo import Repo
from bot.migrate.migration import Migration
from bot.migrate.rounds.repair import Feedback, FeedbackKind, repair
from bot.migrate.sizing import group_coupled
from bot.migrate.tasks import Task
from bot.rewrite.rules import Rewriter, create_rewriter
from bot.verify.verifier import VerificationFailed

UNITS_AT_ONCE = 16


async def apply_rules(migration: Migration, units: Sequence[Unit]) -> list[Task]:
    """Rewrite and verify what the rules can. Return the tasks that remain for authors and reviewers."""
    run, base = migration.run, migration.plan.start.commit
    rules = (*migration.recipe_rules, *(migration.learned_rules or ()))
    groups = group_coupled(units, migration.recipe.groups if run.session.model else ())
    tasks = [Task(empty_change(base, group)) for group in groups if len(group) > 1]
    units = [group[0] for group in groups if len(group) == 1]
    if run.session.model and not rules:
        return tasks + [Task(empty_change(base, [unit])) for unit in units]
    rewriter = await create_rewriter(run.repo, base, rules, migration.recipe.langs)
    drafts: list[Change] = []
    for first in range(0, len(units), UNITS_AT_ONCE):
        some = units[first : first + UNITS_AT_ONCE]
        drafts += await asyncio.gather(*(draft_with_rules(run.repo, rewriter, base, unit) for unit in some))
    edits = [draft for draft in drafts if draft.entries]
    results = iter(await migration.verifier.verify_each(edits, trusted=not migration.learned_rules))
    for draft in drafts:
        if task := await _follow_up(migration, draft, next(results) if draft.entries else draft):
            tasks.append(task)
    return tasks


async def draft_with_rules(repo: Repo, rewriter: Rewriter, base: str, unit: Unit) -> Change:
    """Return the rules' unverified change to a unit. The sites that they did not do are left, with why."""
    old = (await repo.files(base))[unit.path]
    before = await repo.read(old.blob)
    result = await asyncio.to_thread(rewriter.apply, unit.path, before, unit.sites)
    left = tuple(LeftSite(site.id, result.doubts[site.id]) for site in unit.sites if site.id in result.doubts)
    entries: tuple[Entry, ...] = ()
    if result.data != before:
        entries = (Entry(unit.path, old, replace(old, blob=await repo.write(result.data))),)
    return replace(empty_change(base, [unit]), entries=entries, left=left, by=By.RULE)


async def _follow_up(migration: Migration, draft: Change, result: Change | VerificationFailed) -> Task | None:
    """Return what a model must still do for a rule's draft. With no model, settle it in the ledger."""
    run, ledger = migration.run, migration.ledger
    if isinstance(result, VerificationFailed):
        if run.session.model:
            return await repair(migration, draft, Feedback(FeedbackKind.RULE_FAILED, str(result)))
        ledger.fail(draft, str(result))
        return None
    if not run.session.model:
        ledger.accept_unreviewed(result)
        return None
    if not result.entries:
        return Task(Change(draft.base, (), draft.scope, draft.sites))
    if result.left:
        ledger.done_by_rule |= {site.id for site in result.sites} - {left.site for left in result.left}
        return Task(result, run.library.prompt("rule-unsure"))
    return Task(result, verified=True)
