"""One agent's loop: ask the model, carry out its calls, and go on until it is done or a limit is reached."""

import asyncio
from collections import defaultdict
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, replace
from pathlib import Path

from bot.agent.allowance import Allowance, ResumeReading, has_just_reacted, has_reacted
from bot.agent.assignment import Assignment, Meter
from bot.agent.limits import AgentClock, find_exceeded_limit
from bot.agent.mcp.servers import McpServers
from bot.agent.repetition import WentInCircles, find_repetition, mark_repetition
from bot.agent.setup import AgentSetup, SetupBuilder
from bot.agent.tools.executor import ToolExecutor
from bot.agent.tools.names import READERS
from bot.agent.tools.tool import ToolContext
from bot.agent.transcript import (
    Turn,
    drop_tool_output,
    is_submission,
    list_submission_errors,
    split_into_turns,
)
from bot.core.data.conversation import Conversation, Prompt, Reply, ResultKind, StopReason, ToolResult
from bot.core.errors import AgentFailed
from bot.core.library import Library
from bot.core.settings.config import Config
from bot.core.text.wording import counted
from bot.git.repo import Repo
from bot.models.errors import ContextFull, Stalled
from bot.models.names import ModelName
from bot.models.pool import Models
from bot.models.stalls import ExcuseWait
from bot.sandbox.commands import CommandRunner

MAX_TRIES = 3
"""How many stalls, cut-off replies, invalid results or repairs an agent gets, each counted separately."""
TOOLS_DROPPED = (
    "the model answered in prose, even after a reminder, and has called no tool so far. Either it ignores "
    "tools or its server drops `tools`. Turn tool calling on there (llama.cpp: --jinja and a template with "
    "tools; vLLM: --enable-auto-tool-choice), or use another model"
)


class AgentRunner:
    """Runs the agents of one run. Prompts and the repository's conventions come from `library`."""

    def __init__(self, repo: Repo, config: Config, models: Models, commands: CommandRunner, library: Library):
        self.config, self.models, self.library, self._commands = config, models, library, commands
        self._setups = SetupBuilder(config, commands, library)
        self._servers = McpServers(config, repo.root, commands)
        self._write_locks: defaultdict[Path, asyncio.Lock] = defaultdict(asyncio.Lock)
        self.models_that_called_tools: set[ModelName] = set()
        """For these models, we know that the server supports tool calls."""
        self.has_circled = False
        """Whether an agent has gone in circles."""
        self._models_that_read_on: set[ModelName] = set()
        """An agent of each of these reacted to a read that was held back, and then finished."""

    def can_write(self, assignment: Assignment) -> bool:
        """Return whether the agent would get a tool that can change files."""
        return self._build_setup(assignment).can_write

    async def run(self, assignment: Assignment, conversation: Conversation, meter: Meter) -> object:
        """Run an agent, paying for its model requests, and return its final text or validated result.

        If `conversation` already has messages, the agent continues from them.
        """
        setup = self._build_setup(assignment)
        setup = setup.with_allowed_tools(await self._servers.list_tools(setup.servers))
        first_request = setup.first_request
        conversation.system, conversation.tools = first_request.system, first_request.tools
        if not conversation.messages:
            conversation.messages += first_request.messages
        tree, clock = assignment.tree, AgentClock(setup.limits, conversation.seconds)
        context = ToolContext(
            tree, self._commands, clock, not setup.policy.read_only, self._write_locks[tree.root]
        )
        executor = ToolExecutor(assignment, setup, context)
        try:
            result = await _Agent(self, assignment, setup, conversation, meter, executor, clock).run()
        except AgentFailed as error:
            self.has_circled |= isinstance(error, WentInCircles)
            if not (invalid := list_submission_errors(split_into_turns(conversation), ResultKind.INVALID)):
                raise
            count = counted(len(invalid), "submission")
            raise AgentFailed(f"{error}; {count} failed, and the last error was: {invalid[-1]}") from error
        if assignment.allowance and has_reacted(split_into_turns(conversation)):
            self._models_that_read_on.add(assignment.model)
        return result

    def get_allowance(self, assignment: Assignment) -> Allowance | None:
        """Return an agent's allowance, or None for no limit.

        A model that has reacted to a held-back read has no limit, until any agent goes in circles.
        """
        is_trusted = assignment.model in self._models_that_read_on and not self.has_circled
        return None if is_trusted else assignment.allowance

    async def close(self) -> None:
        await self._servers.close()

    def _build_setup(self, task: Assignment) -> AgentSetup:
        setup = self._setups.build(
            task.prompt, task.role, task.schema, task.restrictions, task.limits, task.extra_tools, task.shared
        )
        if task.allowance and any(tool.spec.name in READERS for tool in setup.tools):
            return replace(setup, tools=(*setup.tools, ResumeReading.tool()))
        return setup


