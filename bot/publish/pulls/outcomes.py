"""What can become of a branch and its pull request, and how that is decided."""

from dataclasses import dataclass
from enum import StrEnum


class PullOutcome(StrEnum):
    """The state of a batch's pull request, or what publishing did with it."""

    OPENED = "opened"
    UPDATED = "updated"
    CURRENT = "current"
    MERGED = "merged"
    CLOSED = "closed"
    TAKEN_OVER = "taken over"
    CONFLICTED = "conflicted"
    UNFINISHED = "unfinished"
    SUPERSEDED = "superseded"
    OVERLAPPING = "overlapping"
    HELD_BACK = "held back"
    FAILED = "failed"


NEEDS_REDO = (PullOutcome.CONFLICTED, PullOutcome.UNFINISHED)
"""The states in which the next run rewrites a pull request."""


@dataclass(frozen=True)
class RemoteBranch:
    """The state of one of wf-bot's branches on the remote."""

    head: str | None = None
    receipt: str | None = None
    """A ref that is pushed together with the branch and deleted once its pull request is complete. While it
    equals the head, that commit is ours, though a run died before any marker could say so."""

    @property
    def unfinished(self) -> bool:
        """Whether a run pushed the branch and stopped before its pull request was complete."""
        return self.head is not None and self.head == self.receipt


def classify_earlier_pull(
    *, is_open: bool, merged: bool, branch: RemoteBranch, pushed: str | None, applies: bool
) -> PullOutcome:
    """Return the state of an earlier run's pull request.

    `pushed` is the commit that its marker records, and `applies` says whether its edits fit the base.
    """
    if not is_open:
        return PullOutcome.MERGED if merged else PullOutcome.CLOSED
    if branch.unfinished and pushed:
        return PullOutcome.UNFINISHED
    if pushed is None or branch.head != pushed:
        return PullOutcome.TAKEN_OVER
    return PullOutcome.CURRENT if applies else PullOutcome.CONFLICTED


def decide_batch_outcome(
    *, earlier: PullOutcome | None, covered: bool, branch: RemoteBranch, commit: str, room: int
) -> PullOutcome:
    """Decide whether to open, update, hold back or leave alone a batch's pull request.

    `earlier` is the state of the branch's existing pull request, and `covered` says whether that has all of
    the batch's files. `room` is how many more pull requests may be opened.
    """
    if earlier in NEEDS_REDO:
        return PullOutcome.UPDATED
    if earlier is not None:
        return earlier if covered else PullOutcome.OVERLAPPING
    if branch.head not in (None, commit) and not branch.unfinished:
        return PullOutcome.TAKEN_OVER
    return PullOutcome.OPENED if room > 0 else PullOutcome.HELD_BACK
