"""What a call waits for, and a person's answer. Both are journaled, so they outlive the process."""

import shlex
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path

from msgspec import Struct

from bot.core.text.wording import quote_lines
from bot.journal.checkpoints import Checkpoint
from bot.journal.journal import Journal
from bot.journal.records import Call, CallState

MAX_QUESTION_LENGTH = 4000
STEERED = Checkpoint("steered", bool)
"""Whether the run has waited for a person, or been told by one to retry a node."""


class WaitReason(StrEnum):
    PERMISSION = "permission"
    MESSAGE = "message"
    ACCEPTANCE = "acceptance"


REASON_DESCRIPTIONS = {
    WaitReason.PERMISSION: "permission to use a tool",
    WaitReason.MESSAGE: "a message from you",
    WaitReason.ACCEPTANCE: "acceptance of its result",
}
ANSWER_FLAGS = {
    WaitReason.PERMISSION: ("--allow", "--deny"),
    WaitReason.MESSAGE: ("--message TEXT",),
    WaitReason.ACCEPTANCE: ("--accept", "--reject", "--message TEXT"),
}


class WaitAnswer(Struct, frozen=True):
    granted: bool = False
    message: str | None = None
    """Goes to the agent."""


class Wait(Struct):
    """A call's latest question."""

    call: str
    node: str
    reason: WaitReason
    question: str
    position: int
    """The length of the conversation when it was asked. The answer holds there and nowhere else."""
    command: str
    """Answers it, once one of its reason's flags is added."""
    label: str = ""
    answer: WaitAnswer | None = None

    def format_heading(self) -> str:
        # An item's label is its node's name and then the item.
        name = self.label if self.label.startswith(f"{self.node} (") else self.node
        return f"{name} waits for {REASON_DESCRIPTIONS[self.reason]}"

    def format_question(self, *, whole: bool = True) -> str:
        text = self.question
        # Nobody should allow a call of which they saw only a part.
        if not whole and self.reason is not WaitReason.PERMISSION and len(text) > MAX_QUESTION_LENGTH:
            text = f"{text[:MAX_QUESTION_LENGTH]}\n… (`{self.command}` shows the rest)"
        return f"{self.format_heading()}:\n{quote_lines(text)}"

    def format_with_command(self, *, whole: bool = False) -> str:
        first, *others = ANSWER_FLAGS[self.reason]
        alternatives = f"   # or {', '.join(others)}" if others else ""
        return f"{self.format_question(whole=whole)}\n  {self.command} {first}{alternatives}"

    def to_json(self) -> dict[str, object]:
        commands = [f"{self.command} {flag}" for flag in ANSWER_FLAGS[self.reason]]
        return {"node": self.node, "reason": self.reason, "question": self.question, "commands": commands}


_WAIT = Checkpoint("wait:{}", Wait)
"""By a call's key, its latest question."""


def get_node_name(call: Call) -> str:
    return call.node or call.step_id or str(call.number)


def format_answer_command(run_id: str, node: str, root: Path) -> str:
    where = [] if Path.cwd().is_relative_to(root) else ["-C", str(root)]
    return shlex.join(["wf-bot", "runs", "answer", run_id, node, *where])


def load_wait(journal: Journal, key: str) -> Wait | None:
    return journal.checkpoints.get(_WAIT.of(key))


def save_wait(journal: Journal, wait: Wait) -> None:
    journal.checkpoints.put(STEERED, True)
    journal.checkpoints.put(_WAIT.of(wait.call), wait)


def forget_wait(journal: Journal, key: str) -> None:
    journal.checkpoints.drop(_WAIT.of(key))


def load_waits(journal: Journal, calls: Sequence[Call]) -> list[Wait]:
    """Answered or not."""
    found = (load_wait(journal, call.key) for call in calls if call.state is CallState.WAITING)
    return [wait for wait in found if wait]


def find_unanswered_waits(journal: Journal) -> list[Wait]:
    """The run's questions that have no answer yet."""
    return [wait for wait in load_waits(journal, journal.calls()) if wait.answer is None]
