"""Decides whether a review or a failed workflow calls for a fix, and with which options."""

from bot.action.inputs import Inputs
from bot.github.client import GitHub
from bot.github.events import ActionsEvent, WorkflowRun
from bot.github.issues import fetch_own_login
from bot.github.pulls import Pull, fetch_open_pulls
from bot.github.reviews import has_write_access
from bot.publish.feedback.pushing import read_own_marker
from bot.publish.feedback.reading import CHANGES_REQUESTED

FIX_EVENTS = ("pull_request_review", "workflow_run")
DEPENDENCY_BOTS = ("dependabot[bot]", "renovate[bot]")


class NoFixNeeded(Exception):
    """The event calls for no fix. The message says why."""


async def choose_fix_options(github: GitHub, event: ActionsEvent, inputs: Inputs) -> list[str]:
    """Return the options of `wf-bot fix` for an event, or raise NoFixNeeded."""
    if event.workflow_run:
        return await _after_failure(github, event.workflow_run, inputs)
    review, pull = event.review, event.pull_request
    if not (review and pull and event.action == "submitted" and review.state.upper() == CHANGES_REQUESTED):
        raise NoFixNeeded("The event is not a new request for changes.")
    if not (pull.open and read_own_marker(pull, await fetch_own_login(github))):
        raise NoFixNeeded("The pull request is not an open one of wf-bot's.")
    if not review.user or review.user.type == "Bot" or not await has_write_access(github, review.user.login):
        raise NoFixNeeded("The review is not by a person with write access.")
    return [*name_commit(pull), "--push"]


def name_commit(pull: Pull) -> list[str]:
    """Return the options of `wf-bot fix` that name a pull request and its head commit."""
    return [f"--pr={pull.number}", f"--head={pull.head.sha}"]


async def _after_failure(github: GitHub, failed: WorkflowRun, inputs: Inputs) -> list[str]:
    """Return the options that fix the pull request on which a workflow failed, or raise NoFixNeeded."""
    if failed.conclusion != "failure" or (failed.name or "").startswith("wf-bot"):
        raise NoFixNeeded("No workflow that tests the code has failed.")
    # A fork can have a branch of the same name, so the commit must match too.
    pulls = await fetch_open_pulls(github, failed.head_branch) if failed.head_branch else []
    pull = next((each for each in pulls if each.head.sha == failed.head_sha), None)
    if pull is None:
        raise NoFixNeeded("The commit is not the head of an open pull request from this repository.")
    if pull.user and pull.user.login in DEPENDENCY_BOTS:
        return [*name_commit(pull), "--unprompted", "--push" if inputs.pushes_to_bots else "--propose"]
    marker = read_own_marker(pull, await fetch_own_login(github))
    if marker is None or marker.pushed != pull.head.sha:
        raise NoFixNeeded("The pull request is a person's, or has a person's commit.")
    return [*name_commit(pull), "--unprompted", "--push"]
