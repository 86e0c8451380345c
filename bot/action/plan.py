"""Decides which command, if any, an event calls for."""

import re
from contextlib import closing
from dataclasses import dataclass, replace

from bot.action.fixing import FIX_EVENTS, NoFixNeeded, choose_fix_options, name_commit
from bot.action.inputs import Inputs, split_options
from bot.core.errors import Refused
from bot.core.settings.config import Config
from bot.git.refs import PREFIX
from bot.github.access import find_access
from bot.github.client import GitHub
from bot.github.events import ActionsEvent
from bot.github.issues import Issue
from bot.github.pulls import Pull, get_pull
from bot.github.reviews import Comment, has_write_access

DEFAULT_COMMANDS = {
    "pull_request": "review",
    "pull_request_target": "review",
    "schedule": "audit",
    "workflow_dispatch": "migrate",
}
COMMENT_COMMAND = re.compile(r"/wf-bot +(?:(review|fix)|(migrate) +(\w[\w.-]*))", re.IGNORECASE | re.ASCII)
USAGE = (
    "Write `/wf-bot review` or `/wf-bot fix` on a pull request, or `/wf-bot migrate RECIPE`, "
    "alone on the first line."
)
DEPENDABOT = "dependabot[bot]"
RUNS_CODE = frozenset({"--fix", "--prove"})
"""The options with which a review runs the code of the pull request."""


@dataclass(frozen=True)
class ActionPlan:
    """A command to run, or else one of the three reasons for running none."""

    argv: tuple[str, ...] = ()
    skipped: str = ""
    not_reviewed: str = ""
    refused: str = ""
    answer: tuple[int, int] | None = None
    """The issue number and the id of the comment to reply to with the result."""

    @property
    def runs_code(self) -> bool:
        """Whether the command may run the repository's code. A plain review only reads it."""
        return bool(self.argv) and (self.argv[0] != "review" or not RUNS_CODE.isdisjoint(self.argv))


async def plan_event(
    name: str, event: ActionsEvent, inputs: Inputs, config: Config, branch: str | None
) -> ActionPlan:
    """Decide which wf-bot command to run for the GitHub event called `name`.

    `branch` is the one that the workflow runs on.
    """
    if name == "issue_comment" and event.comment and event.issue:
        if event.action != "created" or not event.comment.body.lstrip().lower().startswith("/wf-bot"):
            return ActionPlan(skipped="The comment is not a new /wf-bot command.")
        with closing(GitHub(await find_access(None), config)) as github:
            return await _plan_comment(github, event.issue, event.comment, inputs)
    if name in FIX_EVENTS and inputs.job in ("", "fix"):
        with closing(GitHub(await find_access(None), config)) as github:
            try:
                return _plan_fix(await choose_fix_options(github, event, inputs), inputs)
            except NoFixNeeded as reason:
                return ActionPlan(skipped=str(reason))
    if name == "merge_group" and inputs.job in ("", "review"):
        return ActionPlan(skipped="Pull requests are reviewed before they enter the merge queue.")
    job = inputs.job or DEFAULT_COMMANDS.get(name)
    if job is None:
        raise Refused(f"Nothing is done for a {name} event by default. Set the input command.")
    if pull := event.pull_request:
        if job != "review":
            raise Refused(f"On {name} only review runs, not {job}, so that the pull request's code does not.")
        sender = event.sender.login if event.sender else ""
        # A fork's `pull_request` gets no OIDC token either, but `pull_request_target` does.
        logs_in = name == "pull_request_target" and inputs.provider is not None and inputs.provider.is_cloud
        return _plan_skip(pull, sender, inputs, has_credentials=bool(inputs.key) or logs_in) or _plan_review(
            pull.number, inputs, fixing=name == "pull_request"
        )
    if job == "migrate":
        return _plan_migration(event, inputs, branch)
    return ActionPlan((job, *(["--post"] if job == "audit" else []), *_build_options(job, inputs)))


