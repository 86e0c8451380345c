"""Takes tasks through authors and reviewers, by running `workflows/migrate.js`."""

from collections import defaultdict
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass, replace

import msgspec

from bot.core.data.changes import By, Change, merge_changes
from bot.core.errors import RunError
from bot.core.ids import digest
from bot.journal.checkpoints import Checkpoint
from bot.journal.records import CallState
from bot.migrate.editing.sizing import share_among_authors
from bot.verify.verifier import Verifier
from bot.workflow.changes.authoring import describe_change_for_script
from bot.workflow.changes.rendering import MAX_SITES_IN_SMALL_CHANGE
from bot.workflow.run import Run
from bot.workflow.schedule.dispatch import run_named_workflow
from bot.workflow.schedule.failures import FailureWatch

_FILES_PER_AUTHOR = Checkpoint("files per author", int)
"""A resume shares the files out as the first attempt did, so that its calls can be replayed."""
TASKS_PER_WORKFLOW = 1000
"""Keeps a workflow's arguments small in a migration of any size."""


@dataclass(frozen=True)
class Task:
    """Work that ends as one change."""

    start: Change
    """What the author starts from, with the scope and the sites that it is responsible for."""
    instruction: str = ""
    verified: bool = False
    """`start` has passed its gates and checks, and needs only a reviewer."""
    replaces: tuple[Change, ...] = ()
    """Approved changes that the result includes. They stay approved if the task fails."""
    role: str = "author"

    @property
    def label(self) -> str:
        return next(iter([*self.start.scope, *self.start.files]), "whole change")

    @property
    def can_share_author(self) -> bool:
        """Whether it is one file that nobody has begun, or a small one that a rule has partly done."""
        start = self.start
        is_small = len(start.sites) <= MAX_SITES_IN_SMALL_CHANGE[By.AGENT]
        is_open = not start.entries or (start.by is By.RULE and bool(start.left) and is_small)
        return self.role == "author" and bool(start.sites) and len(start.scope) == 1 and is_open


@dataclass(frozen=True)
class TaskResult:
    task: Task
    changes: list[Change]
    """The verified changes that were made for it, in order. The journal has their verdicts."""
    error: str | None
    """Why its last failed agent failed."""


