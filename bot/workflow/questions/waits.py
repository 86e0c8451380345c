"""A call's question and a person's answer. Both are stored in the journal, so they outlast the process."""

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
    """What a call needs from a person."""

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
    """A person's answer: yes, no, or a message."""

    granted: bool = False
    message: str | None = None
    """Text that is passed on to the agent."""


class Wait(Struct):
    """A call's latest question."""

    call: str
    node: str
    reason: WaitReason
    question: str
    position: int
    """The length of the conversation when it was asked. The answer applies only at that point."""
    command: str
    """The command that answers it, once a flag from `ANSWER_FLAGS` is added."""
    label: str = ""
    answer: WaitAnswer | None = None

    def format_heading(self) -> str:
        """Return a line that says which node waits for what."""
        # An item's label is its node's name and then the item.
        name = self.label if self.label.startswith(f"{self.node} (") else self.node
        return f"{name} waits for {REASON_DESCRIPTIONS[self.reason]}"

    def format_question(self, *, whole: bool = True) -> str:
        """Return the heading and the question. Unless `whole` is set, a long question is shortened."""
        text = self.question
        # Nobody should allow a call of which they saw only a part.
        if not whole and self.reason is not WaitReason.PERMISSION and len(text) > MAX_QUESTION_LENGTH:
            text = f"{text[:MAX_QUESTION_LENGTH]}\n… (`{self.command}` shows the rest)"
        return f"{self.format_heading()}:\n{quote_lines(text)}"

    def format_with_command(self, *, whole: bool = False) -> str:
        """Return the question, followed by the command that answers it."""
        first, *others = ANSWER_FLAGS[self.reason]
        alternatives = f"   # or {', '.join(others)}" if others else ""
        return f"{self.format_question(whole=whole)}\n  {self.command} {first}{alternatives}"

    def to_json(self) -> dict[str, object]:
        """Return the question as `--json` shows it."""
        commands = [f"{self.command} {flag}" for flag in ANSWER_FLAGS[self.reason]]
        return {"node": self.node, "reason": self.reason, "question": self.question, "commands": commands}


_WAIT = Checkpoint("wait:{}", Wait)
"""By a call's key, its latest question."""


def get_node_name(call: Call) -> str:
    """Return the name by which commands refer to a call: its node, its step id or its number."""
    return call.node or call.step_id or str(call.number)


def format_answer_command(run_id: str, node: str, root: Path) -> str:
    """Return the `wf-bot runs answer` command for a node, without the flag that gives the answer."""
    where = [] if Path.cwd().is_relative_to(root) else ["-C", str(root)]
    return shlex.join(["wf-bot", "runs", "answer", run_id, node, *where])


def load_wait(journal: Journal, key: str) -> Wait | None:
    """Return the latest question of the call with this key, if it has one."""
    return journal.checkpoints.get(_WAIT.of(key))


def save_wait(journal: Journal, wait: Wait) -> None:
    """Store a question or its answer, and record that a person steers this run."""
    journal.checkpoints.put(STEERED, True)
    journal.checkpoints.put(_WAIT.of(wait.call), wait)


def forget_wait(journal: Journal, key: str) -> None:
    journal.checkpoints.drop(_WAIT.of(key))


def load_waits(journal: Journal, calls: Sequence[Call]) -> list[Wait]:
    """Return the questions of those calls that are waiting, whether or not they have an answer."""
    found = (load_wait(journal, call.key) for call in calls if call.state is CallState.WAITING)
    return [wait for wait in found if wait]


def find_unanswered_waits(journal: Journal) -> list[Wait]:
    """Return the run's questions that have no answer yet."""
    return [wait for wait in load_waits(journal, journal.calls()) if wait.answer is None]
