"""The rules on branches, and commits that GitHub signs."""

from urllib.parse import quote

from msgspec import Struct

from bot.github.client import GitHub, RequestRejected


class _BranchRule(Struct):
    type: str


class _CreatedCommit(Struct):
    sha: str


class _Branch(Struct):
    protected: bool


async def is_protected(github: GitHub, branch: str) -> bool:
    return (await github.get(f"branches/{quote(branch, safe='')}", _Branch)).protected


async def requires_signatures(github: GitHub, branch: str) -> bool:
    """Tell whether a ruleset requires signed commits on a branch, which need not exist yet."""
    try:
        rules = await github.all(f"rules/branches/{quote(branch, safe='')}", list[_BranchRule])
    except RequestRejected:  # Gitea has no rulesets, nor has a private repository on the free plan.
        return False
    return any(rule.type == "required_signatures" for rule in rules)


async def create_commit(github: GitHub, tree: str, parent: str, message: str) -> str:
    """Commit a tree that GitHub already has, and return the commit's id. No branch moves.

    GitHub signs it for an App or a job, provided that the request names no author or committer.
    """
    fields = {"tree": tree, "parents": [parent], "message": message}
    return (await github.write("POST", "git/commits", fields, _CreatedCommit)).sha
