"""A migration in progress: its plan, its ledger, and what its pilot has taught."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from bot.core.data.changes import Change, LeftSite, entries_apply_to, merge_changes, stack_changes
from bot.core.data.recipes import Rule
from bot.core.data.sites import Site
from bot.git.content.commits import commit
from bot.migrate.editing.tasks import Task, TaskResult, TaskRunner
from bot.migrate.learn.lessons import Lessons
from bot.migrate.ledger import NO_VERDICT, Ledger, find_rejection
from bot.migrate.plan import Plan
from bot.syntax.source import Source
from bot.verify.gates import GateFailure
from bot.verify.gates.protected import find_closed_gate
from bot.verify.verifier import Verifier, save_change
from bot.workflow.run import Run
from bot.workflow.schedule.failures import FailureWatch

OUTDATED = "it was made on top of another change, which has been altered since"
UNDONE = "A later step, which a reviewer approved, undid its edit."


class Migration:
    """The plan, the ledger and the verifier that the steps of one migration share."""

    def __init__(self, run: Run, plan: Plan, verifier: Verifier, lessons: Lessons | None = None) -> None:
        if lessons and lessons.objections:
            reasons = "\n".join(f"- {reason}" for reason in lessons.objections)
            guidance = f"{plan.recipe.guidance}\n\n{run.library.prompt('objections', reasons=reasons)}"
            plan = replace(plan, recipe=replace(plan.recipe, guidance=guidance.strip()))
        self.run = run
        self.lessons = lessons or Lessons()
        self.plan = plan
        self.recipe = plan.recipe
        self.ledger = Ledger(run.journal, plan.found.sites, plan.settled)
        self.verifier = replace(verifier, recipe=plan.recipe)
        self.examples = [_format_example(each.before, each.after) for each in plan.recipe.examples]
        self.examples += self.lessons.examples
        self.recipe_rules: tuple[Rule, ...] = ()
        """Those of the recipe's rules that are safe in this repository."""
        self.learned_rules: tuple[Rule, ...] | None = None
        """None until a pilot has run, unless other repositories have taught some."""
        self.pilot_failure = ""
        """Why the migration ended after its pilot, and how to go on."""
        self.watch: FailureWatch | None = None
        """Stops the migration when its agents keep failing. The pilot has none: it is judged as a whole."""
        self._tasks = TaskRunner(run, replace(self.verifier, more_gates=self._run_own_gates), self.examples)

    @property
    def may_widen(self) -> bool:
        """Whether later rounds may edit files that have no sites. Several shards would collide there."""
        return self.recipe.atomic or not self.plan.is_shard

    def may_edit(self, path: str) -> bool:
        """Tell whether a later round may edit a file. It may not if another run has the file."""
        return (
            self.may_widen
            and path not in self._paths_of_other_runs
            and not find_closed_gate(path, self.recipe)
        )

    @cached_property
    def _paths_of_other_runs(self) -> set[str]:
        return {row.site.path for row in self.plan.settled.values()}

    async def _run_own_gates(self, change: Change) -> list[GateFailure]:
        """Run the job's gates, and keep an agent that has no scope out of the files of other runs."""
        failures = await self.verifier.more_gates(change) if self.verifier.more_gates else []
        if change.scope or self.recipe.atomic:
            return failures
        advice = "this file belongs to another run or pull request of the migration. Put it back as it was."
        taken = (path for path in change.files if path in self._paths_of_other_runs)
        return [*failures, *(GateFailure("scope", path, advice) for path in taken)]

    async def commit_edits(self, message: str = "The sweep so far") -> str:
        """Return a commit that has all the approved edits. It is for checks and agents, not for a branch."""
        return await self.commit_changes(self.ledger.edits, message)

    async def commit_changes(self, changes: Sequence[Change], message: str = "The sweep so far") -> str:
        if not changes:
            return self.plan.start.commit
        return await commit(self.run.repo, self.plan.start.commit, stack_changes(changes), message)

    async def run_tasks(self, tasks: Sequence[Task], phase: str) -> None:
        """Pay authors and reviewers to do the tasks, and record the results in the ledger."""
        async for result in self._tasks.run(tasks, phase, self.watch):
            await self._record(result)
            await asyncio.sleep(0)  # The journal's reads block, and a thousand add up.

    async def _record(self, result: TaskResult) -> None:
        """Put a task's first approved change in the ledger, or else fail its sites."""
        task, error, ledger = result.task, result.error, self.ledger
        is_later_step = task.start.base != self.plan.start.commit or not all(
            map(ledger.has, task.start.sites)
        )
        reason = error or NO_VERDICT
        for change in result.changes:
            if is_later_step and self.run.journal.approved(change.id):
                if await self._fold_in(replace(change, base=task.start.base)):
                    return
                reason = OUTDATED
            elif ledger.accept(replace(change, base=self.plan.start.commit)):
                for included in task.replaces:
                    ledger.remove(included)
                return
            elif rejection := find_rejection(self.run.journal, change):
                reason = rejection
                ledger.send_back(change, reason)
            else:
                reason = f"{NO_VERDICT}: {error}" if error else NO_VERDICT
        if error or not self.run.stopped:
            standing = ledger.find_changes_in(task.start.scope) if is_later_step else []
            ledger.fail(task.start, reason, except_for=(*task.replaces, *standing))

    async def _fold_in(self, step: Change) -> bool:
        """Merge an approved change that was made on top of others with those whose files it edits.

        No two approved changes then share a file, and each describes the final tree. Returns False if those
        below it have changed since it was made.
        """
        repo, journal, ledger, start = self.run.repo, self.run.journal, self.ledger, self.plan.start.commit
        below = ledger.find_changes_in(step.files)
        files = await repo.files(start)
        current = {path: files.get(path) for path in step.files}
        current |= {entry.path: entry.new for entry in stack_changes(below)}
        if not entries_apply_to(step.entries, {path: file for path, file in current.items() if file}):
            return False
        # An error in a file that the ledger already has is part of that file's sites, not another site.
        known = {site.id for change in below for site in change.sites}
        sites = tuple(
            site
            for site in step.sites
            if site.id not in known and (ledger.has(site) or ledger.is_new_file(site.path))
        )
        ids = {site.id for site in sites}
        own = replace(step, sites=sites, left=tuple(left for left in step.left if left.site in ids))
        parts = [*[await self._drop_edited_from_left(change, step) for change in below], own]
        merged = _account_for_undone_files(replace(merge_changes(parts), base=start), below)
        if merged.id != step.id:
            await save_change(repo, journal, merged)
            self.verifier.carry_waiting_formatter(step, merged)
            for part in (*below, step):
                verdicts = [replace(verdict, change=merged.id) for verdict in journal.verdicts(part.id)]
                journal.add_verdicts(f"merged {part.id}", verdicts)
        if not journal.approved(merged.id):
            return False
        ledger.add_sites(sites)
        ledger.verdicts += journal.verdicts(step.id)
        ledger.replace([*below, step], merged)
        return True

    async def _drop_edited_from_left(self, change: Change, step: Change) -> Change:
        """Return the change without its reasons for leaving the sites that a later step has edited."""
        edited = {entry.path: entry.new for entry in step.entries}

        async def is_edited(site: Site) -> bool:
            if site.path not in edited:
                return False
            if not (site.text and (file := edited[site.path])):
                return True
            return site.text.split("\n")[0] not in Source(await self.run.repo.read(file.blob)).text

        sites = {site.id: site for site in change.sites}
        return replace(
            change, left=tuple([each for each in change.left if not await is_edited(sites[each.site])])
        )


def _account_for_undone_files(merged: Change, below: Sequence[Change]) -> Change:
    """Return the merged change with its sites marked as left in each file that is back as it began."""
    undone = {path for change in below for path in change.files} - set(merged.files)
    explained = {each.site for each in merged.left}
    sites = (site for site in merged.sites if site.path in undone and site.id not in explained)
    return replace(merged, left=(*merged.left, *(LeftSite(site.id, UNDONE) for site in sites)))


def _format_example(before: str, after: str) -> str:
    return f"<before>\n{before.rstrip()}\n</before>\n<after>\n{after.rstrip()}\n</after>"
