"""Chooses where a call works, from its `isolation`, `workingDir`, `verify` and `reviews` options."""

from dataclasses import dataclass
from pathlib import Path

from bot.core.data.changes import Change
from bot.core.errors import AgentFailed, Refused
from bot.core.library import REPOSITORY_FOLDERS
from bot.git.errors import GitError, TreeError
from bot.git.refs.branches import require_usable_prefix
from bot.workflow.js.options import AgentCall
from bot.workflow.run import Run
from bot.workspace.folder_tree import FolderTree
from bot.workspace.lazy_tree import FindInstallation, LazyTree
from bot.workspace.worktrees import open_linked_worktree, prepare_index


@dataclass(frozen=True)
class CallWorkspace:
    """The folder that a call works in, and its content at the start."""

    place: str
    start: Change | None = None
    """The change that a virtual folder holds. None for a folder on disk."""

    def open_tree(self, run: Run, find_installation: FindInstallation | None = None) -> LazyTree | FolderTree:
        """Return the files that the call's agent reads and edits."""
        if self.start is None:
            return FolderTree(run.repo, Path(self.place))
        return LazyTree(
            run.repo, run.checkouts, self.start.base, self.start.entries, Path(self.place), find_installation
        )


async def find_workspace(
    run: Run, call: AgentCall, key: str, migration: str, *, begun: bool
) -> CallWorkspace:
    """Return where a call works. A call that has `begun` goes on even if the checkout is now dirty."""
    own = run.scheduler.folders.make_path(key)
    if call.isolation == "remote":
        raise AgentFailed("agent({isolation:'remote'}) is not available in this build")
    try:
        if call.reviews:
            changes = load_reviewed_changes(run, (*call.alongside, *call.reviews))
            entries = {entry.path: entry for change in changes for entry in change.entries}
            return CallWorkspace(own, Change(changes[len(call.alongside)].base, tuple(entries.values())))
        if call.working_dir:
            return await _find_existing_workspace(run, run.scheduler.folders.resolve(call.working_dir))
        if call.isolation:
            name = migration if call.verify else ""
            await run.once(f"branch prefix {name}", lambda: require_usable_prefix(run.repo, name))
            base = (
                run.base() if call.verify else run.repo.resolve("HEAD") if begun else require_clean_head(run)
            )
            return CallWorkspace(own, Change(await base, ()))
    except (Refused, GitError, TreeError) as error:
        raise AgentFailed(f"agent({{{'isolation' if call.isolation else 'workingDir'}}}): {error}") from error
    return CallWorkspace(run.scheduler.folders.checkout)


def load_reviewed_changes(run: Run, ids: tuple[str, ...]) -> list[Change]:
    """Return the verified changes with these ids. Raise AgentFailed if one is unknown."""
    changes = [run.journal.change(change_id) for change_id in ids]
    if unknown := [change_id for change_id, change in zip(ids, changes, strict=True) if change is None]:
        raise AgentFailed(f"agent({{reviews}}): this run has verified no change with the id '{unknown[0]}'")
    return [change for change in changes if change]


async def _find_existing_workspace(run: Run, place: str) -> CallWorkspace:
    if place not in run.scheduler.folders.changes:
        await run.once(f"worktree {place}", lambda: open_linked_worktree(run.repo, Path(place)))
    return CallWorkspace(place, run.scheduler.folders.changes.get(place))


async def require_clean_head(run: Run) -> str:
    """Return the commit at HEAD. Refuse if the checkout has uncommitted changes or is a linked worktree."""

    async def look() -> str:
        head = await run.repo.resolve("HEAD")
        if run.repo.location.linked:
            raise Refused("this checkout is itself a worktree. To run agents in it, pass it as workingDir.")
        if await run.repo.is_dirty(apart_from=REPOSITORY_FOLDERS):
            raise Refused("the checkout has uncommitted changes, which the agent would not see. Commit them.")
        await prepare_index(run.repo, head)
        return head

    return await run.once(
        f"clean head {run.scheduler.folders.versions[run.scheduler.folders.checkout]}", look
    )
