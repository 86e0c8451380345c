"""Applies the fixer and the rules. What they leave goes to an author, or fails if there is no model."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence

from bot.core.data.changes import Change, empty_change
from bot.core.data.sites import Unit
from bot.core.text.terminal import format_list
from bot.git.content.commits import commit
from bot.git.repo import Repo
from bot.migrate.editing.drafting import make_drafts
from bot.migrate.editing.fixer import Fixer, FixerSource, find_unfixed
from bot.migrate.editing.sizing import group_coupled
from bot.migrate.editing.tasks import Task
from bot.migrate.migration import Migration
from bot.migrate.rounds.repair import Feedback, FeedbackKind, repair
from bot.rewrite.rules import Rewriter
from bot.verify.drafts import Drafter, DraftTask, FixedFile, load_tasks
from bot.verify.gates.edits import read_edits
from bot.verify.verifier import CHANGES_PER_COMMIT, VerificationFailed


async def apply_rules(migration: Migration, units: Sequence[Unit]) -> list[Task]:
    """Rewrite and verify what the rules can. Return the tasks that remain for authors and reviewers."""
    run, base = migration.run, migration.plan.start.commit
    rules = (*migration.recipe_rules, *(migration.learned_rules or ()))
    groups = group_coupled(units, migration.recipe.groups if run.session.model else ())
    tasks = [Task(empty_change(base, group)) for group in groups if len(group) > 1]
    units = [group[0] for group in groups if len(group) == 1]
    if run.session.model and not (rules or migration.recipe.fixer):
        return tasks + [Task(empty_change(base, [unit])) for unit in units]
    fixed = await apply_fixer(migration, units) if migration.recipe.fixer else {}
    files = await run.repo.files(base)
    to_draft = [DraftTask(base, unit, files[unit.path], fixed.get(unit.path)) for unit in units]
    drafts, gated = [], set()
    made_drafts = await make_drafts(run, migration.recipe, base, rules, to_draft)
    for each, made in zip(to_draft, made_drafts, strict=True):
        drafts.append(each.to_change(made))
        if made.passed_gates:
            gated.add(drafts[-1].id)
    edits = [draft for draft in drafts if draft.entries]
    verified = iter(
        await migration.verifier.verify_each(edits, trusted=not migration.learned_rules, gated=gated)
    )
    results = [(draft, next(verified) if draft.entries else draft) for draft in drafts]
    if run.session.model:
        return tasks + [await _assign(migration, draft, result) for draft, result in results]
    for draft, result in results:
        if isinstance(result, VerificationFailed):
            migration.ledger.fail(draft, str(result))
    passed = [result for _, result in results if isinstance(result, Change)]
    for first in range(0, len(passed), CHANGES_PER_COMMIT):
        migration.ledger.accept_unreviewed(passed[first : first + CHANGES_PER_COMMIT])
        await asyncio.sleep(0)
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


async def draft_with_rules(repo: Repo, rewriter: Rewriter, base: str, unit: Unit) -> Change:
    """Return the rules' unverified change to a unit. The sites that they did not do are left, with why."""
    task = DraftTask(base, unit, (await repo.files(base))[unit.path])
    (loaded,) = await load_tasks(repo, [task])
    draft, data = await asyncio.to_thread(Drafter(rewriter, repo.objects.algorithm).draft, loaded)
    if draft.new != task.old:
        await repo.write(data)
    return task.to_change(draft)


async def _assign(migration: Migration, draft: Change, result: Change | VerificationFailed) -> Task:
    """Return what a model must still do for a rule's draft."""
    run, ledger = migration.run, migration.ledger
    if isinstance(result, VerificationFailed):
        return await repair(migration, draft, Feedback(FeedbackKind.RULE_FAILED, str(result)))
    if not result.entries:
        return Task(Change(draft.base, (), draft.scope, draft.sites))
    if result.left:
        ledger.done_by_rule |= {site.id for site in result.sites} - {left.site for left in result.left}
        return Task(result, run.library.prompt("rule-unsure"))
    return Task(result, verified=True)
