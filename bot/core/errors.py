"""The ways a run ends. Each message names the cause, its place and the remedy."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum


class Status(StrEnum):
    """The state of a run."""

    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"
    REFUSED = "refused"
    STOPPED = "stopped"
    WAITING = "waiting"
    CANCELLED = "cancelled"


class RunError(Exception):
    """An error that ends the run and is shown to the user."""

    status = Status.FAILED


class Refused(RunError):
    """Bad input or a missing precondition, found before anything was spent."""

    status = Status.REFUSED


class Stopped(RunError):
    """The run cannot go on now but can be resumed: the budget is spent or a service is unavailable."""

    status = Status.STOPPED


class DiskFull(Stopped):
    """The disk is full. This must never be recorded as the failure of an agent, change or check."""

    ERRNOS = (errno.ENOSPC, errno.EDQUOT)

    def __init__(self, detail: object) -> None:
        super().__init__(f"The disk is full ({detail}). Free some space.")

    @classmethod
    def raise_for(cls, error: Exception) -> None:
        """Raise DiskFull if `error` says that the disk or a quota is full."""
        if isinstance(error, OSError) and error.errno in cls.ERRNOS:
            raise cls(error) from error


class Waiting(Stopped):
    """The run needs a person's answer."""

    status = Status.WAITING


class Unapproved(Waiting):
    """The run waits for its plan to be approved. The message gives the command that approves it."""


class Cancelled(Stopped):
    """A person or a signal interrupted the run."""

    status = Status.CANCELLED


class AgentFailed(Exception):
    """Ends one agent. Its call resolves to null and the run goes on."""


def explain_failure(error: Exception) -> RunError:
    """Return the error to show the user. One that nothing expects is reported as a fault in wf-bot."""
    if isinstance(error, RunError):
        return error
    if isinstance(error, OSError):
        return DiskFull(error) if error.errno in DiskFull.ERRNOS else RunError(str(error))
    return RunError(f"This is a fault in wf-bot: {error!r}")


@contextmanager
def refuse_if_read_only(what: str, remedy: str) -> Iterator[None]:
    """Turn a write that the file system denies into a refusal that names `what` and the remedy."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.EPERM, errno.EROFS):
            raise
        raise Refused(f"Cannot write {what}: {error.strerror}. {remedy}") from error
