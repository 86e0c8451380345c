"""Checks that work can be published to GitHub, before anything is spent on a model."""

import os
from contextlib import ExitStack
from dataclasses import dataclass

from bot.core.errors import Refused
from bot.core.settings.config import Config
from bot.git.refs import HEADS
from bot.git.refs.branches import blocking_names
from bot.git.refs.remote import AccessDenied
from bot.git.repo import Repo
from bot.github.access import Access
from bot.github.connection import GitHubConnection, connect
from bot.github.issues import probe_permission
from bot.github.pacing import WriteLimiter

PERMISSIONS = (
    "It needs write access to contents, pull requests and issues (in a workflow, set `contents: write`, "
    "`pull-requests: write` and `issues: write` under `permissions`)"
)
# What to do about a refusal, by words in GitHub's reason.
ADVICE = {
    "not permitted to create": 'Turn on "Allow GitHub Actions to create and approve pull requests" under '
    "Settings > Actions > General, or use an App's token",
    "create or update workflow": "Use a token with the `workflow` scope, or an App's with the Workflows "
    "permission; the Actions token cannot have it",
    "Draft pull requests are not supported": "Leave out --draft. Exceptions always make a draft, "
    "so give --allow for their gates",
    "not accessible by": PERMISSIONS,
    "verified signatures": "Sign with `git config commit.gpgSign true` and a key that GitHub knows, and run "
    "again. Or publish with the token of an App or a job, whose commits GitHub signs",
    "rule violations": "To lift a rule for wf-bot/**, see Settings > Rules",
    "protected branch": "Let the token's owner push to wf-bot/** under Settings > Branches",
}


@dataclass(frozen=True)
class Destination(GitHubConnection):
    """A GitHub connection and `target`, the branch that pull requests are opened against."""

    target: str


async def connect_for_publishing(
    repo: Repo,
    config: Config,
    base: str,
    target: str | None = None,
    *,
    writes: bool = True,
    access: Access | None = None,
    pace: WriteLimiter | None = None,
) -> Destination:
    """Connect to GitHub, and refuse unless work on `base` can be published against `target`.

    `target` defaults to the default branch. With `writes=False` the token need not be able to push, which
    suits a shard, since another job publishes its work.
    """
    connection = await connect(repo, config, access=access, pace=pace)
    destination = Destination(**vars(connection), target=target or connection.default_branch)
    with ExitStack() as on_failure:
        on_failure.callback(connection.close)
        try:
            await _require_publishable(destination, base, writes)
        except AccessDenied:
            raise Refused(
                f"The token cannot push to {connection.github.repository}. {PERMISSIONS}."
            ) from None
        on_failure.pop_all()
    return destination


def find_advice(refusal: str) -> list[str]:
    """Return the sentences that say what to do about a refusal in GitHub's words."""
    return [f"{remedy}." for words, remedy in ADVICE.items() if words in refusal]


async def require_usable_remote_prefix(destination: Destination, name: str) -> None:
    """Refuse if a branch on the remote keeps git from creating any under wf-bot/NAME/."""
    present = await destination.remote.refs(*(HEADS + branch for branch in blocking_names(name)))
    for branch in blocking_names(name):
        if HEADS + branch in present:
            raise Refused(
                f"The branch {branch} on {destination.github.repository} keeps git from creating "
                f"wf-bot's branches under {branch}/. Rename or delete it there."
            )


async def _require_publishable(destination: Destination, base: str, writes: bool) -> None:
    remote, target, name = destination.remote, destination.target, destination.github.repository
    if destination.repository.archived:
        raise Refused(f"{name} is archived, so it takes no pull requests.")
    if writes:  # The API's `permissions` are the user's and not the token's, so ask git itself.
        await remote.try_push(base, "refs/heads/wf-bot/preflight")
    if writes and destination.login is None and os.environ.get("GITHUB_ACTIONS"):
        # By default a job may not open pull requests, and its token cannot read that setting.
        refusal = await probe_permission(destination.github, "pulls", title="x", head=target, base=target)
        if advice := find_advice(refusal or ""):
            raise Refused(" ".join([f"The token cannot open pull requests in {name}: {refusal}.", *advice]))
    ref = f"refs/heads/{target}"
    if not (tip := (await remote.refs(ref)).get(ref)):
        raise Refused(f"{name} has no branch {target!r}. Push it, or name another with --target.")
    if await remote.merge_base(base, tip) != base:
        raise Refused(
            f"{target} on {name} does not contain the base {base[:12]}, so a pull request would publish "
            f"other commits too. Push them first, or start from --base {tip[:12]}."
        )
