"""A migration in progress, and the workflow runs that take its tasks through authors and reviewers."""

import asyncio
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import msgspec

from bot.core.data.changes import Change, stack_changes
from bot.core.data.recipes import Recipe, Rule
from bot.core.errors import RunError
from bot.core.ids import digest
from bot.git.content.commits import commit
from bot.journal.records import CallState
from bot.migrate.ledger import NO_VERDICT, Ledger, find_rejection
from bot.migrate.plan import Plan
from bot.verify.verifier import Verifier
from bot.workflow.changes.authoring import describe_change_for_script
from bot.workflow.run import Run
from bot.workflow.schedule.dispatch import run_named_workflow
from bot.workflow.schedule.failures import FailureWatch

TASKS_PER_WORKFLOW = 1000
"""Keeps a workflow's arguments small in a migration of any size."""


@dataclass(frozen=True)
class Task:
    """Work for one author and one reviewer."""

    start: Change
    """What the author starts from, with the scope and the sites that it is responsible for."""
    instruction: str = ""
    verified: bool = False
    """`start` has passed its gates and checks, and needs only a reviewer."""
    replaces: tuple[Change, ...] = ()
    """Approved changes that the result includes. They stay approved if the task fails."""
    on_top: bool = False
    """It is made on top of all the approved changes."""

    @property
    def label(self) -> str:
        return next(iter([*self.start.scope, *self.start.files]), "all")


class Migration:
    """Carries a plan out: it has the ledger, the rules and the examples that the stages share."""

    def __init__(self, run: Run, plan: Plan, verifier: Verifier) -> None:
        self.run = run
        self.plan = plan
        self.ledger = Ledger(run.journal, plan.found.sites, plan.settled)
        self.verifier = replace(verifier, recipe=plan.recipe, on_failed_check=self._keep_failed_draft)
        self.failed_drafts: dict[tuple[str, ...], Change] = {}
        """By its sites' ids, the first change that passed the gates and then failed a per-change check."""
        self.examples = [_format_example(each.before, each.after) for each in plan.recipe.examples]
        self.recipe_rules: tuple[Rule, ...] = ()
        """Those of the recipe's rules that are safe in this repository."""
        self.learned_rules: tuple[Rule, ...] | None = None
        """None until a pilot has run."""
        self.pilot_failure = ""
        """Why the migration ended after its pilot, and how to go on."""
        self.watch: FailureWatch | None = None
        """Stops the migration when its agents keep failing. The pilot has none: it is judged as a whole."""
        self._journal_revision = 0

    @property
    def recipe(self) -> Recipe:
        """The planned recipe. It is atomic if the plan says so, or if the changes turned out to need that."""
        return self.verifier.recipe

    async def commit_edits(self, message: str = "The sweep so far") -> str:
        """Return a commit that has all the approved edits. It is for checks and agents, not for a branch."""
        return await commit(self.run.repo, self.plan.start.commit, stack_changes(self.ledger.edits), message)

    async def run_tasks(self, tasks: Iterable[Task], phase: str) -> list[Change]:
        """Pay authors and reviewers to do the tasks, and update the ledger. Return the approved changes."""
        remaining = iter(tasks)
        approved: list[Change] = []
        while not self.run.stopped and (some := list(islice(remaining, TASKS_PER_WORKFLOW))):
            approved += await self._run_until_done(some, phase)
        return approved

    async def _run_until_done(self, tasks: Sequence[Task], phase: str) -> list[Change]:
        """Start the workflow as often as needed, since each run of it may use only so many agents."""
        waiting = {digest(task): task for task in tasks}
        arguments = {task_id: await self._describe(task_id, task) for task_id, task in waiting.items()}
        approved: list[Change] = []
        while waiting and not self.run.stopped:
            made = await self._run_workflow([arguments[task_id] for task_id in waiting], phase)
            if not made.keys() & waiting.keys() and not self.run.stopped:
                raise RunError("The migrate workflow began none of its tasks. Is max_agents at least 6?")
            errors = self._read_new_errors()
            for task_id in [task_id for task_id in waiting if task_id in made]:
                approved += self._record_result(waiting.pop(task_id), made[task_id], errors.get(task_id))
                await asyncio.sleep(0)  # The journal's reads block, and a thousand add up.
        return approved

    def _read_new_errors(self) -> dict[str | None, str]:
        """Return the agents' errors since the last call, by task id. A stop of the run is no task's fault."""
        calls, self._journal_revision = self.run.journal.calls_since(self._journal_revision)
        return {
            call.step_id: call.error
            for call in sorted(calls, key=lambda call: call.number)
            if call.error and (call.state is CallState.FAILED or not self.run.stopped)
        }

    async def _describe(self, task_id: str, task: Task) -> dict[str, object]:
        """Return the task as `workflows/migrate.js` takes it."""
        place = self.run.scheduler.folders.register_change(task.start)
        if task.verified:
            return {
                "id": task_id,
                "label": task.label,
                "change": await describe_change_for_script(self.run, task.start, place),
            }
        return {"id": task_id, "label": task.label, "workingDir": place, "instruction": task.instruction}

    async def _run_workflow(self, tasks: Sequence[object], phase: str) -> dict[str, list[str]]:
        run = self.run
        guidance = [self.recipe.guidance, run.library.prompt("atomic") if self.recipe.atomic else ""]
        args = {
            "goal": self.recipe.goal,
            "guidance": "\n".join(filter(None, guidance)),
            "examples": self.examples,
            "phase": phase,
            # With tasks to spare, a slot is never idle between one task's author and its reviewer.
            "width": run.config.concurrency * 3 // 2,
            "agents": run.config.max_agents,
            "tasks": tasks,
        }
        with run.until_stopped():
            try:
                made = await run_named_workflow(
                    run, "migrate", args, verifier=self.verifier, watch=self.watch
                )
                return msgspec.convert(made, dict[str, list[str]])
            except msgspec.ValidationError as error:
                raise RunError(f"The migrate workflow must return change ids by task id: {error}") from error
        return {}

    def _record_result(self, task: Task, change_ids: Sequence[str], error: str | None) -> list[Change]:
        """Put a task's first approved change in the ledger, or else fail its sites."""
        own_sites = {site.id for site in task.start.sites}
        reason = error or NO_VERDICT
        for change in filter(None, map(self.run.journal.change, change_ids)):
            if {site.id for site in change.sites} != own_sites:
                continue  # A script cannot settle one task with another's change.
            if self.ledger.accept(change, on_top=task.on_top):
                for included in task.replaces:
                    self.ledger.remove(included)
                return [change]
            if rejection := find_rejection(self.run.journal, change):
                reason = rejection
                self.ledger.send_back(change, reason)
            else:
                reason = f"{NO_VERDICT}: {error}" if error else NO_VERDICT
        if error or not self.run.stopped:
            self.ledger.fail(task.start, reason, except_for=task.replaces)
        return []

    def _keep_failed_draft(self, change: Change) -> None:
        self.failed_drafts.setdefault(tuple(site.id for site in change.sites), change)


def _format_example(before: str, after: str) -> str:
    return f"<before>\n{before.rstrip()}\n</before>\n<after>\n{after.rstrip()}\n</after>"
