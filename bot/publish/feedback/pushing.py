"""Adds a fix's commits to a pull request's branch, where that is allowed."""

from collections.abc import Sequence

from msgspec.structs import replace

from bot.core.data.changes import By, Entry
from bot.core.data.sweeps import Batch
from bot.core.errors import Refused
from bot.git.content.diffs import entries_between
from bot.git.refs import HEADS, PREFIX
from bot.git.refs.remote import AccessDenied
from bot.github.commits import is_protected
from bot.github.issues import is_by_trusted_author
from bot.github.pulls import Pull, edit_pull, get_pull
from bot.publish.destination import PERMISSIONS, Destination
from bot.publish.pulls.marker import Marker, RecordedChange, read_marker, replace_marker
from bot.publish.pulls.signing import Signer


def read_own_marker(pull: Pull, login: str | None) -> Marker | None:
    """Return the marker of a pull request that wf-bot opened, or None for anyone else's."""
    is_own = pull.head.branch.startswith(PREFIX) and not pull.from_fork and is_by_trusted_author(pull, login)
    return read_marker(pull.body or "") if is_own else None


async def require_pushable(destination: Destination, pull: Pull) -> None:
    """Refuse a branch that wf-bot must not, or cannot, push to."""
    branch = pull.head.branch
    if branch == destination.default_branch or await is_protected(destination.github, branch):
        raise Refused(
            f"{branch} is a default or protected branch, which wf-bot never pushes to. "
            f"`wf-bot fix --pr {pull.number}` leaves the fix on a local branch."
        )
    try:
        await destination.remote.try_push(pull.head.sha, HEADS + branch)
    except AccessDenied:
        raise Refused(f"The token cannot push to {destination.github.repository}. {PERMISSIONS}.") from None


async def push_fix(destination: Destination, pull: Pull, batch: Batch) -> str:
    """Push a batch that builds on the pull request's head, and return the new head.

    Raises RefMoved if the branch is no longer at that head, so nobody's commit is ever replaced.
    """
    commit = await Signer(destination).sign_if_required(batch)
    await destination.remote.push(commit, {HEADS + pull.head.branch: pull.head.sha})
    return commit


async def update_marker(destination: Destination, pull: Pull, head: str, goal: str | None) -> None:
    """Record our new commit, so that no later run takes it for a person's, and any new digest of the goal."""
    now = await get_pull(destination.github, pull.number)  # People may have edited the body meanwhile.
    old = read_own_marker(now, destination.login)
    if old is None or old.pushed != pull.head.sha:
        return
    before = await entries_between(destination.repo, old.base, old.pushed)
    after = await entries_between(destination.repo, old.base, head)
    new = replace(_renumber(old, before, after), pushed=head, goal=goal or old.goal)
    if new != old:
        await edit_pull(destination.github, pull.number, body=replace_marker(now.body or "", new))


def _renumber(marker: Marker, before: Sequence[Entry], after: Sequence[Entry]) -> Marker:
    """Make a marker's indexes refer to the new diff. The changes that the fix touched become one."""
    index = {entry.path: number for number, entry in enumerate(after)}
    touched = {entry.path for entry in set(before) ^ set(after)}
    kept, joined = [], []
    for change in marker.changes:
        paths = [before[number].path for number in change.files if 0 <= number < len(before)]
        moved = replace(change, files=tuple(index[path] for path in paths if path in index))
        if touched.isdisjoint(paths):
            kept.append(moved)
        else:
            joined.append(moved)
    if joined:
        files = {index[path] for path in touched if path in index}.union(*(each.files for each in joined))
        exceptions = tuple(each for change in joined for each in change.exceptions)
        kept.append(RecordedChange(tuple(sorted(files)), By.AGENT, joined[0].reviewer, exceptions))
    sites = dict(zip((entry.path for entry in before), marker.migrated, strict=False))
    return replace(marker, migrated=tuple(sites.get(path, 0) for path in index), changes=tuple(kept))
