"""Applies the fixer and the rules. What they leave goes to an author, or fails if there is no model."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from bot.core.data.changes import By, Change, Entry, LeftSite, empty_change
from bot.core.data.sites import Unit
from bot.core.text.terminal import format_list
from bot.git.content.commits import commit
from bot.git.repo import Repo
from bot.migrate.fixer import NOT_FIXED, FixedFile, Fixer, FixerSource, find_unfixed
from bot.migrate.migration import Migration
from bot.migrate.rounds.repair import Feedback, FeedbackKind, repair
from bot.migrate.sizing import group_coupled
from bot.migrate.tasks import Task
from bot.rewrite.rules import Rewriter, create_rewriter
from bot.verify.gates.edits import read_edits
from bot.verify.verifier import VerificationFailed

UNITS_AT_ONCE = 16


async def apply_rules(migration: Migration, units: Sequence[Unit]) -> list[Task]:
    """Rewrite and verify what the rules can. Return the tasks that remain for authors and reviewers."""
    run, base = migration.run, migration.plan.start.commit
    rules = (*migration.recipe_rules, *(migration.learned_rules or ()))
    groups = group_coupled(units, migration.recipe.groups if run.session.model else ())
    tasks = [Task(empty_change(base, group)) for group in groups if len(group) > 1]
    units = [group[0] for group in groups if len(group) == 1]
    if run.session.model and not (rules or migration.recipe.fixer):
        return tasks + [Task(empty_change(base, [unit])) for unit in units]
    rewriter = await create_rewriter(run.repo, base, rules, migration.recipe.langs)
    fixed = await apply_fixer(migration, units) if migration.recipe.fixer else {}
    drafts: list[Change] = []
    for first in range(0, len(units), UNITS_AT_ONCE):
        some = units[first : first + UNITS_AT_ONCE]
        drafts += await asyncio.gather(
            *(draft_with_rules(run.repo, rewriter, base, unit, fixed.get(unit.path)) for unit in some)
        )
    edits = [draft for draft in drafts if draft.entries]
    results = iter(await migration.verifier.verify_each(edits, trusted=not migration.learned_rules))
    for draft in drafts:
        if task := await _follow_up(migration, draft, next(results) if draft.entries else draft):
            tasks.append(task)
    return tasks


async def apply_fixer(migration: Migration, units: Sequence[Unit]) -> dict[str, FixedFile]:
    """Return each unit's file as the recipe's fixer leaves it, by path."""
    run, plan, recipe = migration.run, migration.plan, migration.recipe
    base, source = plan.start.commit, plan.source
    assert recipe.fixer
    if isinstance(source, FixerSource):
        edits = (await source.fix(base)).edits
    else:
        paths = {site.path for site in plan.found.sites} - set(plan.protected.closed)
        fixer = Fixer(run.repo, run.journal, migration.verifier.checks, recipe.fixer)
        result = await fixer.fix(base, paths)
        edits = tuple(entry for entry in result.edits if entry.path in paths)
        others = [
            *(entry.path for entry in result.edits if entry.path not in paths),
            *result.added_or_removed,
        ]
        if others and migration.learned_rules is None:
            title = "Left out: the fixer's changes to files that have no site"
            run.note("\n".join(format_list(title, others, most=5)))
    files = await run.repo.files(base)
    fixed = {unit.path: FixedFile(files[unit.path], {site.id: site for site in unit.sites}) for unit in units}
    found_again = defaultdict(list)
    if edits and not isinstance(source, FixerSource):
        fixed_commit = await commit(run.repo, base, edits, "Fixed")
        for site in await source.find_again(fixed_commit, [entry.path for entry in edits]):
            found_again[site.path].append(site)
    for entry in edits:
        if entry.new and entry.path in fixed:
            sites = list(fixed[entry.path].unfixed.values())
            if isinstance(source, FixerSource):
                unfixed = {site.id: site for site in sites if site.note}
            else:
                (edit,) = await read_edits(run.repo, [entry])
                unfixed = find_unfixed(
                    edit, sites, found_again[entry.path], search_is_whole=bool(recipe.sites_from)
                )
            fixed[entry.path] = FixedFile(entry.new, unfixed)
    return fixed


async def draft_with_rules(
    repo: Repo, rewriter: Rewriter, base: str, unit: Unit, fixed: FixedFile | None = None
) -> Change:
    """Return the rules' unverified change to a unit. The sites that they did not do are left, with why."""
    old = (await repo.files(base))[unit.path]
    start = fixed or FixedFile(old, {site.id: site for site in unit.sites})
    new, doubts = start.file, dict.fromkeys(start.unfixed, NOT_FIXED)
    if start.unfixed and (rewriter.has_rules or not fixed):
        before = await repo.read(new.blob)
        result = await asyncio.to_thread(rewriter.apply, unit.path, before, list(start.unfixed.values()))
        doubts = {
            name: result.doubts[site.id] for name, site in start.unfixed.items() if site.id in result.doubts
        }
        if result.data != before:
            new = replace(old, blob=await repo.write(result.data))
    return replace(
        empty_change(base, [unit]),
        entries=(Entry(unit.path, old, new),) if new != old else (),
        left=tuple(LeftSite(site.id, doubts[site.id]) for site in unit.sites if site.id in doubts),
        summary="Edited by the fixer" if start.file != old else "",
        by=By.RULE,
    )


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
