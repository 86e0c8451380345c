"""A migration's first round: a pilot, rules learned from it, and then every other unit."""

from bot.core.data.sites import Unit
from bot.core.text.wording import counted
from bot.journal.checkpoints import Checkpoint
from bot.migrate.editing.rewrite import apply_rules
from bot.migrate.editing.tasks import Task
from bot.migrate.forecast import forecast_from_pilot
from bot.migrate.learn import pilot
from bot.migrate.learn.rules import is_worth_learning, learn_rules, select_evidence
from bot.migrate.migration import Migration
from bot.rewrite.unless import select_applicable_rules
from bot.workflow.schedule.failures import FailureWatch

_EXAMPLES = Checkpoint("examples", list[str])
"""The pilot's edits that later authors are shown."""


async def edit_units(migration: Migration, *, learn: bool) -> None:
    """Make a change for each unit of the plan, by rule or by paying an author, and have it reviewed."""
    run, plan = migration.run, migration.plan
    for earlier in plan.reused:
        run.journal.add_change(earlier.change)
        run.journal.add_verdicts("earlier run", [earlier.verdict])
        migration.ledger.accept(earlier.change)
    if not plan.units:
        return
    await migration.verifier.checks.run_baseline(plan.start.base)
    migration.recipe_rules = tuple(
        await select_applicable_rules(run.repo, plan.start.commit, plan.recipe.rules, run.note)
    )
    if inherited := migration.lessons.rules:
        migration.learned_rules = tuple(
            await select_applicable_rules(run.repo, plan.start.commit, inherited, run.note)
        )
    with run.until_stopped():
        pilot_tasks, rest = (
            await _run_pilot(migration, learn) if run.session.model else ([], list(plan.units))
        )
        if run.stopped or migration.pilot_failure:
            return
        tasks = await apply_rules(migration, rest)
        if pilot_tasks:
            run.note(forecast_from_pilot(run, pilot_tasks, tasks))
        migration.watch = FailureWatch(run, plan.recipe)
        await migration.run_tasks(tasks, "Migrate")


async def _run_pilot(migration: Migration, learn: bool) -> tuple[list[Task], list[Unit]]:
    """Do a few units first, and learn examples and rules from them. Return their tasks and the rest."""
    run, plan, ledger = migration.run, migration.plan, migration.ledger
    units, published, rest = pilot.choose_pilot(run, plan)
    new_tasks = await apply_rules(migration, units)
    if not (tasks := [*map(Task, published), *new_tasks]):
        return [], rest
    migration.learned_rules = migration.learned_rules or ()
    reused = {change.id for change in ledger.approved}
    if new_tasks:
        run.note(f"Starting with {counted(len(new_tasks), 'file')} as a trial (the pilot)")
    await migration.run_tasks(new_tasks, pilot.PHASE)
    approved = [*published, *(change for change in ledger.approved if change.id not in reused)]
    pilot.remember_pilot(run, plan, [task.start for task in tasks], approved)
    if not run.stopped:
        migration.pilot_failure = pilot.judge_pilot(migration, tasks, len(rest))
    if not (run.stopped or migration.pilot_failure):
        evidence = select_evidence(approved)
        # A resume may finish a unit that failed, which must not alter the prompts that are already paid for.
        migration.examples += await run.load_or_compute(_EXAMPLES, lambda: pilot.pick_examples(run, evidence))
        if learn and is_worth_learning(migration, evidence, rest):
            migration.learned_rules += await learn_rules(migration, evidence, rest)
    return tasks, rest
