"""Removes finished runs: their journal rows, their refs and their worktrees, and the checks' logs."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from bot.core.errors import Refused, RunError, Status
from bot.git.errors import GitError
from bot.git.files.disk import erase
from bot.git.refs import release_blobs
from bot.git.repo import Repo
from bot.journal.checkpoints import SWEEP
from bot.journal.journal import Journal
from bot.journal.runs import Runs
from bot.workspace.git_folder import GitFolder
from bot.workspace.worktrees import Worktree, remove, remove_leftovers


@dataclass
class Cleaned:
    """Which runs `clean` removed, and which it kept."""

    removed: list[str] = field(default_factory=list)
    kept: dict[str, str] = field(default_factory=dict)
    """By run, why."""
    branches: list[str] = field(default_factory=list)
    """Where the work of the removed worktrees remains."""


async def clean(repo: Repo, runs: Runs, run_ids: Iterable[str], *, force: bool) -> Cleaned:
    """Delete runs. One with unpublished work is deleted only with `force`, and a running one never."""
    cleaned, published = Cleaned(), _find_published_commits(runs)
    for run_id in run_ids:
        try:
            with runs.hold(run_id):
                journal = runs.find(run_id)
                if not force:
                    await _require_finished(repo, journal, published)
                await _remove_worktrees(repo, journal, cleaned.branches, force)
                if repo.location.common_dir:
                    await release_blobs(repo, run_id)
                runs.delete(run_id)
            cleaned.removed.append(run_id)
        except Refused as refusal:
            cleaned.kept[run_id] = str(refusal)
    erase(repo.location.state_dir / "logs")
    if cleaned.removed:
        await remove_leftovers(repo)
        runs.compact()
    return cleaned


def _find_published_commits(runs: Runs) -> set[str]:
    """Return the commits that any run has put in a pull request."""
    sweeps = (runs.find(record.id).checkpoints.get(SWEEP) for record in runs.all())
    return {batch.commit for sweep in sweeps if sweep for batch in sweep.batches if batch.pr}


async def _require_finished(repo: Repo, journal: Journal, published: set[str]) -> None:
    record = journal.record
    if record.unfinished or (record.status is not Status.DONE and record.spent.requests):
        raise Refused(f"Run {record.id} ({record.status}) can be resumed.")
    if await _has_unpublished_work(repo, journal, published):
        raise Refused(f"Run {record.id} holds changes that are neither in a pull request nor merged.")


async def _has_unpublished_work(repo: Repo, journal: Journal, published: set[str]) -> bool:
    if (sweep := journal.checkpoints.get(SWEEP)) is None:
        return any(change.entries for change in journal.changes())
    local = {batch.commit for batch in sweep.batches} - published
    return any([not await _is_merged(repo, commit) for commit in local])


async def _is_merged(repo: Repo, commit: str) -> bool:
    try:
        return await repo.is_ancestor(commit, await repo.resolve("HEAD"))
    except RunError:  # One of them is gone.
        return False


async def _remove_worktrees(repo: Repo, journal: Journal, branches: list[str], force: bool) -> None:
    recorded = [call.worktree for call in journal.calls_of_every_attempt() if call.worktree]
    for worktree in map(Worktree.parse, recorded):
        # A folder under another user's cache, or an earlier one of ours, is not ours to remove.
        if not (worktree.path.is_dir() and worktree.path.is_relative_to(repo.location.cache_dir)):
            continue
        if not (
            (force or await _is_on_its_branch(repo, worktree))
            and await remove(repo, worktree.path, force=force)
        ):
            raise Refused(f"Run {journal.record.id} has work in {worktree.path} that its branch lacks.")
        branches.append(worktree.branch)


async def _is_on_its_branch(repo: Repo, worktree: Worktree) -> bool:
    """Tell whether a worktree's branch has all its commits, so that removing it loses none."""
    folder = GitFolder.at(repo, worktree.path)
    try:
        return bool(folder and not await folder.git("rev-list", "-1", "HEAD", f"^{worktree.branch}", "--"))
    except GitError:  # The branch is gone.
        return False
