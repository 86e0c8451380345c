"""Opens a pull request. One that the token may not open is saved on GitHub for the next run to open.

The next run may be on another machine, or in a job that could keep no state.
"""

import logging
from contextlib import suppress

import msgspec
from msgspec import Struct

from bot.core.errors import Refused
from bot.git.content.commits import commit, read_commit
from bot.git.refs import HEADS, PREFIX
from bot.github.client import RequestRejected
from bot.github.issues import add_labels
from bot.github.pulls import Pull, fetch_pulls_by_prefix, open_pull, request_reviews
from bot.publish.destination import Destination, find_advice
from bot.publish.pulls.survey import RECEIPTS

SAVED = "refs/wf-bot-unopened/"
"""For each branch, a commit on top of it whose message is the pull request to open."""

log = logging.getLogger(__name__)


class NewPull(Struct, frozen=True):
    """A pull request that is still to be opened."""

    target: str
    title: str
    body: str
    draft: bool
    owners: tuple[str, ...]


class PullSaved(RequestRejected):
    """The token may not open the pull request, which is saved for the next run."""


async def open_or_save_pull(destination: Destination, branch: str, head: str, new: NewPull) -> Pull:
    """Open the pull request of a branch that was pushed at `head`, or save it and raise PullSaved."""
    try:
        return await _open(destination, branch, new)
    except RequestRejected as error:
        if error.code != 403:
            raise
        record = await commit(destination.repo, head, (), msgspec.json.encode(new).decode())
        remote, ref = destination.remote, SAVED + branch
        await remote.push(record, {ref: (await remote.refs(ref)).get(ref)})
        raise PullSaved(error.code, error.reason, "a new pull request") from None


async def label_and_request_reviews(
    destination: Destination, pull: Pull, owners: tuple[str, ...]
) -> list[str]:
    """Give a new pull request its labels and reviewers, and return any warnings."""
    warnings = await add_labels(destination.github, pull.number, destination.config.labels)
    # GitHub does not ask a draft's owners either, until it is marked ready.
    return warnings + await request_reviews(destination.github, pull, () if pull.draft else owners)


async def open_saved_pulls(destination: Destination, name: str) -> None:
    """Open the pull requests that earlier runs of a migration saved. Refuse if that is still forbidden."""
    remote, prefix = destination.remote, f"{PREFIX}{name}"
    if not (saved := await remote.refs(f"{SAVED}{prefix}/*")):
        return
    await remote.fetch(*saved.values())
    refs = await remote.refs(f"{HEADS}{prefix}/*", f"{RECEIPTS}{prefix}/*")
    pulls = await fetch_pulls_by_prefix(destination.github, prefix)
    used, room = {pull.head.branch for pull in pulls}, destination.config.max_prs
    room -= sum(pull.open and pull.base.ref == destination.target for pull in pulls)
    for ref, record in saved.items():
        branch, stored = ref.removeprefix(SAVED), await read_commit(destination.repo, record)
        head, new = refs.get(HEADS + branch), _decode(stored.message)
        if new and branch not in used and stored.parents == (head,) == (refs.get(RECEIPTS + branch),):
            if new.target != destination.target or room <= 0:
                continue
            await _open_saved(destination, branch, new)
            await remote.push(None, {RECEIPTS + branch: head})
            room -= 1
        await remote.push(None, {ref: record})


def _decode(message: str) -> NewPull | None:
    with suppress(msgspec.DecodeError):
        return msgspec.json.decode(message, type=NewPull)
    return None


async def _open_saved(destination: Destination, branch: str, new: NewPull) -> None:
    try:
        pull = await _open(destination, branch, new)
    except RequestRejected as error:
        problem = (
            f"An earlier run pushed {branch}, and its pull request still cannot be opened: {error.reason}."
        )
        drop = f"To do that work again instead, delete the branch {branch} on GitHub."
        raise Refused(" ".join([problem, *find_advice(error.reason), drop])) from None
    for warning in await label_and_request_reviews(destination, pull, new.owners):
        log.warning("%s", warning)


async def _open(destination: Destination, branch: str, new: NewPull) -> Pull:
    return await open_pull(destination.github, branch, new.target, new.title, new.body, draft=new.draft)
