"""Carries out the tool calls of a reply."""

from contextlib import nullcontext
from typing import Any

import msgspec

from bot.agent.assignment import Assignment
from bot.agent.setup import AgentSetup
from bot.agent.tools.edits import EditError
from bot.agent.tools.names import OUTPUT, SHELL, WRITERS, normalize_tool_name
from bot.agent.tools.tool import ToolContext, ToolError, truncate_output
from bot.agent.transcript import INVALID, NOT_ACCEPTED, Turn
from bot.core.data.conversation import ToolCall, ToolResult
from bot.core.secrets.redaction import redact_for_model
from bot.git.errors import TreeError


class ToolExecutor:
    def __init__(self, assignment: Assignment, briefing: AgentSetup, place: ToolContext) -> None:
        self._assignment, self._briefing, self._place = assignment, briefing, place
        self._tools = {tool.spec.name: tool for tool in briefing.tools}

    async def answer(self, call: ToolCall, turn: Turn) -> ToolResult:
        try:
            if normalize_tool_name(call.name) == OUTPUT and self._briefing.output:
                text, failed = await self._submit(call, turn), False
            else:
                text, failed = await self._run(call), False
        except (ToolError, TreeError, EditError) as error:
            text, failed = str(error), True
        # A file's name need not be valid Unicode, and a request must be.
        return ToolResult(
            call.id, truncate_output(redact_for_model(text)).encode(errors="replace").decode(), failed
        )

    def value(self, call: ToolCall) -> object:
        assert self._briefing.output
        return self._briefing.output.value(_arguments(call))

    async def _run(self, call: ToolCall) -> str:
        tool = self._tools.get(normalize_tool_name(call.name))
        if tool is None:
            offered = ", ".join(spec.name for spec in self._briefing.opening.tools) or "none"
            raise ToolError(f"You have no tool '{call.name}'. Your tools: {offered}.")
        arguments, permit = _arguments(call), self._assignment.permit
        if self._briefing.policy.asks(tool.names) and not (permit and await permit(call)):
            raise ToolError(f"This call of {call.name} needs a person's permission, which was not given.")
        # The shell counts its own time, since it may first have to wait for a core.
        async with nullcontext() if tool.spec.name == SHELL else self._place.clock.running(call.name):
            return await tool.run(self._place, arguments) or "Done, with no output."

    async def _submit(self, call: ToolCall, turn: Turn) -> str:
        if turn.accepted:
            raise ToolError("Ignored: this reply already delivered a result.")
        if any(result.failed and normalize_tool_name(done.name) in WRITERS for done, result in turn.answered):
            raise ToolError(
                "Not delivered, because an edit in this reply failed. Deal with that, then resend."
            )
        try:
            value = self.value(call)
        except (ValueError, ToolError) as error:
            raise ToolError(f"{INVALID}{error}") from None
        if self._assignment.accept and (failure := await self._assignment.accept(value)) is not None:
            raise ToolError(f"{NOT_ACCEPTED}{failure}")
        return "Accepted."


def _arguments(call: ToolCall) -> dict[str, Any]:
    try:
        return msgspec.json.decode(call.arguments.strip() or "{}", type=dict[str, Any])
    except (ValueError, RecursionError) as error:
        raise ToolError(f"The arguments are not a JSON object: {error}") from None