@dataclass
class _Agent:
    """The state of one running agent."""

    runner: AgentRunner
    assignment: Assignment
    setup: AgentSetup
    conversation: Conversation
    meter: Meter
    executor: ToolExecutor
    clock: AgentClock
    stalls: int = 0

    async def run(self) -> object:
        turns = split_into_turns(self.conversation)
        while True:
            if turns and not turns[-1].prompted:
                turn = turns[-1]
                if turn.reply.ending is StopReason.REFUSAL:
                    raise AgentFailed(f"the model refused: {turn.reply.text[:500] or 'it gave no reason'}")
                is_prose = turn.reply.text.strip() and not (turn.reply.calls or turn.cut)
                if is_prose and not (self.setup.output or has_just_reacted(turns)):
                    return turn.reply.text
                await self._execute_calls(turn, turns)
                if turn.accepted:
                    return self.executor.parse_result(turn.accepted)
                self._fail_if_out_of_tries(turns)
                if not turn.reply.calls:
                    self.conversation.messages.append(Prompt(self._choose_reminder(turns)))
            turns.append(Turn(await self._ask_model(turns)))

    async def _ask_model(self, turns: list[Turn]) -> Reply:
        """Request the next reply. Retry after a stall, or after making room in a full context window."""
        task, dropped = self.assignment, False
        stall = self.runner.config.stall_seconds if task.stall_seconds is None else task.stall_seconds
        while True:
            if problem := find_exceeded_limit(self.setup.limits, self.conversation):
                raise AgentFailed(problem)
            if sign := find_repetition(turns) or (task.allowance and task.allowance.find_overrun(turns)):
                raise WentInCircles(sign)
            spent = self.clock.spent
            try:
                reply = await self.runner.models.reply(
                    task.model,
                    self.conversation,
                    effort=task.effort or task.role.effort,
                    stall_seconds=stall,
                    timed=self._start_attempt,
                    on_broken=self.meter.add,
                )
            except Stalled as error:
                self.stalls, self.clock.spent = self.stalls + 1, spent
                if self.stalls == MAX_TRIES:
                    raise AgentFailed(f"the agent stalled in all {MAX_TRIES} attempts: {error}") from error
            except ContextFull as error:
                if dropped or not (dropped := drop_tool_output(self.conversation)):
                    raise AgentFailed(
                        "the conversation does not fit the model's context window, and dropping tool output "
                        f"did not help. Give the agent less, or use a larger model ({error})"
                    ) from error
                turns[:] = split_into_turns(self.conversation)  # What was dropped may be fetched again.
            else:
                self._record(reply)
                self.meter.add(reply.usage)
                if reply.calls:
                    self.runner.models_that_called_tools.add(task.model)
                return reply

    def _start_attempt(self) -> AbstractAsyncContextManager[ExcuseWait]:
        """Check the budget and time the attempt. Failed attempts cost money too, so each is checked."""
        self.meter.check()
        return self.clock.measure("a request to the model")

    async def _execute_calls(self, turn: Turn, turns: list[Turn]) -> None:
        """Execute the turn's tool calls that have no result yet, and record their results."""
        max_calls = self.setup.limits.max_tool_calls
        call_count = sum(
            not is_submission(call) for each in turns if not each.cut for call, _ in each.answered
        )
        for call in turn.calls[len(turn.results) :]:
            if turn.cut or (is_submission(call) and has_just_reacted(turns)):
                result = ToolResult(call.id, self._choose_reminder(turns), failed=True)
            elif (
                not is_submission(call)
                and max_calls is not None
                and (call_count := call_count + 1) > max_calls
            ):
                raise AgentFailed(f"the agent wanted more than {max_calls} tool calls (max_tool_calls)")
            else:
                result = mark_repetition(turns, call, await self.executor.execute(call, turn))
                allowance = self.runner.get_allowance(self.assignment)
                if allowance and allowance.must_hold_back(turns, call, result):
                    question = self.runner.library.prompt("held-back")
                    result = ToolResult(call.id, question, failed=True, kind=ResultKind.HELD_BACK)
            turn.results.append(result)
            self._record(result)
            if not turn.accepted and is_submission(call):
                self._fail_if_out_of_tries(turns)

    def _record(self, message: Reply | ToolResult) -> None:
        self.conversation.messages.append(message)
        self.conversation.seconds = self.clock.spent

    def _fail_if_out_of_tries(self, turns: list[Turn]) -> None:
        """Raise AgentFailed after too many invalid, rejected, cut-off or empty replies."""
        if len(list_submission_errors(turns, ResultKind.INVALID)) >= MAX_TRIES:
            raise AgentFailed("the agent gave no result that fits the schema")
        if len(rejected := list_submission_errors(turns, ResultKind.NOT_ACCEPTED)) > MAX_TRIES:
            raise AgentFailed(f"the result was not accepted after {MAX_TRIES} repairs: {rejected[-1]}")
        if sum(turn.cut for turn in turns) >= MAX_TRIES:
            raise AgentFailed(f"{MAX_TRIES} replies were cut off at the model's output limit")
        if len(turns) < 2 or any(turn.reply.calls or turn.cut for turn in turns[-2:]):
            return
        if not any(turn.reply.text.strip() for turn in turns[-2:]):
            raise AgentFailed("the model's reply was empty twice in a row")
        if not self.setup.output:
            return
        if self.assignment.model in self.runner.models_that_called_tools or any(
            turn.reply.calls for turn in turns
        ):
            raise AgentFailed("the model did not hand in a valid result, despite a reminder")
        raise AgentFailed(TOOLS_DROPPED)

    def _choose_reminder(self, turns: list[Turn]) -> str:
        """Return the prompt that tells the model what to do after a reply that achieved nothing."""
        if turns[-1].cut:
            name = "cut-reply"
        elif has_just_reacted(turns):
            name = "read-on"
        else:
            name = "missing-output" if self.setup.output else "empty-reply"
        return self.runner.library.prompt(name)
