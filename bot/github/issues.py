"""Issues, and what pull requests share with them: authors, labels and search."""

from collections.abc import Sequence
from typing import TypeVar

from msgspec import Struct

from bot.github.client import GitHub, RequestRejected

MAX_LISTED_PAGES = 3


class User(Struct, frozen=True):
    login: str
    type: str = "User"


class Post(Struct, frozen=True, kw_only=True):
    """The fields that an issue and a pull request have in common."""

    number: int
    html_url: str
    state: str
    title: str
    body: str | None = None
    user: User | None = None
    author_association: str = "NONE"

    @property
    def open(self) -> bool:
        return self.state == "open"


class Issue(Post, frozen=True, kw_only=True):
    labels: tuple[object, ...] = ()
    pull_request: dict[str, object] | None = None


class _SearchResults(Struct):
    items: list[Issue]


P = TypeVar("P", bound=Post)


async def fetch_own_login(github: GitHub) -> str | None:
    """Return the login of the token's user, or None for the token of Actions or an App."""
    try:
        return (await github.get("/user", User)).login
    except RequestRejected:
        return None


async def probe_permission(github: GitHub, path: str, **impossible: str) -> str | None:
    """Return GitHub's reason if the token may not POST to `path`, without creating anything.

    No call lists a token's permissions. But GitHub checks permission before it validates a request, so an
    invalid one gets 422 only if the token may make it.
    """
    try:
        await github.write("POST", path, impossible, object)
    except RequestRejected as error:
        # With issues turned off (410), wf-bot does without them.
        return None if error.code in (410, 422) else error.reason
    return None


def may_be_us(user: User | None, login: str | None) -> bool:
    """Tell whether wf-bot may have posted as this user.

    Any bot counts, because the token of Actions or an App cannot find out its own name.
    """
    return user is not None and (user.type == "Bot" or user.login == login)


def is_by_trusted_author(post: Post, login: str | None) -> bool:
    """Tell whether a post is by an owner, a member, a collaborator or wf-bot itself.

    Anyone can open an issue in a public repository, or a pull request between two of its branches.
    """
    if post.author_association in ("OWNER", "MEMBER", "COLLABORATOR"):
        return True
    return may_be_us(post.user, login)


async def fetch_recent_and_matching(github: GitHub, path: str, shape: type[P], terms: str) -> list[P]:
    """Fetch the newest posts and the older ones that match `terms`, newest first.

    Listing a whole large repository takes hundreds of requests, and search misses recent posts.
    """
    posts: dict[int, P] = {}
    pages = 0
    listing: type[list[P]] = list[shape]  # type: ignore[valid-type]
    async for page, more in github.pages(path, listing, state="all"):
        posts |= {post.number: post for post in page}
        pages += 1
        if more and pages == MAX_LISTED_PAGES and (numbers := await _search(github, terms)) is not None:
            for number in sorted(numbers - posts.keys()):
                posts[number] = await github.get(f"{path}/{number}", shape)
            break
    return sorted(posts.values(), key=lambda post: -post.number)


async def _search(github: GitHub, terms: str) -> set[int] | None:
    """Return the numbers of matching posts, or None if the server has no search, as on Gitea."""
    pages = github.pages("/search/issues", _SearchResults, q=f"repo:{github.repository} {terms}")
    try:
        return {issue.number async for page, _ in pages for issue in page.items}
    except RequestRejected:
        return None


async def open_issue(github: GitHub, title: str, body: str) -> Issue:
    """Create an issue. A retry creates no duplicate."""

    async def find_existing() -> Issue | None:
        newest = await github.get("issues", list[Issue], per_page=100)
        return next((issue for issue in newest if (issue.body or "").strip() == body.strip()), None)

    return await github.write("POST", "issues", {"title": title, "body": body}, Issue, find_existing)


async def edit_issue(github: GitHub, number: int, **fields: str) -> Issue:
    return await github.write("PATCH", f"issues/{number}", fields, Issue)


async def add_labels(github: GitHub, number: int, labels: Sequence[str]) -> list[str]:
    """Add labels. If GitHub refuses them, return a warning, so that a label holds up no work."""
    try:
        if labels:
            await github.write("POST", f"issues/{number}/labels", {"labels": list(labels)}, object)
    except RequestRejected as error:
        return [f"#{number} did not get its labels: {error.reason}."]
    return []
