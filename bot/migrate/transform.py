"""Turns a plan's units into approved changes: a pilot, rules learned from it, then the rest."""

from collections.abc import Sequence
from itertools import chain

from bot.core.sites import Unit
from bot.migrate.combine.atomic import failing_alone, try_together
from bot.migrate.forecast import from_pilot
from bot.migrate.learn import pilot
from bot.migrate.learn.rules import evidence_in, guess, learn, worth_learning
from bot.migrate.overlaps import untangle
from bot.migrate.plan import SweepPlan
from bot.migrate.request import MigrateRequest
from bot.migrate.rewriting import drafted, tasks_for
from bot.migrate.search import remember_search
from bot.migrate.work import Task, Work
from bot.rewrite.rules import Rewriter
from bot.rewrite.vetoes import sure_rules
from bot.workflow.run import Run
from bot.workflow.schedule.failures import FailureWatch


async def transform(run: Run, plan: SweepPlan, request: MigrateRequest, earlier: Work | None = None) -> Work:
    """For more units in the same run, `earlier` is carried on, with what its pilot taught."""
    work = earlier or _begin(run, plan, request)
    if plan.units:
        await run.verifier()
        work.rules = work.rules or tuple(await sure_rules(run.repo, plan.base, run.recipe.rules, run.note))
    with run.until_stopped():
        await _migrate(work, plan, request.learn)
    await untangle(work)
    return work


def _begin(run: Run, plan: SweepPlan, request: MigrateRequest) -> Work:
    remember_search(run, request)
    work = Work(run, examples=[_example(each.before, each.after) for each in run.recipe.examples])
    for kept in plan.kept:
        run.journal.add_change(kept.change)
        run.journal.add_verdicts("earlier run", [kept.verdict])
        work.adopt(kept.change)
    return work


async def _migrate(work: Work, plan: SweepPlan, learning: bool) -> None:
    run, base = work.run, plan.base
    first, out, rest = pilot.choose(run, plan) if run.model and not work.piloted else ([], [], [*plan.units])
    tasks = await tasks_for(work, base, first)
    if tried := [*map(Task, out), *tasks]:
        work.piloted = True
        before = set(work.approved)
        await work.do(tasks, pilot.PHASE)
        if not run.stopped:
            await _try_as_a_whole(work, [*rest, *chain(*plan.waiting)], learning)
        approved = [*out, *(change for change in work.approved.values() if change.id not in before)]
        pilot.remember(run, plan, [task.start for task in tried], approved)
        changes = evidence_in(approved)
        work.halted = "" if run.stopped else pilot.reason_to_halt(work, tried, len(rest))
        if run.stopped or work.halted:
            return
        # A resume may finish a unit that failed, which must not alter the prompts that are already paid for.
        work.examples += await run.decided("examples", list[str], lambda: pilot.examples_from(run, changes))
        if learning and worth_learning(work, changes, rest):
            work.learned = await learn(work, changes, rest)
    tasks = await tasks_for(work, base, rest)
    if tried:
        run.note(from_pilot(run, tried, tasks))
    work.watch = work.watch or FailureWatch(run)
    await work.do(tasks, "Migrate")


async def _try_as_a_whole(work: Work, rest: Sequence[Unit], learning: bool) -> None:
    """A pilot may fail for want of the rest. Rules show what the union would do, with no author paid."""
    if drafts := await failing_alone(work):
        rules = [*work.rules, *(await guess(work, drafts, rest) if learning else ())]
        rewriter, base = Rewriter(rules, work.run.recipe.langs), drafts[0].base
        await try_together(work, [await drafted(work.run, rewriter, base, unit) for unit in rest if rules])


def _example(before: str, after: str) -> str:
    return f"<before>\n{before.rstrip()}\n</before>\n<after>\n{after.rstrip()}\n</after>"
