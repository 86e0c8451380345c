"""Carries out the tool calls of a reply."""

from contextlib import nullcontext
from typing import Any

import msgspec

from bot.agent.assignment import Assignment
from bot.agent.setup import AgentSetup
from bot.agent.tools.edits import EditError
from bot.agent.tools.names import OUTPUT, SHELL, WRITERS, normalize_tool_name
from bot.agent.tools.tool import ToolContext, ToolError, truncate_output
from bot.agent.transcript import REJECTION_LABELS, Turn
from bot.core.data.conversation import ResultKind, ToolCall, ToolResult
from bot.core.secrets.redaction import redact_for_model
from bot.git.errors import TreeError


class _Rejected(ToolError):
    """The agent's result is invalid or was not accepted, which costs it one of its tries."""

    def __init__(self, kind: ResultKind, reason: str) -> None:
        super().__init__(REJECTION_LABELS[kind] + reason)
        self.kind = kind


class ToolExecutor:
    """Executes one agent's tool calls, including the call that submits its result."""

    def __init__(self, assignment: Assignment, setup: AgentSetup, context: ToolContext) -> None:
        self._assignment, self._setup, self._context = assignment, setup, context
        self._tools = {tool.spec.name: tool for tool in setup.tools}

    async def execute(self, call: ToolCall, turn: Turn) -> ToolResult:
        """Execute a call and return its output, redacted and truncated. A tool error is a failed result."""
        kind = ResultKind.OUTPUT
        try:
            if normalize_tool_name(call.name) == OUTPUT and self._setup.output:
                text, failed = await self._submit_result(call, turn), False
            else:
                text, failed = await self._run_tool(call), False
        except _Rejected as error:
            text, failed, kind = str(error), True, error.kind
        except (ToolError, TreeError, EditError) as error:
            text, failed = str(error), True
        # A file's name need not be valid Unicode, and a request must be.
        return ToolResult(
            call.id, truncate_output(redact_for_model(text)).encode(errors="replace").decode(), failed, kind
        )

    def parse_result(self, call: ToolCall) -> object:
        """Return the validated result in a structured_output call."""
        assert self._setup.output
        return self._setup.output.parse(_parse_arguments(call))

    async def _run_tool(self, call: ToolCall) -> str:
        tool = self._tools.get(normalize_tool_name(call.name))
        if tool is None:
            offered = ", ".join(spec.name for spec in self._setup.first_request.tools) or "none"
            raise ToolError(f"You have no tool '{call.name}'. Your tools: {offered}.")
        arguments, permit = _parse_arguments(call), self._assignment.permit
        if self._setup.policy.needs_permission(tool.names) and not (permit and await permit(call)):
            raise ToolError(f"This call of {call.name} needs a person's permission, which was not given.")
        # The shell counts its own time, since it may first have to wait for a core.
        async with nullcontext() if tool.spec.name == SHELL else self._context.clock.measure(call.name):
            return await tool.run(self._context, arguments) or "Done, with no output."

    async def _submit_result(self, call: ToolCall, turn: Turn) -> str:
        """Accept the agent's result, or raise ToolError with the reason for the model."""
        if turn.accepted:
            raise ToolError("Ignored: this reply already delivered a result.")
        if any(result.failed and normalize_tool_name(done.name) in WRITERS for done, result in turn.answered):
            raise ToolError(
                "Not delivered, because an edit in this reply failed. Deal with that, then resend."
            )
        try:
            value = self.parse_result(call)
        except (ValueError, ToolError) as error:
            raise _Rejected(ResultKind.INVALID, str(error)) from None
        if self._assignment.accept and (failure := await self._assignment.accept(value)) is not None:
            raise _Rejected(ResultKind.NOT_ACCEPTED, failure)
        return "Accepted."


def _parse_arguments(call: ToolCall) -> dict[str, Any]:
    try:
        return msgspec.json.decode(call.arguments.strip() or "{}", type=dict[str, Any])
    except (ValueError, RecursionError) as error:
        raise ToolError(f"The arguments are not a JSON object: {error}") from None
