"""The event that started a GitHub Actions job."""

import os
from pathlib import Path

import msgspec
from msgspec import Struct

from bot.core.errors import Refused
from bot.github.issues import Issue, User
from bot.github.pulls import Pull
from bot.github.reviews import Comment, Review


class RepositoryName(Struct, frozen=True):
    full_name: str


class WorkflowRun(Struct, frozen=True):
    head_sha: str
    head_branch: str | None = None
    name: str | None = None
    conclusion: str | None = None
    repository: RepositoryName | None = None
    head_repository: RepositoryName | None = None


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


def is_started_by_fork() -> bool:
    """Tell whether a fork's pull request or workflow started this job, so the checkout may be its code."""
    if not (path := os.environ.get("GITHUB_EVENT_PATH")):
        return False
    event = read_event(Path(path))
    if event.pull_request:
        return event.pull_request.from_fork
    return bool(event.workflow_run and event.workflow_run.head_repository != event.workflow_run.repository)


def read_event(path: Path) -> ActionsEvent:
    try:
        return msgspec.json.decode(path.read_bytes(), type=ActionsEvent)
    except (OSError, msgspec.DecodeError) as error:
        raise Refused(f"The event in {path} is not as GitHub writes it: {error}.") from error
