"""The ways a run ends. Each message names the cause, its place and the remedy."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum


class Status(StrEnum):
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"
    REFUSED = "refused"
    STOPPED = "stopped"
    WAITING = "waiting"
    CANCELLED = "cancelled"


class RunError(Exception):
    """Ends the run, which needs a person."""

    status = Status.FAILED


class Refused(RunError):
    """Bad input or a missing precondition, found before anything was spent."""

    status = Status.REFUSED


class Stopped(RunError):
    """The run cannot go on now but can be resumed: the budget is spent or a service is unavailable."""

    status = Status.STOPPED


class DiskFull(Stopped):
    """No agent, change or check is to blame, so it must never be recorded as their failure."""

    ERRNOS = (errno.ENOSPC, errno.EDQUOT)

    def __init__(self, detail: object) -> None:
        super().__init__(f"The disk is full ({detail}). Free some space.")

    @classmethod
    def raise_for(cls, error: Exception) -> None:
        if isinstance(error, OSError) and error.errno in cls.ERRNOS:
            raise cls(error) from error


class Waiting(Stopped):
    """The run needs a person's answer."""

    status = Status.WAITING


class Unapproved(Waiting):
    """A plain resume would only wait again, so the message gives the command that approves."""


class Cancelled(Stopped):
    """A person or a signal interrupted the run."""

    status = Status.CANCELLED


class AgentFailed(Exception):
    """Ends one agent. Its call resolves to null and the run goes on."""


@contextmanager
def refuse_if_read_only(what: str, remedy: str) -> Iterator[None]:
    """Turn a write that the file system denies into a refusal that names `what` and the remedy."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.EPERM, errno.EROFS):
            raise
        raise Refused(f"Cannot write {what}: {error.strerror}. {remedy}") from error
