"""Applies the fixer and the rules. What they leave goes to an author, or fails if there is no model."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from contextlib import aclosing
from functools import partial

from bot.core.data.changes import Change, Entry, empty_change
from bot.core.data.sites import Unit
from bot.core.ids import digest
from bot.core.text.terminal import format_list
from bot.core.workers import map_on_cores
from bot.git.content.commits import commit
from bot.git.refs import keep_blobs
from bot.git.repo import Repo
from bot.journal.checkpoints import Checkpoint
from bot.migrate.editing.fixer import Fixer, FixerSource, find_unfixed
from bot.migrate.editing.sizing import group_coupled
from bot.migrate.editing.tasks import Task
from bot.migrate.migration import Migration
from bot.migrate.rounds.repair import Feedback, FeedbackKind, repair
from bot.rewrite.rules import Rewriter, create_rewriter
from bot.verify.drafts import Draft, Drafter, DraftTask, FixedFile, load_tasks
from bot.verify.gates.edits import read_edits
from bot.verify.verifier import CHANGES_PER_COMMIT, VerificationFailed

MAX_UNSAVED_BYTES = 8 << 20
MAX_UNSAVED_DRAFTS = 1000
_DRAFT = Checkpoint("draft {}", Draft)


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
    files = await run.repo.files(base)
    to_draft = [DraftTask(base, unit, files[unit.path], fixed.get(unit.path)) for unit in units]
    drafts, gated = [], set()
    for each, made in zip(to_draft, await _make_drafts(migration, rewriter, to_draft), strict=True):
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
    for first in range(0, len(results), CHANGES_PER_COMMIT):
        with run.journal.transaction():
            for draft, result in results[first : first + CHANGES_PER_COMMIT]:
                if isinstance(result, VerificationFailed):
                    migration.ledger.fail(draft, str(result))
                else:
                    migration.ledger.accept_unreviewed(result)
        await asyncio.sleep(0)
    return tasks


async def _make_drafts(migration: Migration, rewriter: Rewriter, tasks: Sequence[DraftTask]) -> list[Draft]:
    """Return a draft for each task. They are stored as they come, so that a resume makes none again."""
    repo, journal, verifier = migration.run.repo, migration.run.journal, migration.verifier
    base, counted = migration.plan.start.commit, verifier.checks.counts_tests
    judge = await verifier.gates.create_judge(base, tests_are_counted=counted)
    settings = digest(base, migration.recipe, rewriter.rules, counted)
    checkpoints = {
        task.unit.path: _DRAFT.of(digest(settings, task.start.blob, [site.id for site in task.unit.sites]))
        for task in tasks
    }
    drafts = {path: draft for path, key in checkpoints.items() if (draft := journal.checkpoints.get(key))}
    unsaved: list[tuple[DraftTask, Draft, bytes]] = []

    async def save() -> None:
        await repo.write_all([data for task, draft, data in unsaved if draft.new != task.start])
        entries = [Entry(task.unit.path, task.old, draft.new) for task, draft, _ in unsaved]
        await keep_blobs(repo, journal.record.id, (entry for entry in entries if entry.new != entry.old))
        with journal.transaction():
            for task, draft, _ in unsaved:
                journal.checkpoints.put(checkpoints[task.unit.path], draft)
        unsaved.clear()

    drafter, size = Drafter(rewriter, repo.objects.algorithm, judge), 0
    to_do = [task for task in tasks if task.unit.path not in drafts]
    async with aclosing(map_on_cores(drafter.draft, to_do, partial(load_tasks, repo))) as results:
        async for task, (draft, data) in results:
            drafts[task.unit.path] = draft
            unsaved.append((task, draft, data))
            size += len(data)
            if size > MAX_UNSAVED_BYTES or len(unsaved) >= MAX_UNSAVED_DRAFTS:
                await save()
                size = 0
    await save()
    return [drafts[task.unit.path] for task in tasks]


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
