"""What can become of a branch and its pull request, and how that is decided."""

from dataclasses import dataclass
from enum import StrEnum


class Outcome(StrEnum):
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


REDONE = (Outcome.CONFLICTED, Outcome.UNFINISHED)
"""The pull requests that are still ours to rewrite."""


@dataclass(frozen=True)
class Branch:
    """A branch of ours as the remote has it."""

    head: str | None = None
    receipt: str | None = None
    """A ref that is pushed together with the branch and deleted once its pull request is complete. While it
    equals the head, that commit is ours, though a run died before any marker could say so."""

    @property
    def unfinished(self) -> bool:
        return self.head is not None and self.head == self.receipt


def standing(*, is_open: bool, merged: bool, branch: Branch, pushed: str | None, applies: bool) -> Outcome:
    """Of an earlier pull request, whose marker says that we last `pushed` that commit."""
    if not is_open:
        return Outcome.MERGED if merged else Outcome.CLOSED
    if branch.unfinished and pushed:
        return Outcome.UNFINISHED
    if pushed is None or branch.head != pushed:
        return Outcome.TAKEN_OVER
    return Outcome.CURRENT if applies else Outcome.CONFLICTED


def decide(*, earlier: Outcome | None, covered: bool, branch: Branch, commit: str, room: int) -> Outcome:
    """For a batch. `earlier` is the standing of its branch's pull request, which has all of the batch's
    files if `covered`; `room` is how many more pull requests may be open."""
    if earlier in REDONE:
        return Outcome.UPDATED
    if earlier is not None:
        return earlier if covered else Outcome.OVERLAPPING
    if branch.head not in (None, commit) and not branch.unfinished:
        return Outcome.TAKEN_OVER
    return Outcome.OPENED if room > 0 else Outcome.HELD_BACK
