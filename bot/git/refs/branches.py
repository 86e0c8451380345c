"""Creates and moves the branches under wf-bot/, and remembers which commits on them are wf-bot's."""

from bot.core.errors import Refused
from bot.core.ids import digest
from bot.git import refs
from bot.git.errors import GitError
from bot.git.refs import HEADS, PREFIX
from bot.git.repo import Repo

WRITTEN = "refs/wf-bot/written"
"""Has a ref for each commit that wf-bot put on a branch, and one for each branch's request."""


class BranchTaken(GitError):
    """The branch is checked out, or holds somebody else's commits."""


def blocking_names(name: str = "") -> list[str]:
    """List the branches that would keep git from creating any under wf-bot/NAME/."""
    return [PREFIX.removesuffix("/"), *([PREFIX + name] if name else [])]


async def require_usable_prefix(repo: Repo, name: str = "") -> None:
    """Refuse if a local branch keeps git from creating any under wf-bot/NAME/."""
    for branch in blocking_names(name):
        if await refs.read_ref(repo, HEADS + branch):
            raise Refused(
                f"The branch {branch} keeps git from creating wf-bot's branches under {branch}/. "
                f"Rename it: git branch -m {branch} {branch}-old"
            )


async def set_branch(repo: Repo, branch: str, commit: str, request: str = "") -> None:
    """Create or move a branch, and record the id of the request that it is for. Needs `repo.lock`.

    Raises BranchTaken if the branch is checked out or would lose a commit that wf-bot did not write.
    """
    if not branch.startswith(PREFIX):
        raise GitError(f"{branch!r} is not under {PREFIX}, so it is not ours to move")
    ref = HEADS + branch
    tip = await refs.read_ref(repo, ref)
    if tip == commit:
        return
    if tip:
        if await repo.line("for-each-ref", "--format=%(worktreepath)", ref):
            raise BranchTaken(f"{branch} is checked out, so it was not moved. Switch to another branch.")
        if not await is_own_commit(repo, branch, tip) and not await repo.is_ancestor(tip, commit):
            raise BranchTaken(f"{branch} holds commits that wf-bot did not write. Rename or delete it.")
    blob = await repo.write(request.encode())
    # The records come first, so that a kill never leaves a commit of ours that looks like somebody else's.
    await refs.update(
        repo, f"update {_record_ref(branch, commit)} {blob}", f"update {_record_ref(branch)} {blob}"
    )
    await refs.update(
        repo, "option no-deref", f"update {ref} {commit} {tip}" if tip else f"create {ref} {commit}"
    )


async def is_own_commit(repo: Repo, branch: str, commit: str) -> bool:
    """Tell whether it was wf-bot that put this commit on the branch."""
    return await refs.read_ref(repo, _record_ref(branch, commit)) is not None


async def read_request(repo: Repo, branch: str) -> str:
    """Return the id of the request that the branch was last written for, or "" if it is not known."""
    blob = await refs.read_ref(repo, _record_ref(branch))
    return (await repo.read(blob)).decode() if blob else ""


def _record_ref(*key: str) -> str:
    return f"{WRITTEN}/{digest(*key, length=24)}"
