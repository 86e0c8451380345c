"""One agent's loop: ask the model, carry out its calls, and go on until it is done or a limit is reached."""

import asyncio
from collections import defaultdict
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path

from bot.agent.assignment import Assignment, Meter
from bot.agent.limits import AgentClock, find_exceeded_limit
from bot.agent.mcp.servers import McpServers
from bot.agent.repetition import find_repetition, mark_repetition
from bot.agent.setup import AgentSetup, SetupBuilder
from bot.agent.tools.executor import ToolExecutor
from bot.agent.tools.tool import ToolContext
from bot.agent.transcript import (
    INVALID,
    NOT_ACCEPTED,
    Turn,
    drop_tool_output,
    is_submission,
    list_submission_errors,
    split_into_turns,
)
from bot.core.data.conversation import Conversation, Prompt, Reply, StopReason, ToolResult
from bot.core.errors import AgentFailed
from bot.core.library import Library
from bot.core.settings.config import Config
from bot.core.text.wording import counted
from bot.git.repo import Repo
from bot.models.errors import ContextFull, Stalled
from bot.models.names import ModelName
from bot.models.pool import Models
from bot.sandbox.commands import CommandRunner

TRIES = 3
"""Of stalled attempts, cut replies, invalid results, and repairs of a result that was not accepted."""
TOOLS_DROPPED = (
    "the model answered in prose, even after a reminder, and has called no tool so far. Either it ignores "
    "tools or its server drops `tools`. Turn tool calling on there (llama.cpp: --jinja and a template with "
    "tools; vLLM: --enable-auto-tool-choice), or use another model"
)


class AgentRunner:
    """Runs the agents of one run. Prompts and the repository's conventions come from `library`."""

    def __init__(self, repo: Repo, config: Config, models: Models, commands: CommandRunner, library: Library):
        self.config, self.models, self.library, self._commands = config, models, library, commands
        self._briefings = SetupBuilder(config, commands, library)
        self._servers = McpServers(config, repo.root, commands)
        self._writing: defaultdict[Path, asyncio.Lock] = defaultdict(asyncio.Lock)
        self.tool_users: set[ModelName] = set()
        """The models that have called a tool, whose servers therefore do not drop them."""

    def can_write(self, assignment: Assignment) -> bool:
        return self._brief(assignment).can_write

    async def run(self, assignment: Assignment, conversation: Conversation, meter: Meter) -> object:
        """The final text or the validated output. A conversation that has begun goes on where it was."""
        briefing = self._brief(assignment)
        briefing = briefing.offered(await self._servers.tools(briefing.servers))
        opening = briefing.opening
        conversation.system, conversation.tools = opening.system, opening.tools
        if not conversation.messages:
            conversation.messages += opening.messages
        tree, clock = assignment.tree, AgentClock(briefing.limits, conversation.seconds)
        place = ToolContext(
            tree, self._commands, clock, not briefing.policy.read_only, self._writing[tree.root]
        )
        calls = ToolExecutor(assignment, briefing, place)
        try:
            return await _Agent(self, assignment, briefing, conversation, meter, calls, clock).run()
        except AgentFailed as error:
            if not (invalid := list_submission_errors(split_into_turns(conversation), INVALID)):
                raise
            count = counted(len(invalid), "submission")
            raise AgentFailed(f"{error}; {count} failed, and the last error was: {invalid[-1]}") from error

    async def close(self) -> None:
        await self._servers.close()

    def _brief(self, it: Assignment) -> AgentSetup:
        return self._briefings.brief(
            it.prompt, it.role, it.schema, it.restrictions, it.limits, it.extra_tools
        )


