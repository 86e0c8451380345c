"""Runs the finder and verifier agents over review tasks, in as many workflows as the agent cap needs."""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice

import msgspec

from bot.core.data.changes import Change
from bot.core.data.findings import Severity
from bot.core.errors import RunError
from bot.core.ids import digest
from bot.core.secrets.redaction import redact_for_model
from bot.review.forecast import count_affordable_units
from bot.review.tasks import FindTask, RecheckTask, ReviewTask
from bot.syntax.source import Source
from bot.workflow.run import Run
from bot.workflow.schedule.dispatch import run_named_workflow
from bot.workflow.schedule.failures import FailureWatch

MIN_UNITS, UNITS_PER_SLOT, MAX_UNITS = 64, 4, 256
"""Units in one workflow. Too few leave agent slots idle; too many delay saving an audit's progress."""
SOURCE_BYTES = 8 << 20

Answers = dict[str, object]


@dataclass(frozen=True)
class Quote:
    path: str
    quote: str


@dataclass(frozen=True)
class ClaimedPlace(Quote):
    line: int


@dataclass(frozen=True)
class ClaimedFinding(ClaimedPlace):
    """A defect as a model reported it, before its quote is checked against the code."""

    severity: Severity
    category: str
    title: str
    body: str
    suggestion: str = ""
    proof: Quote | None = None
    """What shows that something does not exist, for a claim that says so."""
    also: tuple[ClaimedPlace, ...] = ()
    bad_suggestion: bool = False
    """A verifier rejected the suggestion."""


@dataclass(frozen=True)
class WorkflowAnswer:
    """What the review workflow returns for one task."""

    findings: tuple[ClaimedFinding, ...] = ()
    dropped: int = 0
    fixed: bool = False
    failed: bool = False
    finished: bool = False
    answers: Answers = field(default_factory=dict)


@dataclass(frozen=True)
class FinishedTask:
    """A task with the workflow's answer to it."""

    task: ReviewTask
    result: WorkflowAnswer
    problem: str | None
    """Why the task's files do not count as reviewed."""


@dataclass
class ReviewRunner:
    """Pays models to carry out review tasks on one commit."""

    run: Run
    commit: str
    brief: str
    phase: str = "Review"
    focus: str = ""
    rounds: int = 1
    discreet: bool = False
    """The log is public, so it must not show in which files something was found."""
    answers: dict[str, Answers] = field(default_factory=dict)
    """The agents' answers so far for unfinished tasks, so that they are not paid for twice."""

    @property
    def answered(self) -> dict[str, Answers]:
        """Return the answers to keep for a later run, without the failed calls, which it tries again."""
        given = {key: {topic: it for topic, it in each.items() if it} for key, each in self.answers.items()}
        return {key: each for key, each in given.items() if each}

    async def run_tasks(self, tasks: Sequence[ReviewTask]) -> AsyncIterator[list[FinishedTask]]:
        """Have models carry out the tasks. Yield every task once, in groups as they end."""
        waiting = await asyncio.to_thread(lambda: {digest(it, self.brief, self.focus): it for it in tasks})
        self.answers = {key: given for key, given in self.answers.items() if key in waiting}
        results: dict[str, WorkflowAnswer] = {}
        most = min(max(MIN_UNITS, UNITS_PER_SLOT * self.run.config.concurrency), MAX_UNITS)
        watch, total = FailureWatch(self.run), len(waiting)
        while waiting and not self.run.stopped:
            before = len(waiting), dict(self.answers)
            progress = {"done": total - len(waiting), "total": total}
            results |= await self._run_workflow(dict(islice(waiting.items(), most)), progress, watch)
            done = {key: results.pop(key) for key in list(results) if results[key].finished}
            self.answers = {key: given for key, given in self.answers.items() if key not in done}
            self.answers |= {key: each.answers for key, each in results.items()}
            errors = self._find_agent_errors() if any(each.failed for each in done.values()) else {}
            yield [
                FinishedTask(waiting.pop(key), each, errors.get(key, "no answer") if each.failed else None)
                for key, each in done.items()
            ]
            if before == (len(waiting), self.answers) and not self.run.stopped:
                errors = self._find_agent_errors()
                cause = next((f": {errors[key]}" for key in waiting if key in errors), ".")
                raise RunError(f"The review workflow made no progress{cause}")
        reason = f"the run stopped first: {self.run.stopped}"
        yield [
            FinishedTask(task, results.get(key, WorkflowAnswer()), reason) for key, task in waiting.items()
        ]

    def _find_agent_errors(self) -> dict[str | None, str]:
        calls = self.run.journal.calls()
        return {call.step_id: f"an agent failed: {call.error}" for call in calls if call.error}

    async def _run_workflow(
        self, tasks: Mapping[str, ReviewTask], progress: Mapping[str, int], watch: FailureWatch
    ) -> dict[str, WorkflowAnswer]:
        run = self.run
        searched = [task for task in tasks.values() if isinstance(task, FindTask)]
        args = {
            "workingDir": run.scheduler.folders.register_change(Change(self.commit, ())),
            "brief": self.brief,
            "phase": self.phase,
            "progress": progress,
            "focus": self.focus,
            "rounds": self.rounds,
            "discreet": self.discreet,
            "verifierModel": str(run.session.review_model) if run.session.config.review_model else None,
            "width": count_affordable_units(run, searched),
            "agents": run.config.max_agents,
            "sources": await self._read_sources([path for task in searched for path in task.paths]),
            "units": [self._build_unit_args(key, task) for key, task in tasks.items()],
        }
        with run.until_stopped():
            returned = await run_named_workflow(
                run, "review", msgspec.to_builtins(args), discreet=self.discreet, watch=watch
            )
            try:
                results = msgspec.convert(returned, dict[str, WorkflowAnswer])
            except msgspec.ValidationError as error:
                raise RunError(f"The review workflow must return a result by unit id: {error}") from error
            return {key: result for key, result in results.items() if key in tasks}
        return {}

    def _build_unit_args(self, key: str, task: ReviewTask) -> dict[str, object]:
        """Describe a task as the review workflow expects it."""
        first, *more = task.paths
        label = f"{first} +{len(more)}" if more else first
        given: dict[str, object] = {"id": key, "label": label, "answers": self.answers.get(key, {})}
        if isinstance(task, RecheckTask):
            return given | {"recheck": task.prompt}
        return given | vars(task)

    async def _read_sources(self, paths: Sequence[str]) -> dict[str, str]:
        """Read the files, up to a total size, so that the workflow can drop claims with false quotes."""
        files = await self.run.repo.files(self.commit)
        sources, room = {}, SOURCE_BYTES
        for path in dict.fromkeys(paths):
            source = Source(await self.run.repo.read(files[path].blob) if path in files else b"")
            if len(source.data) <= room:
                sources[path] = redact_for_model(source.display())
                room -= len(source.data)
        return sources
