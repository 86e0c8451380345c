"""The types of record that the journal stores.

A new field needs a default, and any other change a migration in `database.py`.
"""

from enum import StrEnum
from typing import Any

from msgspec import Struct, convert

from bot.core.data.changes import Change
from bot.core.data.conversation import Conversation
from bot.core.data.usage import Usage
from bot.core.errors import Status


class PublishOptions(Struct, frozen=True):
    """The options of a run that `wf-bot publish` inherits from it."""

    target: str | None = None
    draft: bool = False
    reopen: bool = False
    max_prs: int | None = None


class RunRecord(Struct):
    """A run's command, status and usage."""

    id: str
    job: str
    title: str
    options: dict[str, Any]
    """The command's options as given, which a resume starts from."""
    started: float
    pid: int
    attempt: int = 1
    """Starts at 1 and goes up with each resume."""
    status: Status = Status.RUNNING
    ended: float | None = None
    error: str | None = None
    usage: Usage = Usage()
    """What the latest attempt used."""
    earlier: Usage = Usage()
    """What all earlier attempts used together."""
    resumed: float | None = None
    """When the latest attempt started, if it is not the first."""

    @property
    def publish_options(self) -> PublishOptions:
        """Return the options about pull requests, with defaults for those that the command lacks."""
        return convert(self.options, PublishOptions)

    @property
    def attempt_started(self) -> float:
        return self.resumed or self.started

    @property
    def unfinished(self) -> bool:
        """Tell whether the run ended early and can be resumed."""
        return self.status in (Status.STOPPED, Status.WAITING, Status.CANCELLED)

    @property
    def spent(self) -> Usage:
        """Return the usage of all attempts, which is what counts against the budget."""
        return self.earlier + self.usage


class CallState(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"
    WAITING = "waiting"
    STOPPED = "stopped"


class Call(Struct):
    """One `agent()` call, as of the last attempt that made it."""

    key: str
    number: int
    label: str
    phase: str | None = None
    step_id: str | None = None
    node: str | None = None
    model: str | None = None
    state: CallState = CallState.QUEUED
    cached: bool = False
    started: float | None = None
    ended: float | None = None
    error: str | None = None
    usage: Usage = Usage()
    worktree: str | None = None


class Effect(Struct, frozen=True):
    """The edits that a call made in its working folder. A replay applies them again."""

    place: str
    version: str
    change: Change | None = None
    """The folder's new content. None for a folder on disk, which already holds the edits."""
    after: str | None = None
    """The id of the change that was there when the call began. The new content includes it."""
    parts: tuple[Change, ...] = ()
    """The changes that an author's work was split into. Each has a working folder of its own."""


class Result(Struct):
    """How a call ended or, while `order` is None, how far it had come when the run stopped."""

    value: Any = None
    effect: Effect | None = None
    order: int | None = None
    """The position among the run's finished calls. Replay keeps that order."""
    rejection: str | None = None
    """Why a person refused the call. A resume replays this, but tries other failures again."""
    conversation: Conversation | None = None
    """The conversation that a stopped call resumes from. Unlike the transcript, it matches `effect`."""


class EventKind(StrEnum):
    PHASE = "phase"
    LOG = "log"
    """A line that a script logged."""
    NOTE = "note"
    """A progress message from wf-bot itself."""


class Event(Struct, frozen=True):
    """One line of a run's progress log."""

    time: float
    kind: EventKind
    text: str
