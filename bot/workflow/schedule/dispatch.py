"""The scheduler: it accepts a workflow's calls, replays the finished ones and runs the rest."""

import asyncio
import heapq
import time
from collections import Counter, deque
from contextlib import suppress

from msgspec.structs import replace

from bot.core.data.usage import Usage
from bot.core.errors import AgentFailed, RunError, Status, Stopped, Waiting
from bot.journal.records import Call, CallState, EventKind, Result
from bot.verify.verifier import Verifier
from bot.workflow.catalogue.lookup import find_script
from bot.workflow.js.driver import CallOutcome, run_script
from bot.workflow.js.options import AgentCall
from bot.workflow.js.script import Script, load_script
from bot.workflow.questions.asking import ResultRejected
from bot.workflow.run import Run
from bot.workflow.schedule.execution import CallExecution
from bot.workflow.schedule.failures import FailureWatch, TooManyFailures
from bot.workflow.schedule.keys import compute_resume_key

LABEL_LENGTH = 40
ADMITTED_AT_ONCE = 100
"""After this many calls the event loop gets a turn, so that a wide fan-out does not delay Ctrl-C."""
PROGRESS_SECONDS = 1
"""How often transcripts that have grown are saved. A quick agent's is written only once."""
REASON_WITHHELD = "the reason is withheld, since it may quote a finding"
_STATES = {Status.FAILED: CallState.FAILED, Status.WAITING: CallState.WAITING}
EndedCall = tuple[CallOutcome, Call, Result]


async def run_workflow(
    run: Run,
    script: Script,
    args: object,
    *,
    verifier: Verifier | None = None,
    discreet: bool = False,
    watch: FailureWatch | None = None,
) -> object:
    """Run a script, and return its result.

    `verifier` judges its authors' changes; by default, with the checks in the settings. `discreet` leaves out
    why an agent failed, for a public log. `watch` stops agents that keep failing.
    """
    dispatcher = Dispatcher(run, verifier or run.create_verifier(), discreet, watch)
    saving = asyncio.create_task(dispatcher.save_progress())
    try:
        result = await run_script(script, args, dispatcher, run.library, run.config)
    except RunError:
        await dispatcher.drain()
        raise
    else:
        await dispatcher.drain()
        return result
    finally:
        saving.cancel()
        await dispatcher.cancel()


async def run_named_workflow(
    run: Run,
    name: str,
    args: object,
    *,
    verifier: Verifier | None = None,
    discreet: bool = False,
    watch: FailureWatch | None = None,
) -> object:
    """Run the workflow with this name: the repository's own if it has one, or else the built-in one."""
    script = load_script(find_script(run.library, name))
    return await run_workflow(run, script, args, verifier=verifier, discreet=discreet, watch=watch)


