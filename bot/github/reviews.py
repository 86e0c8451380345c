"""Pull request reviews and comments, with people's reactions and resolved threads."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

from msgspec import Struct

from bot.core.errors import Stopped
from bot.github.client import GitHub, RequestRejected
from bot.github.issues import User, may_be_us

THREADS = """query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) {
    reviewThreads(first: 100, after: $after) {
      pageInfo { hasNextPage endCursor }
      nodes { isResolved resolvedBy { login } comments(first: 1) { nodes { id } } }
} } } }"""


class Comment(Struct, frozen=True):
    id: int
    html_url: str
    node_id: str = ""
    body: str = ""
    user: User | None = None
    reactions: dict[str, object] = {}
    path: str = ""
    """This and the fields below belong to inline comments."""
    line: int | None = None
    diff_hunk: str = ""
    in_reply_to_id: int | None = None


class Review(Struct, frozen=True):
    id: int
    body: str | None = None
    state: str = ""
    html_url: str = ""
    user: User | None = None


P = TypeVar("P", Comment, Review)


class _Reaction(Struct):
    user: User | None = None


class _Permission(Struct):
    permission: str


class _Comments(Struct):
    nodes: list[dict[str, str]]


class _Thread(Struct, rename="camel"):
    is_resolved: bool
    resolved_by: User | None
    comments: _Comments


class _PageInfo(Struct, rename="camel"):
    has_next_page: bool
    end_cursor: str | None


class _Threads(Struct, rename="camel"):
    page_info: _PageInfo
    nodes: list[_Thread]


class _GraphQLError(Struct):
    message: str


class _ThreadsResponse(Struct):
    data: dict[str, dict[str, dict[str, _Threads] | None] | None] | None = None
    errors: list[_GraphQLError] = []


async def fetch_comments(github: GitHub, number: int) -> list[Comment]:
    return await github.all(f"issues/{number}/comments", list[Comment])


async def fetch_inline_comments(github: GitHub, number: int) -> list[Comment]:
    return await github.all(f"pulls/{number}/comments", list[Comment])


async def fetch_reviews(github: GitHub, number: int) -> list[Review]:
    return await github.all(f"pulls/{number}/reviews", list[Review])


def select_own_comments(comments: Iterable[Comment], opening: str, login: str | None) -> list[Comment]:
    """Select the comments that wf-bot wrote, by their author and by the marker that they start with.

    Anyone can write a marker. Another bot may quote one, but is unlikely to start with it.
    """
    return [each for each in comments if each.body.startswith(opening) and may_be_us(each.user, login)]


async def add_comment(github: GitHub, number: int, body: str) -> Comment:
    """Post a comment on an issue or a pull request. A retry creates no duplicate."""

    async def find_existing() -> Comment | None:
        return _find_by_body(body, await fetch_comments(github, number))

    return await github.write("POST", f"issues/{number}/comments", {"body": body}, Comment, find_existing)


async def add_reply(github: GitHub, number: int, first: Comment, body: str) -> Comment:
    """Reply in the thread that starts with `first`. `body` must be unique, since a retry looks for it."""

    async def find_existing() -> Comment | None:
        return _find_by_body(body, await fetch_inline_comments(github, number))

    path = f"pulls/{number}/comments/{first.id}/replies"
    return await github.write("POST", path, {"body": body}, Comment, find_existing)


async def edit_comment(github: GitHub, comment: Comment, body: str) -> Comment:
    return await github.write("PATCH", f"issues/comments/{comment.id}", {"body": body}, Comment)


async def add_review(
    github: GitHub, number: int, commit: str, body: str, comments: Sequence[Mapping[str, object]]
) -> Review:
    """Post a review with inline comments. `body` must be unique, since a retry finds the review by it."""

    async def find_existing() -> Review | None:
        return _find_by_body(body, await fetch_reviews(github, number))

    fields = {"commit_id": commit, "event": "COMMENT", "body": body, "comments": list(comments)}
    return await github.write("POST", f"pulls/{number}/reviews", fields, Review, find_existing)


async def fetch_thread_resolvers(github: GitHub, number: int) -> dict[str, str]:
    """Fetch who resolved each thread, by the node id of its first comment. Only GraphQL offers this."""
    owner, _, name = github.repository.partition("/")
    resolved: dict[str, str] = {}
    after = None
    while True:
        answer = await github.query(
            THREADS, _ThreadsResponse, owner=owner, name=name, number=number, after=after
        )
        pull = ((answer.data or {}).get("repository") or {}).get("pullRequest")
        if answer.errors or not pull:  # GraphQL reports failures, rate limits too, with status 200.
            reasons = "; ".join(error.message for error in answer.errors)
            raise Stopped(f"GitHub did not say which review threads are resolved: {reasons}")
        threads = pull["reviewThreads"]
        for thread in threads.nodes:
            if thread.is_resolved:
                login = thread.resolved_by.login if thread.resolved_by else "ghost"  # A deleted account.
                resolved |= {first["id"]: login for first in thread.comments.nodes}
        if not threads.page_info.has_next_page:
            return resolved
        after = threads.page_info.end_cursor


async def fetch_thumbs_down(github: GitHub, comment: Comment) -> list[str]:
    """Fetch the logins of those who gave a comment a thumbs-down."""
    if not comment.reactions.get("-1"):
        return []
    given = await github.all(f"pulls/comments/{comment.id}/reactions", list[_Reaction], content="-1")
    return [reaction.user.login for reaction in given if reaction.user]


async def has_write_access(github: GitHub, login: str) -> bool:
    """Tell whether a user has write access to the repository."""
    try:
        found = await github.get(f"collaborators/{login}/permission", _Permission)
    except RequestRejected:
        return False
    return found.permission in ("admin", "write")


def _find_by_body(body: str, posts: Sequence[P]) -> P | None:
    return next((post for post in posts if (post.body or "").split() == body.split()), None)
