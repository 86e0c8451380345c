"""Pull requests."""

from collections.abc import Sequence

from msgspec import Struct

from bot.core.errors import Refused
from bot.github.client import GitHub, RequestRejected
from bot.github.issues import Post, fetch_recent_and_matching


class Repository(Struct, frozen=True):
    full_name: str
    clone_url: str
    default_branch: str
    private: bool = False
    archived: bool = False


class PullBranch(Struct, frozen=True):
    """The head or the base of a pull request."""

    ref: str
    sha: str
    label: str = ""
    repo: Repository | None = None

    @property
    def branch(self) -> str:
        # Once a branch is deleted, Gitea keeps its name in the label alone.
        return self.label if self.ref.startswith("refs/pull/") else self.ref


class Pull(Post, frozen=True, kw_only=True):
    head: PullBranch
    base: PullBranch
    merged_at: str | None = None
    draft: bool = False
    node_id: str = ""

    @property
    def from_fork(self) -> bool:
        return self.head.repo is None or self.head.repo != self.base.repo


async def get_pull(github: GitHub, number: int) -> Pull:
    try:
        return await github.get(f"pulls/{number}", Pull)
    except RequestRejected as error:
        raise Refused(
            f"{github.repository} has no pull request {number} for this token: {error.reason}."
        ) from None


async def fetch_pulls_by_prefix(github: GitHub, prefix: str) -> list[Pull]:
    """Fetch pull requests in any state from this repository's branches at or under `prefix`, newest first."""
    found = await fetch_recent_and_matching(github, "pulls", Pull, f"is:pr head:{prefix}")
    return [pull for pull in found if not pull.from_fork and f"{pull.head.branch}/".startswith(f"{prefix}/")]


async def fetch_open_pulls(github: GitHub, branch: str, **filters: str) -> list[Pull]:
    """Fetch the open pull requests from one of this repository's branches."""
    owner = github.repository.partition("/")[0]
    found = await github.all("pulls", list[Pull], state="open", head=f"{owner}:{branch}", **filters)
    return [pull for pull in found if pull.head.branch == branch and not pull.from_fork]


async def open_pull(github: GitHub, branch: str, target: str, title: str, body: str, *, draft: bool) -> Pull:
    """Open a pull request, or return the one that an earlier try or another run has opened."""

    async def find_existing() -> Pull | None:
        return next(iter(await fetch_open_pulls(github, branch, base=target)), None)

    fields = {"head": branch, "base": target, "title": title, "body": body, "draft": draft}
    try:
        return await github.write("POST", "pulls", fields, Pull, find_existing)
    except RequestRejected as error:
        if "already exists" in error.reason and (pull := await find_existing()):
            return pull
        raise


async def edit_pull(github: GitHub, number: int, **fields: str) -> Pull:
    return await github.write("PATCH", f"pulls/{number}", fields, Pull)


async def convert_to_draft(github: GitHub, pull: Pull) -> list[str]:
    """Make a pull request a draft, which only GraphQL can do. Return a warning if that is refused."""
    mutation = (
        "mutation($id: ID!) { convertPullRequestToDraft(input: {pullRequestId: $id}) { clientMutationId } }"
    )
    try:
        answer = await github.query(mutation, dict[str, object], id=pull.node_id)
    except RequestRejected:
        answer = {}
    if answer.get("data") and not answer.get("errors"):
        return []
    return [f"#{pull.number} now has exceptions, and could not be made a draft."]


async def request_reviews(github: GitHub, pull: Pull, owners: Sequence[str]) -> list[str]:
    """Request reviews from owners named as in CODEOWNERS. Return a warning for each that is refused."""
    author = f"@{pull.user.login}".lower() if pull.user else ""
    names = [owner[1:] for owner in owners if owner.startswith("@") and owner.lower() != author]
    if not names:
        return []
    fields = {
        "reviewers": [name for name in names if "/" not in name],
        "team_reviewers": [name.partition("/")[2] for name in names if "/" in name],
    }
    try:
        await github.write("POST", f"pulls/{pull.number}/requested_reviewers", fields, object)
    except RequestRejected as error:
        if len(names) == 1:
            return [f"{names[0]} was not asked to review #{pull.number}: {error.reason}."]
        # One bad name fails the request for all of them.
        return [warning for name in names for warning in await request_reviews(github, pull, [f"@{name}"])]
    return []
