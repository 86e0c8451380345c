"""The repositories of an organization or a user."""

from collections.abc import Sequence

from bot.core.errors import Refused
from bot.github.client import GitHub, RequestRejected
from bot.github.issues import fetch_own_login
from bot.github.pulls import Repository


class _ListedRepository(Repository, frozen=True):
    fork: bool = False
    topics: tuple[str, ...] | None = None


async def list_repositories(github: GitHub, owner: str, topics: Sequence[str]) -> list[str]:
    """Name the owner's repositories that have all the topics, apart from archived ones and forks."""
    wanted = {topic.strip().lower() for topic in topics}
    names = {
        each.full_name
        for each in await _fetch_all(github, owner)
        if not (each.archived or each.fork) and wanted <= set(each.topics or ())
    }
    return sorted(names, key=str.lower)


async def _fetch_all(github: GitHub, owner: str) -> list[_ListedRepository]:
    shape = list[_ListedRepository]
    try:
        return await github.all(f"/orgs/{owner}/repos", shape, sort="full_name")
    except RequestRejected as error:
        if error.code != 404:
            raise Refused(f"The token may not list the repositories of {owner}: {error.reason}.") from None
    # Only this listing has a user's private repositories.
    if (await fetch_own_login(github) or "").lower() == owner.lower():
        return await github.all("/user/repos", shape, affiliation="owner")
    try:
        return await github.all(f"/users/{owner}/repos", shape)
    except RequestRejected:
        raise Refused(f"There is no organization or user {owner} at {github.api_url}.") from None
