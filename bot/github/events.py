"""The event that started a GitHub Actions job."""

from pathlib import Path

import msgspec
from msgspec import Struct

from bot.core.errors import Refused
from bot.github.issues import Issue, User
from bot.github.pulls import Pull
from bot.github.reviews import Comment, Review


class WorkflowRun(Struct, frozen=True):
    head_sha: str
    head_branch: str | None = None
    name: str | None = None
    conclusion: str | None = None


class ActionsEvent(Struct, frozen=True):
    """The parts of a GitHub Actions event payload that wf-bot reads."""

    action: str | None = None
    pull_request: Pull | None = None
    issue: Issue | None = None
    comment: Comment | None = None
    review: Review | None = None
    workflow_run: WorkflowRun | None = None
    sender: User | None = None
    inputs: dict[str, object] | None = None


def read_event(path: Path) -> ActionsEvent:
    try:
        return msgspec.json.decode(path.read_bytes(), type=ActionsEvent)
    except msgspec.DecodeError as error:
        raise Refused(f"The event in {path} is not as GitHub writes it: {error}.") from error