class TaskRunner:
    def __init__(self, run: Run, verifier: Verifier, examples: list[str]) -> None:
        self._run = run
        self._verifier = verifier
        self._examples = examples
        self._journal_revision = 0

    async def run(
        self, tasks: Sequence[Task], phase: str, watch: FailureWatch | None
    ) -> AsyncIterator[TaskResult]:
        """Yield each task's result. The workflow starts as often as needed, since its agents are limited."""
        for first in range(0, len(tasks), TASKS_PER_WORKFLOW):
            waiting = {digest(task): task for task in tasks[first : first + TASKS_PER_WORKFLOW]}
            described = {task_id: await self._describe(task_id, task) for task_id, task in waiting.items()}
            shared = self._share_authors(
                waiting, await self._run.load_or_compute(_FILES_PER_AUTHOR, self._choose_files_per_author)
            )
            while waiting and not self._run.stopped:
                shared = {key: ids for key, ids in shared.items() if all(each in waiting for each in ids)}
                joined = {key: _join([waiting[each] for each in ids]) for key, ids in shared.items()}
                done = min(first + TASKS_PER_WORKFLOW, len(tasks)) - len(waiting)
                made = await self._run_workflow(
                    [described[task_id] for task_id in waiting],
                    [await self._describe(key, joined[key]) | {"tasks": ids} for key, ids in shared.items()],
                    phase,
                    {"done": done, "total": len(tasks)},
                    watch,
                )
                count = len(waiting)
                for result in self._take_results(made, waiting, shared, joined):
                    yield result
                if len(waiting) == count and not self._run.stopped:
                    raise RunError("The migrate workflow began none of its tasks. Is max_agents at least 6?")

    async def _choose_files_per_author(self) -> int:
        """Return the setting, or 1 for a run that 0.1 began, whose authors would otherwise be paid again."""
        journal = self._run.journal
        earlier = journal.calls_of_every_attempt() if journal.record.attempt > 1 else ()
        begun = any(call.step_id and call.label.startswith("author:") for call in earlier)
        return 1 if begun else self._run.config.files_per_author

    def _share_authors(self, tasks: Mapping[str, Task], max_files: int) -> dict[str, list[str]]:
        """Return the groups of task ids that one author does together, each under an id of its own."""
        alike = defaultdict(list)
        for task_id, task in tasks.items():
            if task.can_share_author:
                alike[task.start.base, task.instruction].append(task_id)
        return {
            digest(group): group
            for ids in alike.values()
            for group in share_among_authors(ids, lambda each: tasks[each].start.sites, max_files)
            if len(group) > 1
        }

    def _take_results(
        self,
        made: Mapping[str, list[str]],
        waiting: dict[str, Task],
        shared: Mapping[str, list[str]],
        joined: Mapping[str, Task],
    ) -> list[TaskResult]:
        """Remove the tasks that the workflow ended from `waiting`, and return their results."""
        journal, errors, results = self._run.journal, self._read_new_errors(), []
        for key in shared:  # A shared author's work is one change if it could not be split by file.
            changes = self._load_changes(joined[key], made.get(key, ()))
            if any(journal.approved(change.id) for change in changes):
                results.append(TaskResult(joined[key], changes, None))
                for task_id in shared[key]:
                    del waiting[task_id]
            elif key in errors:  # It stands for the files that got no author of their own.
                errors |= {
                    each: errors[key] for each in shared[key] if each not in errors and not made.get(each)
                }
        for task_id in [task_id for task_id in waiting if task_id in made]:
            task = waiting.pop(task_id)
            results.append(TaskResult(task, self._load_changes(task, made[task_id]), errors.get(task_id)))
        return results

    def _load_changes(self, task: Task, change_ids: Sequence[str]) -> list[Change]:
        """Return the journal's changes with these ids. A script cannot settle one task with another's."""
        own_sites = {site.id for site in task.start.sites}
        changes = filter(None, map(self._run.journal.change, change_ids))
        return [change for change in changes if {site.id for site in change.sites} == own_sites]

    def _read_new_errors(self) -> dict[str | None, str]:
        """Return the agents' errors since the last call, by task id. A stop of the run is no task's fault."""
        calls, self._journal_revision = self._run.journal.calls_since(self._journal_revision)
        return {
            call.step_id: call.error
            for call in sorted(calls, key=lambda call: call.number)
            if call.error and (call.state is CallState.FAILED or not self._run.stopped)
        }

    async def _describe(self, task_id: str, task: Task) -> dict[str, object]:
        """Return the task as the workflow takes it."""
        place = self._run.scheduler.folders.register_change(task.start)
        common: dict[str, object] = {"id": task_id, "label": task.label, "role": task.role}
        if task.verified:
            return common | {"change": await describe_change_for_script(self._run, task.start, place)}
        first_site = next((site.id for site in task.start.sites), None)
        return common | {"workingDir": place, "instruction": task.instruction, "firstSite": first_site}

    async def _run_workflow(
        self,
        tasks: Sequence[object],
        shared: Sequence[object],
        phase: str,
        progress: Mapping[str, int],
        watch: FailureWatch | None,
    ) -> dict[str, list[str]]:
        run, recipe = self._run, self._verifier.recipe
        has_last_step = recipe.atomic and not self._verifier.checks.base_fails
        guidance = [recipe.guidance, run.library.prompt("atomic") if has_last_step else ""]
        args = {
            "goal": recipe.goal,
            "guidance": "\n".join(filter(None, guidance)),
            "examples": self._examples,
            "phase": phase,
            "progress": progress,
            # With tasks to spare, a slot is never idle between one task's author and its reviewer.
            "width": run.config.concurrency * 3 // 2,
            "agents": run.config.max_agents,
            "together": recipe.atomic,
            "tasks": tasks,
            "shared": shared,
        }
        with run.until_stopped():
            try:
                made = await run_named_workflow(run, "migrate", args, verifier=self._verifier, watch=watch)
                return msgspec.convert(made, dict[str, list[str]])
            except msgspec.ValidationError as error:
                raise RunError(f"The migrate workflow must return change ids by task id: {error}") from error
        return {}


def _join(tasks: Sequence[Task]) -> Task:
    start = replace(merge_changes([task.start for task in tasks]), by=tasks[0].start.by)
    return Task(start, tasks[0].instruction)