async def _plan_comment(github: GitHub, issue: Issue, comment: Comment, inputs: Inputs) -> ActionPlan:
    """Plan the command in a `/wf-bot` comment, if its writer has write access."""
    # The event's `author_association` cannot tell: a collaborator or a member may have only read access.
    writer = comment.user
    if writer is None or writer.type == "Bot" or not await has_write_access(github, writer.login):
        return ActionPlan(skipped="The comment is not by a person with write access.")
    order = COMMENT_COMMAND.fullmatch(comment.body.strip().splitlines()[0].strip())
    if order is None or (order[1] and issue.pull_request is None):
        plan = ActionPlan(refused=USAGE)
    elif inputs.job not in ("", (order[1] or order[2]).lower()):
        return ActionPlan(skipped=f"This step only runs {inputs.job}.")
    elif (order[1] or "").lower() == "fix":
        plan = _plan_fix([*name_commit(await get_pull(github, issue.number)), "--push"], inputs)
    elif order[1]:
        plan = _plan_review(issue.number, inputs, fixing=True)
    else:
        plan = ActionPlan(("migrate", "--pr", f"--recipe={order[3]}", *_build_options("migrate", inputs)))
    return replace(plan, answer=(issue.number, comment.id))


def _plan_skip(pull: Pull, sender: str, inputs: Inputs, *, has_credentials: bool) -> ActionPlan | None:
    """Return a plan that says why the pull request is not reviewed, or None if it should be."""
    skipped = inputs.skipped
    if not pull.open:
        return ActionPlan(skipped="The pull request is closed.")
    if pull.draft and "drafts" in skipped:
        return ActionPlan(skipped="The pull request is a draft.")
    if not has_credentials and (pull.from_fork or sender == DEPENDABOT):
        who = "a pull request from a fork" if pull.from_fork else "Dependabot"
        how = "Someone with write access can comment `/wf-bot review`."
        return ActionPlan(not_reviewed=f"GitHub gives {who} no secrets, so there is no key. {how}")
    # Anyone can give a fork's branch a name like ours.
    if pull.head.ref.startswith(PREFIX) and not pull.from_fork:
        return ActionPlan(skipped="The pull request is wf-bot's own.") if "own" in skipped else None
    if pull.user and pull.user.type == "Bot" and "bots" in skipped:
        return ActionPlan(skipped=f"The pull request is by a bot, {pull.user.login}.")
    return None


def _plan_review(number: int, inputs: Inputs, *, fixing: bool) -> ActionPlan:
    """Plan a review. The options that run the pull request's code are dropped unless `fixing`."""
    options = [word for word in _build_options("review", inputs) if fixing or word not in RUNS_CODE]
    return ActionPlan(("review", f"--pr={number}", "--post", *options))


def _plan_fix(options: list[str], inputs: Inputs) -> ActionPlan:
    return ActionPlan(("fix", *options, *_build_options("fix", inputs)))


def _plan_migration(event: ActionsEvent, inputs: Inputs, branch: str | None) -> ActionPlan:
    """Plan a migration from the Action's inputs and the values typed into the workflow's form."""
    typed = {name: str(value or "").strip() for name, value in (event.inputs or {}).items()}
    recipe, goal = inputs.recipe or typed.get("recipe"), typed.get("goal")
    words = [*([f"--recipe={recipe}"] if recipe else []), *_build_options("migrate", inputs)]
    words += [*split_options(typed.get("options", "")), *(["--", goal] if goal else [])]
    if not words:
        raise Refused("There is nothing to migrate. Give a recipe or a goal, or set the input command.")
    return ActionPlan(("migrate", "--pr", *([f"--target={branch}"] if branch else []), *words))


def _build_options(job: str, inputs: Inputs) -> list[str]:
    failing = [f"--fail-on={inputs.fail_on.lower()}"] if inputs.fail_on and job in ("review", "audit") else []
    return [*failing, *split_options(inputs.options)]
