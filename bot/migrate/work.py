"""The state of a sweep's changes, and the workflow runs that move it on."""

import asyncio
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice

import msgspec

from bot.core.changes import By, Change, Verdict
from bot.core.errors import RunError
from bot.core.ids import digest
from bot.core.recipes import Rule
from bot.journal.records import Call, CallState
from bot.migrate.verdicts import NO_VERDICT, pass_unreviewed, rejection
from bot.workflow.changes.authoring import shown
from bot.workflow.run import Run
from bot.workflow.schedule.dispatch import run_saved
from bot.workflow.schedule.failures import FailureWatch

MOST_TASKS = 1000
"""What one workflow is handed, so that its arguments stay small in a sweep of any size."""
NO_AUTHOR = "no model is configured to be its author"


@dataclass(frozen=True)
class Task:
    start: Change
    """What an author starts from, with the scope and the sites that it answers for."""
    instruction: str = ""
    verified: bool = False
    """`start` has passed its gates and checks, and needs only a verdict."""

    @property
    def label(self) -> str:
        return next(iter([*self.start.scope, *self.start.files]), "all")


@dataclass
class Work:
    run: Run
    approved: dict[str, Change] = field(default_factory=dict)
    failed: dict[str, str] = field(default_factory=dict)
    """Why, by site id. A site that is neither here nor in an approved change is pending."""
    by_rule: set[str] = field(default_factory=set)
    """The sites that a rule did in a change that an author then finished."""
    repaired: dict[str, str] = field(default_factory=dict)
    verdicts: list[Verdict] = field(default_factory=list)
    examples: list[str] = field(default_factory=list)
    rules: tuple[Rule, ...] = ()
    """Those of the recipe that hold in this repository."""
    learned: tuple[Rule, ...] = ()
    piloted: bool = False
    rules_rejected: int = 0
    """How many changes that a rule made were sent back."""
    halted: str = ""
    """Why the sweep ended after its pilot, and how to go on."""
    watch: FailureWatch | None = None
    """Stops the sweep when its agents keep failing. A pilot has none, since it is judged as a whole."""
    _revision: int = 0

    @property
    def edits(self) -> list[Change]:
        """In an order that does not depend on which was finished first."""
        return sorted((change for change in self.approved.values() if change.entries), key=lambda c: c.files)

    def adopt(self, change: Change) -> bool:
        """Goes by the journal's records alone. The word of a script or a model counts for nothing."""
        self.verdicts += self.run.journal.verdicts(change.id)
        if approved := self.run.journal.approved(change.id):
            self.approved[change.id] = change
        return approved

    def adopt_unreviewed(self, change: Change) -> None:
        """With no model there is no author either, so the sites that the rules left have failed."""
        self.failed |= {left.site: f"{left.reason}, and {NO_AUTHOR}" for left in change.left}
        if change.entries:
            pass_unreviewed(self.run.journal, change)
            self.adopt(change)

    def fail(self, change: Change, reason: str) -> None:
        self.approved.pop(change.id, None)
        self.failed |= dict.fromkeys((site.id for site in change.sites), reason)

    def send_back(self, change: Change, reason: str) -> None:
        self.approved.pop(change.id, None)
        self.rules_rejected += change.by is By.RULE
        self.by_rule.difference_update(site.id for site in change.sites)
        for path in change.files:
            self.repaired.setdefault(path, reason)

    async def do(self, tasks: Iterable[Task], phase: str) -> list[Change]:
        """Takes the tasks through authors and reviewers, in as many workflows as the agent cap needs."""
        remaining = iter(tasks)
        approved: list[Change] = []
        while not self.run.stopped and (share := list(islice(remaining, MOST_TASKS))):
            approved += await self._do_share(share, phase)
        return approved

    async def _do_share(self, tasks: Sequence[Task], phase: str) -> list[Change]:
        waiting = {digest(task): task for task in tasks}
        given = {task_id: await self._given(task_id, task) for task_id, task in waiting.items()}
        approved: list[Change] = []
        while waiting and not self.run.stopped:
            made = await self._run_workflow([given[task_id] for task_id in waiting], phase)
            if not made.keys() & waiting.keys() and not self.run.stopped:
                raise RunError("The migrate workflow began none of its tasks. Is max_agents at least 6?")
            # What stops the whole run is no task's fault.
            blamed = (c for c in self._new_calls() if c.state is CallState.FAILED or not self.run.stopped)
            errors = {call.step_id: call.error for call in blamed if call.error}
            for task_id in [task_id for task_id in waiting if task_id in made]:
                approved += self._judge(waiting.pop(task_id), made[task_id], errors.get(task_id))
                await asyncio.sleep(0)  # The journal's reads block, and a thousand add up.
        return approved

    def _new_calls(self) -> list[Call]:
        calls, self._revision = self.run.journal.calls_since(self._revision)
        return sorted(calls, key=lambda call: call.number)

    async def _given(self, task_id: str, task: Task) -> dict[str, object]:
        place = self.run.places.open(task.start)
        if task.verified:
            return {"id": task_id, "label": task.label, "change": await shown(self.run, task.start, place)}
        return {"id": task_id, "label": task.label, "workingDir": place, "instruction": task.instruction}

    async def _run_workflow(self, tasks: Sequence[object], phase: str) -> dict[str, list[str]]:
        run = self.run
        guidance = [run.recipe.guidance, run.library.prompt("atomic") if run.recipe.atomic else ""]
        args = {
            "goal": run.recipe.goal,
            "guidance": "\n".join(filter(None, guidance)),
            "examples": self.examples,
            "phase": phase,
            # With some to spare, a slot is never idle between one task's author and its reviewer.
            "width": run.config.concurrency * 3 // 2,
            "agents": run.config.max_agents,
            "tasks": tasks,
        }
        with run.until_stopped():
            try:
                made = await run_saved(run, "migrate", args, watch=self.watch)
                return msgspec.convert(made, dict[str, list[str]])
            except msgspec.ValidationError as error:
                raise RunError(f"The migrate workflow must return change ids by task id: {error}") from error
        return {}

    def _judge(self, task: Task, ids: Sequence[str], error: str | None) -> list[Change]:
        # A script cannot settle one task with another's change.
        ours = {site.id for site in task.start.sites}
        known = (change for change in map(self.run.journal.change, ids) if change)
        changes = [change for change in known if {site.id for site in change.sites} == ours]
        reason = error or NO_VERDICT
        for change in changes:
            if self.adopt(change):
                return [change]
            if rejected := rejection(self.run.journal, change):
                reason = rejected
                self.send_back(change, reason)
            else:
                reason = f"{NO_VERDICT}: {error}" if error else NO_VERDICT
        if error or not self.run.stopped:
            self.fail(task.start, reason)
        return []
