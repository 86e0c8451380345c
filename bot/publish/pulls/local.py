"""Puts a sweep's batches on local branches, without overwriting the work of an earlier run.

A repeated request moves its own branches. Other work that wants the same name gets NAME-2, NAME-3 and so on.
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from itertools import chain, count

from bot.core.data.changes import entries_apply_to
from bot.core.data.sweeps import Batch, SiteStatus, Sweep
from bot.git.content.diffs import entries_between
from bot.git.refs import PREFIX, list_branches
from bot.git.refs.branches import BranchTaken, read_request, set_branch
from bot.git.repo import Repo
from bot.publish.pulls.survey import Survey


async def save_branches(
    repo: Repo, sweep: Sweep, request: str, survey: Survey | None
) -> tuple[Sweep, list[str]]:
    """Write each batch's branch. Return the sweep with the final names, and a note for each one not written.

    `request` is an id that stays the same when a command is repeated. It is empty if that is not known.
    """
    batches, notes = list(survey.assign_branches(sweep) if survey else sweep.batches), []
    async with repo.lock:
        existing = _ExistingBranches(
            repo, sweep, request, await list_branches(repo, f"{PREFIX}{sweep.name}/")
        )
        published = {each.branch: each.marker for each in survey.earlier} if survey else {}
        reserved = {batch.branch for batch in batches} | (
            survey.list_reserved_names(sweep) if survey else set()
        )
        for index, batch in enumerate(batches):
            if batch.branch not in published:
                batch = batches[index] = replace(batch, branch=await existing.choose_name(batch, reserved))
                reserved.add(batch.branch)
            try:
                if batch.branch in published:  # It must keep its pull request's name.
                    marker = published[batch.branch]
                    await existing.require_replaceable(batch, marker.pushed if marker else None)
                await set_branch(repo, batch.branch, batch.commit, request)
            except BranchTaken as taken:
                notes.append(f"{taken} This run's work is commit {batch.commit}.")
    return replace(sweep, batches=tuple(batches)), notes


class _ExistingBranches:
    """The migration's local branches, and which of them this sweep may replace."""

    def __init__(self, repo: Repo, sweep: Sweep, request: str, tips: Mapping[str, str]) -> None:
        self._repo = repo
        self._request = request
        self._tips = tips
        unfinished = (SiteStatus.FAILED, SiteStatus.PENDING)
        self._finished_paths = {row.site.path for row in sweep.ledger}
        self._finished_paths -= {row.site.path for row in sweep.ledger if row.status in unfinished}
        self._finished_paths |= {path for batch in sweep.batches for path in batch.files}

    async def choose_name(self, batch: Batch, reserved: Collection[str]) -> str:
        """Return the branch that this batch replaces, or else the first free name."""
        numbered = re.compile(rf"{re.escape(batch.branch)}-\d+")
        others = [name for name in self._tips if numbered.fullmatch(name) and name not in reserved]
        for name in [batch.branch, *others]:
            if name in self._tips and await self._is_replaceable(name, batch):
                return name
        unreserved = (name for number in count(2) if (name := f"{batch.branch}-{number}") not in reserved)
        return next(name for name in chain([batch.branch], unreserved) if self._is_free(name))

    async def require_replaceable(self, batch: Batch, pushed: str | None) -> None:
        """Raise BranchTaken if the batch's branch has other work than the commit that was `pushed`."""
        tip = self._tips.get(batch.branch)
        if tip not in (None, pushed) and not await self._is_replaceable(batch.branch, batch):
            raise BranchTaken(f"The local branch {batch.branch} holds other work, so it was not moved.")

    def _is_free(self, name: str) -> bool:
        return not any(f"{other}/".startswith(f"{name}/") for other in self._tips)

    async def _is_replaceable(self, name: str, batch: Batch) -> bool:
        """Tell whether the batch has all of the branch's edits, or redoes them for the same request."""
        repo, tip = self._repo, self._tips[name]
        if tip == batch.commit:
            return True
        if not (fork := await repo.merge_base(tip, batch.base)):
            return False
        edits = await entries_between(repo, fork, tip)
        if self._request and self._request == await read_request(repo, name):
            # An edit to a file that the base has changed since is merged or out of date.
            files = await repo.files(batch.base)
            return all(
                edit.path in self._finished_paths or not entries_apply_to([edit], files) for edit in edits
            )
        if not edits:
            return True
        return fork == batch.base and set(edits) <= set(await entries_between(repo, fork, batch.commit))
