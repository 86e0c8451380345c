"""Asks a person a call's questions: for permission to use a tool, for a message, or to accept a result.

A question without an answer always pauses the call, even in a terminal. So a waiting call holds no slot,
uses none of its time limit and is already in the journal.
"""

import json
from collections.abc import Awaitable, Callable
from dataclasses import replace

from bot.agent.assignment import Assignment, RunAgent
from bot.agent.tools.names import ASK_USER
from bot.agent.tools.tool import Tool, ToolContext, ToolDefinition, ToolError
from bot.core.data.conversation import Conversation, Prompt, ToolCall
from bot.core.errors import AgentFailed, Waiting
from bot.core.text.wording import format_value
from bot.journal.records import Call
from bot.workflow.questions.waits import (
    Wait,
    WaitAnswer,
    WaitReason,
    forget_wait,
    format_answer_command,
    get_node_name,
    load_wait,
    save_wait,
)
from bot.workflow.run import Run

TERMINAL_PROMPTS = {
    WaitReason.PERMISSION: (
        "Allow? [y]es, [n]o, or a message that denies it and says why. Enter answers later:"
    ),
    WaitReason.MESSAGE: "Your message. Enter answers later:",
    WaitReason.ACCEPTANCE: "Accept? [y]es, [n]o, or a message that sends it back. Enter answers later:",
}


class ResultRejected(AgentFailed):
    """A person rejected a call's result. A resume keeps the rejection until the node is retried."""


class CallQuestions:
    """Asks one call's questions. Each returns the stored answer, or raises Waiting to pause the call."""

    def __init__(self, run: Run, record: Call, conversation: Conversation) -> None:
        self._run, self._record, self._conversation = run, record, conversation

    async def permit(self, call: ToolCall) -> bool:
        """Return whether a person allows the tool call. A denial with a message raises ToolError."""
        if call.name == ASK_USER:
            return True
        answer = self._require_answer(
            WaitReason.PERMISSION, f"{call.name} {format_value(json.loads(call.arguments.strip() or '{}'))}"
        )
        if answer.message:
            raise ToolError(self._run.library.prompt("denied", tool=call.name, message=answer.message))
        if answer.granted:
            # A resume after a kill comes back to this call, which may by then have had its effect.
            forget_wait(self._run.journal, self._record.key)
        return answer.granted

    def create_ask_user_tool(self) -> Tool:
        """Return the tool with which the agent can ask the person a question."""
        answer = self._require_answer

        class AskUser(ToolDefinition):
            """Ask the person who started this run, and get their reply. It may take hours, so ask once."""

            name = ASK_USER
            question: str

            async def run(self, place: ToolContext) -> str:
                return answer(WaitReason.MESSAGE, self.question).message or ""

        return AskUser.tool()

    async def run_until_accepted(
        self, assignment: Assignment, run_agent: RunAgent, edits: Callable[[], Awaitable[str]]
    ) -> object:
        """Run the agent, again after each message from the person, and return the accepted result."""
        granted = False

        async def ask_for_feedback(value: object) -> str | None:
            nonlocal granted
            if granted:
                return None
            answer = self._require_answer(
                WaitReason.ACCEPTANCE, f"{format_value(value)}\n\n{await edits()}".strip()
            )
            if not (answer.granted or answer.message):
                raise ResultRejected("a person rejected its result")
            granted = answer.granted
            return answer.message and self._run.library.prompt("sent-back", message=answer.message)

        async def accept(value: object) -> str | None:
            if assignment.accept and (failure := await assignment.accept(value)) is not None:
                return failure
            # Raised and not returned, which would count against the agent's three repairs.
            if message := await ask_for_feedback(value):
                raise ToolError(message)
            return None

        if assignment.schema is not None:
            return await run_agent(replace(assignment, accept=accept))
        while message := await ask_for_feedback(value := await run_agent(assignment)):
            self._conversation.messages.append(Prompt(message))
        return value

    async def ask_in_terminal(self) -> bool:
        """Ask the call's open question at the terminal, if there is one. Return whether it has an answer."""
        run, key = self._run, self._record.key
        if run.session.ask is None:
            return False
        async with run.session.terminal_lock:
            # Another process may have answered while this question stood in line.
            if (wait := load_wait(run.journal, key)) and wait.answer is None:
                typed = await run.session.ask(f"\n{wait.format_question()}\n{TERMINAL_PROMPTS[wait.reason]}")
                if typed:
                    wait.answer = _parse_typed_answer(wait.reason, typed)
                    save_wait(run.journal, wait)
        return bool(wait and wait.answer)

    def _require_answer(self, reason: WaitReason, question: str) -> WaitAnswer:
        """Return the stored answer to this question, or store the question and raise Waiting."""
        journal, key, position = self._run.journal, self._record.key, len(self._conversation.messages)
        wait = load_wait(journal, key)
        if wait and wait.answer and (wait.reason, wait.position) == (reason, position):
            return wait.answer
        node = get_node_name(self._record)
        command = format_answer_command(journal.record.id, node, self._run.repo.root)
        wait = Wait(key, node, reason, question, position, command, self._record.label)
        save_wait(journal, wait)
        raise Waiting(wait.format_with_command())


def _parse_typed_answer(reason: WaitReason, typed: str) -> WaitAnswer:
    if reason is not WaitReason.MESSAGE and typed.lower() in ("y", "yes", "n", "no"):
        return WaitAnswer(typed.lower().startswith("y"))
    return WaitAnswer(message=typed)