class Dispatcher:
    """Receives the `agent()` calls of one top-level workflow, runs them and returns their outcomes."""

    def __init__(self, run: Run, verifier: Verifier, discreet: bool, watch: FailureWatch | None) -> None:
        self._run, self._verifier, self._discreet, self._watch = run, verifier, discreet, watch
        self._admitted = 0
        self._submitted: deque[tuple[int, AgentCall]] = deque()
        self._replays: list[tuple[int, int, CallExecution, Result]] = []
        """The calls to replay, as a heap ordered by when they ended and then by ticket."""
        self._replayed = asyncio.Event()
        """Set while no replay is due, which means that the working folders hold all finished work."""
        self._ended: asyncio.Queue[CallOutcome | asyncio.Task[EndedCall]] = asyncio.Queue()
        self._tasks: dict[asyncio.Task[EndedCall], CallExecution] = {}
        self._unjournaled: Stopped | None = None
        """Why a call's end was not recorded. Another call would be paid for and lost too."""

    def submit(self, ticket: int, call: AgentCall) -> None:
        """Queue a call. Its outcome will carry the same `ticket`."""
        self._submitted.append((ticket, call))

    def phase(self, title: str) -> None:
        self._run.journal.add_event(EventKind.PHASE, title)

    def log(self, line: str) -> None:
        self._run.journal.add_event(EventKind.LOG, line)

    def spent(self) -> int:
        """Return the tokens used by the calls that have returned to a script in this run."""
        return self._run.scheduler.returned_tokens

    async def next(self) -> CallOutcome:
        """Start the submitted calls, and return the outcome of the next call to end.

        Replayed calls come first and in their original order, so the script makes the calls it made before.
        """
        self._replayed.clear()
        while self._submitted:
            wave = range(min(len(self._submitted), ADMITTED_AT_ONCE))
            records = [await self._admit(*self._submitted.popleft()) for _ in wave]
            self._run.journal.save_calls(filter(None, records))
            if self._submitted:
                await asyncio.sleep(0)
        if replay := await self._next_replay():
            outcome, record, result = replay
        elif isinstance(ended := await self._ended.get(), CallOutcome):
            return ended
        else:
            del self._tasks[ended]
            outcome, record, result = ended.result()
        if result.effect and outcome.stop is None:  # A paused call counts when it ends.
            self._run.scheduler.folders.advance_version(result.effect)
        if isinstance(outcome.stop, Stopped):
            self._run.stopped = outcome.stop
        self._run.scheduler.returned_tokens += record.usage.tokens
        return outcome

    async def save_progress(self) -> None:
        """Keep saving running agents' transcripts until cancelled, so that `runs show` can show them."""
        saved: Counter[str] = Counter()
        while True:
            await asyncio.sleep(PROGRESS_SECONDS)
            for execution in list(self._tasks.values()):
                record, size = execution.record, len(execution.conversation.messages)
                if record.state is CallState.RUNNING and size != saved[record.key]:
                    saved[record.key] = size
                    self._save_progress(execution)
                    await asyncio.sleep(0)  # Each may be megabytes.

    async def drain(self) -> None:
        """Cancel the calls that have not started, and wait for the others, which are paid for."""
        for task, execution in self._tasks.items():
            if execution.record.state is CallState.QUEUED:
                task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def cancel(self) -> None:
        """Cancel every call, and record the unfinished ones as stopped."""
        for task in self._tasks:
            task.cancel()
        await self.drain()
        for execution in self._tasks.values():
            if (record := execution.record).state in (CallState.QUEUED, CallState.RUNNING):
                record.state, record.ended = CallState.STOPPED, record.started and time.time()
                self._save_progress(execution)

    def _save_progress(self, execution: CallExecution) -> None:
        """Save a call's transcript. If that fails, the next required write reports the problem."""
        with suppress(Stopped):
            self._run.journal.save_progress(execution.record, execution.conversation)

    async def _admit(self, ticket: int, call: AgentCall) -> Call | None:
        """Queue a call for replay or start it, and return its record. Return None if it is over the cap."""
        run = self._run
        self._admitted += 1
        if self._admitted > run.config.max_agents:
            cap = f"The workflow passed its cap of {run.config.max_agents:,} agents (the max_agents setting)."
            self._ended.put_nowait(CallOutcome(ticket, stop=RunError(cap)))
            return None
        key, number = (
            await compute_resume_key(run, call, self._verifier.recipe),
            next(run.scheduler.call_numbers),
        )
        label = call.label or f"#{number} {call.prompt.strip().splitlines()[0][:LABEL_LENGTH]}"
        record = Call(key, number, label, call.phase, call.step_id, call.node)
        result = run.journal.result(key)
        if result and (earlier := run.journal.call(key)):
            record.usage, record.model, record.worktree = earlier.usage, earlier.model, earlier.worktree
        if result and result.order is not None:
            record.state = CallState.FAILED if result.rejection else CallState.DONE
            record.cached, record.error = True, result.rejection
            heapq.heappush(
                self._replays,
                (result.order, ticket, CallExecution(run, self._verifier, call, record), result),
            )
        else:
            self._start(ticket, CallExecution(run, self._verifier, call, record, paused=result))
        return record

    async def _next_replay(self) -> EndedCall | None:
        """Return the next replayed call, if any. Start again those whose edits cannot be restored."""
        while self._replays:
            _, ticket, execution, result = heapq.heappop(self._replays)
            if await execution.replay(result.effect):
                return CallOutcome(ticket, result.value, result.rejection), execution.record, result
            afresh = replace(
                execution.record, state=CallState.QUEUED, cached=False, usage=Usage(), worktree=None
            )
            self._run.journal.forget_result(afresh.key)
            self._run.journal.save_call(afresh)
            self._start(ticket, CallExecution(self._run, self._verifier, execution.call, afresh))
        self._replayed.set()
        return None

    def _start(self, ticket: int, execution: CallExecution) -> None:
        task = asyncio.create_task(self._execute(ticket, execution))
        task.add_done_callback(self._ended.put_nowait)
        self._tasks[task] = execution

    async def _execute(self, ticket: int, execution: CallExecution) -> EndedCall:
        """Run a call to its end. It gives up its slot while a person at the terminal is asked a question."""
        if execution.call.working_dir:
            await self._replayed.wait()
        while True:
            ended = await self._attempt(ticket, execution)
            if not (isinstance(ended[0].stop, Waiting) and await execution.ask_in_terminal()):
                return ended

    async def _attempt(self, ticket: int, execution: CallExecution) -> EndedCall:
        """Run a call in a free slot until it ends or pauses, and write the result to the journal."""
        run, record, rejection = self._run, execution.record, None
        async with run.session.slots:
            try:
                if self._unjournaled:
                    raise self._unjournaled
                run.session.budget.check()
                if self._watch:
                    self._watch.check(execution.call)
                record.state, record.started, record.error = CallState.RUNNING, time.time(), None
                run.journal.save_call(record)
                outcome, record.state = CallOutcome(ticket, await execution.perform()), CallState.DONE
            except AgentFailed as error:
                outcome = CallOutcome(ticket, error=str(error))
                record.state, record.error = CallState.FAILED, str(error)
                rejection = str(error) if isinstance(error, ResultRejected) else None
            except TooManyFailures as error:  # The run fails, but this call was never started.
                outcome, record.state = CallOutcome(ticket, stop=error), CallState.STOPPED
            except RunError as error:
                outcome, record.error = CallOutcome(ticket, stop=error), str(error)
                record.state = _STATES.get(error.status, CallState.STOPPED)
            record.ended = record.started and time.time()
        if self._discreet and record.state is CallState.FAILED:
            record.error = REASON_WITHHELD
        if self._watch and not outcome.stop:
            self._watch.record(execution.call, record, outcome.value)
        done = record.state is CallState.DONE or rejection is not None
        if done:
            result = Result(outcome.value, execution.effect, run.journal.next_order(), rejection)
        else:
            result = Result(effect=execution.effect, conversation=execution.conversation)
        try:
            run.journal.end_call(record, result if done or outcome.stop else None, execution.conversation)
        except Stopped as stop:
            self._unjournaled = stop
            raise
        return outcome, record, result
