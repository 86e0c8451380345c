"""What a call waits for, and a person's answer. Both are journaled, so they outlive the process."""

import shlex
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path

from msgspec import Struct

from bot.core.wording import quote_lines
from bot.journal.checkpoints import Checkpoint
from bot.journal.journal import Journal
from bot.journal.records import Call, CallState

SHOWN_CHARACTERS = 4000
STEERED = Checkpoint("steered", bool)
"""Whether the run has waited for a person, or been told by one to retry a node."""


class Reason(StrEnum):
    PERMISSION = "permission"
    MESSAGE = "message"
    ACCEPTANCE = "acceptance"


WANTED = {
    Reason.PERMISSION: "permission to use a tool",
    Reason.MESSAGE: "a message from you",
    Reason.ACCEPTANCE: "acceptance of its result",
}
FLAGS = {
    Reason.PERMISSION: ("--allow", "--deny"),
    Reason.MESSAGE: ("--message TEXT",),
    Reason.ACCEPTANCE: ("--accept", "--reject", "--message TEXT"),
}


class Answer(Struct, frozen=True):
    granted: bool = False
    message: str | None = None
    """Goes to the agent."""


class Wait(Struct):
    """A call's latest question."""

    call: str
    node: str
    reason: Reason
    question: str
    position: int
    """The length of the conversation when it was asked. The answer holds there and nowhere else."""
    command: str
    """Answers it, once one of its reason's flags is added."""
    label: str = ""
    answer: Answer | None = None

    def heading(self) -> str:
        # An item's label is its node's name and then the item.
        name = self.label if self.label.startswith(f"{self.node} (") else self.node
        return f"{name} waits for {WANTED[self.reason]}"

    def asked(self, *, whole: bool = True) -> str:
        text = self.question
        # Nobody should allow a call of which they saw only a part.
        if not whole and self.reason is not Reason.PERMISSION and len(text) > SHOWN_CHARACTERS:
            text = f"{text[:SHOWN_CHARACTERS]}\n… (`{self.command}` shows the rest)"
        return f"{self.heading()}:\n{quote_lines(text)}"

    def explained(self, *, whole: bool = False) -> str:
        first, *others = FLAGS[self.reason]
        alternatives = f"   # or {', '.join(others)}" if others else ""
        return f"{self.asked(whole=whole)}\n  {self.command} {first}{alternatives}"

    def fields(self) -> dict[str, object]:
        commands = [f"{self.command} {flag}" for flag in FLAGS[self.reason]]
        return {"node": self.node, "reason": self.reason, "question": self.question, "commands": commands}


_WAIT = Checkpoint("wait:{}", Wait)
"""By a call's key, its latest question."""


def name_of(call: Call) -> str:
    return call.node or call.step_id or str(call.number)


def answering(run_id: str, node: str, root: Path) -> str:
    where = [] if Path.cwd().is_relative_to(root) else ["-C", str(root)]
    return shlex.join(["wf-bot", "runs", "answer", run_id, node, *where])


def wait_of(journal: Journal, key: str) -> Wait | None:
    return journal.checkpoints.get(_WAIT.of(key))


def save_wait(journal: Journal, wait: Wait) -> None:
    journal.checkpoints.put(STEERED, True)
    journal.checkpoints.put(_WAIT.of(wait.call), wait)


def forget_wait(journal: Journal, key: str) -> None:
    journal.checkpoints.drop(_WAIT.of(key))


def waits_among(journal: Journal, calls: Sequence[Call]) -> list[Wait]:
    """Answered or not."""
    found = (wait_of(journal, call.key) for call in calls if call.state is CallState.WAITING)
    return [wait for wait in found if wait]


def waiting(journal: Journal) -> list[Wait]:
    """The run's questions that have no answer yet."""
    return [wait for wait in waits_among(journal, journal.calls()) if wait.answer is None]