@dataclass
class _Agent:
    agents: AgentRunner
    assignment: Assignment
    briefing: AgentSetup
    conversation: Conversation
    meter: Meter
    calls: ToolExecutor
    clock: AgentClock
    stalls: int = 0

    async def run(self) -> object:
        turns = split_into_turns(self.conversation)
        while True:
            if turns and not turns[-1].prompted:
                turn = turns[-1]
                if turn.reply.ending is StopReason.REFUSAL:
                    raise AgentFailed(f"the model refused: {turn.reply.text[:500] or 'it gave no reason'}")
                if not (turn.reply.calls or turn.cut or self.briefing.output) and turn.reply.text.strip():
                    return turn.reply.text
                await self._carry_out(turn, turns)
                if turn.accepted:
                    return self.calls.value(turn.accepted)
                self._give_up_if_hopeless(turns)
                if not turn.reply.calls:
                    self.conversation.messages.append(Prompt(self._reminder(turn)))
            turns.append(Turn(await self._request(turns)))

    async def _request(self, turns: list[Turn]) -> Reply:
        it, dropped = self.assignment, False
        stall = self.agents.config.stall_seconds if it.stall_seconds is None else it.stall_seconds
        while True:
            if problem := find_exceeded_limit(self.briefing.limits, self.conversation) or find_repetition(
                turns
            ):
                raise AgentFailed(problem)
            spent = self.clock.spent
            try:
                reply = await self.agents.models.reply(
                    it.model,
                    self.conversation,
                    effort=it.effort or it.role.effort,
                    stall_seconds=stall,
                    timed=self._start_attempt,
                    on_broken=self.meter.add,
                )
            except Stalled as error:
                self.stalls, self.clock.spent = self.stalls + 1, spent
                if self.stalls == TRIES:
                    raise AgentFailed(f"the agent stalled in all {TRIES} attempts: {error}") from error
            except ContextFull as error:
                if dropped or not (dropped := drop_tool_output(self.conversation)):
                    raise AgentFailed(
                        "the conversation does not fit the model's context window, and dropping tool output "
                        f"did not help. Give the agent less, or use a larger model ({error})"
                    ) from error
                turns[:] = split_into_turns(self.conversation)  # What was dropped may be fetched again.
            else:
                self._add(reply)
                self.meter.add(reply.usage)
                if reply.calls:
                    self.agents.tool_users.add(it.model)
                return reply

    def _start_attempt(self) -> AbstractAsyncContextManager[None]:
        """Tests the budget before every attempt, since one that broke is paid for too."""
        self.meter.check()
        return self.clock.running("a request to the model")

    async def _carry_out(self, turn: Turn, turns: list[Turn]) -> None:
        most = self.briefing.limits.max_tool_calls
        made = sum(not is_submission(call) for each in turns if not each.cut for call, _ in each.answered)
        for call in turn.calls[len(turn.results) :]:
            if turn.cut:
                result = ToolResult(call.id, self._reminder(turn), failed=True)
            elif not is_submission(call) and most is not None and (made := made + 1) > most:
                raise AgentFailed(f"the agent wanted more than {most} tool calls (max_tool_calls)")
            else:
                result = mark_repetition(turns, call, await self.calls.answer(call, turn))
            turn.results.append(result)
            self._add(result)
            if not turn.accepted and is_submission(call):
                self._give_up_if_hopeless(turns)

    def _add(self, message: Reply | ToolResult) -> None:
        self.conversation.messages.append(message)
        self.conversation.seconds = self.clock.spent

    def _give_up_if_hopeless(self, turns: list[Turn]) -> None:
        if len(list_submission_errors(turns, INVALID)) >= TRIES:
            raise AgentFailed("the agent gave no result that fits the schema")
        if len(rejected := list_submission_errors(turns, NOT_ACCEPTED)) > TRIES:
            raise AgentFailed(f"the result was not accepted after {TRIES} repairs: {rejected[-1]}")
        if sum(turn.cut for turn in turns) >= TRIES:
            raise AgentFailed(f"{TRIES} replies were cut off at the model's output limit")
        if len(turns) < 2 or any(turn.reply.calls or turn.cut for turn in turns[-2:]):
            return
        if not any(turn.reply.text.strip() for turn in turns[-2:]):
            raise AgentFailed("the model's reply was empty twice in a row")
        if not self.briefing.output:
            return
        if self.assignment.model in self.agents.tool_users or any(turn.reply.calls for turn in turns):
            raise AgentFailed("the agent ended without a valid call of structured_output, despite a reminder")
        raise AgentFailed(TOOLS_DROPPED)

    def _reminder(self, turn: Turn) -> str:
        name = "cut-reply" if turn.cut else "missing-output" if self.briefing.output else "empty-reply"
        return self.agents.library.prompt(name)
