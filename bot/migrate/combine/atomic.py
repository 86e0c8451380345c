"""Work that passes only as a whole: noticing it, and bringing the whole to pass."""

from collections.abc import Sequence
from dataclasses import replace

from bot.core.changes import Change, Verdict, stacked
from bot.core.errors import RunError
from bot.git.changes import commit
from bot.migrate.combine.checking import Checker
from bot.migrate.formatting import format_approved
from bot.migrate.leftovers import leftovers, listing
from bot.migrate.overlaps import untangle
from bot.migrate.prepare import Start
from bot.migrate.work import Task, Work
from bot.verify.verifier import record
from bot.workflow.run import Run

LAST_STEPS = 5
FAILURE_LINES = 12


class WholeFails(RunError):
    def __init__(self, failure: str, commit: str) -> None:
        lines = failure.splitlines()
        self.reason = lines[0]
        super().__init__(
            "\n".join(["The atomic sweep does not pass, so it has no branch.", *lines[:FAILURE_LINES]])
            + f"\nTo finish it by hand: git switch -c NAME {commit[:12]}"
        )


async def go_atomic(run: Run, why: str) -> None:
    run.note(f"{why}, so the sweep is atomic: one branch or none")
    run.recipe = replace(run.recipe, atomic=True)
    (await run.verifier()).follow(run.recipe)


async def try_prepared_alone(run: Run, start: Start) -> None:
    """Blame needs a start that passes."""
    if start.prepared and not run.recipe.atomic:
        checker = Checker(run, (await run.verifier()).checks, start)
        if await checker.failure([]):
            await go_atomic(run, "The checks fail after --prepare")


async def failing_alone(work: Work) -> list[Change]:
    """The changes that passed the gates and then failed a per-change check, if most did."""
    if work.run.recipe.atomic or work.halted or not work.failed:
        return []
    alone = (change for ids, change in sorted((await work.run.verifier()).failed_alone.items()) if ids)
    drafts = [change for change in alone if all(site.id in work.failed for site in change.sites)]
    return drafts if len(drafts) >= max(2, len(work.edits)) else []


async def try_together(work: Work, foreseen: Sequence[Change] = ()) -> None:
    """Takes such changes back if they pass together. `foreseen` stands in for the units not yet done."""
    if not (drafts := await failing_alone(work)):
        return
    run, union = work.run, stacked([*foreseen, *work.edits, *drafts])
    results = await (await run.verifier()).checks.on_change(drafts[0].base, union, offline=bool(run.model))
    if not (results and all(each.passed for each in results)):
        run.note("Most changes fail a {files} check. If they need each other or a last step, give --atomic.")
        return
    await go_atomic(run, "Most changes fail alone and pass together")
    for change in drafts:
        await record(run.repo, run.journal, change)
        for site in change.sites:
            del work.failed[site.id]
        if not run.model:
            work.adopt_unreviewed(change)
    if run.model:
        await work.do([Task(change, verified=True) for change in drafts], "Review")
    await untangle(work)


async def complete(work: Work, checker: Checker, start: Start) -> list[Change]:
    """The changes, with each last step on top of all before it. Raises WholeFails unless they pass."""
    await _require_formatted(work, start, work.edits)
    run, changes = work.run, work.edits
    failure = await _failure(run, checker, start, changes)
    for step in range(LAST_STEPS if run.model else 0):
        if step and not failure:
            break
        top = Change(await commit(run.repo, start.commit, stacked(changes), "The sweep so far"), ())
        task = Task(top, run.library.prompt("union-failed" if failure else "last-step", failure=failure))
        heard = len(work.verdicts)
        made = await work.do([task], "Last step")
        if run.stopped:
            raise run.stopped
        if not made:
            failure = failure or await _without_last_step(run, work.verdicts[heard:])
        if not (made and made[0].entries):
            break
        others = work.approved.keys() - {made[0].id}
        await _require_formatted(work, start, [*changes, *made])
        changes += (change for change in work.edits if change.id not in others)
        failure = await _failure(run, checker, start, changes)
    if failure:
        message = f"Unfinished: {run.recipe.goal}"
        raise WholeFails(failure, await commit(run.repo, start.commit, stacked(changes), message))
    return changes


async def _require_formatted(work: Work, start: Start, changes: Sequence[Change]) -> None:
    if failed := await format_approved(work):
        message = f"Unfinished: {work.run.recipe.goal}"
        raise WholeFails(failed[0][1], await commit(work.run.repo, start.commit, stacked(changes), message))


async def _without_last_step(run: Run, verdicts: list[Verdict]) -> str | None:
    """Only a suite that passes can stand in for a last step that nobody finished."""
    if verdicts:
        return f"A reviewer rejected its last step: {verdicts[-1].reason}"
    if not (await run.verifier()).checks.suite:
        return "Its last step was not finished, and no suite shows that none is needed."
    run.note("The last step was not finished. The checks pass without it.")
    return None


async def _failure(run: Run, checker: Checker, start: Start, changes: list[Change]) -> str | None:
    if (command := run.recipe.sites_from) and (sites := await leftovers(run, start.commit, changes)):
        return listing(command, sites)
    return await checker.failure(changes)
