"""Has GitHub sign a branch's commits where a ruleset requires it, since an App or a job has no key."""

from bot.core.data.sweeps import Batch
from bot.core.errors import RunError
from bot.git.content.commits import read_commit
from bot.github.commits import create_commit, requires_signatures
from bot.publish.destination import Destination

UPLOADS = "refs/wf-bot-unsigned/"
"""Rules for branches do not apply here, so the trees can be pushed before their commits are signed."""


class Signer:
    """Makes signed copies of commits. Branches that share a commit share its copy."""

    def __init__(self, destination: Destination) -> None:
        self._destination = destination
        self._copies: dict[str, str] = {}

    async def sign_if_required(self, batch: Batch) -> str:
        """Return the commit to push for a batch: its own, or a signed one with the same files."""
        if not await self._must_sign(batch):
            return batch.commit
        remote, upload = self._destination.remote, UPLOADS + batch.branch
        await remote.push(batch.commit, {upload: (await remote.refs(upload)).get(upload)})
        signed = await self._copy(batch.commit, batch.base)
        await remote.fetch_descendant(signed)
        await remote.push(None, {upload: batch.commit})
        repo = self._destination.repo
        if await repo.tree_of(signed) != await repo.tree_of(batch.commit):
            raise RunError(f"The commit that GitHub signed for {batch.branch} has other files than ours.")
        return signed

    async def _must_sign(self, batch: Batch) -> bool:
        destination = self._destination
        # GitHub signs nothing for a person's token.
        if destination.login or (await read_commit(destination.repo, batch.commit)).signed:
            return False
        # A rule on the target alone lets the push through, and then blocks the merge.
        return await requires_signatures(destination.github, destination.target) or await requires_signatures(
            destination.github, batch.branch
        )

    async def _copy(self, commit: str, base: str) -> str:
        if commit == base:
            return base
        if commit not in self._copies:
            original = await read_commit(self._destination.repo, commit)
            parent = await self._copy(original.parents[0], base)
            self._copies[commit] = await create_commit(
                self._destination.github, original.tree, parent, original.message
            )
        return self._copies[commit]
