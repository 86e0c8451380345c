"""Works out which commits a review is about."""

from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

from bot.core.errors import Refused
from bot.core.secrets.redaction import is_safe_for_token
from bot.core.settings.config import Config
from bot.git.content.commits import commit
from bot.git.content.log import read_messages
from bot.git.content.secret_files import find_secret_files
from bot.git.refs.remote import Remote, origin_url
from bot.git.repo import Repo
from bot.github.access import find_access, web_host
from bot.github.connection import GitHubConnection
from bot.github.pulls import get_pull
from bot.journal.checkpoints import Checkpoint
from bot.workspace.folder_tree import FolderTree

USUAL_BASES = ("origin/HEAD", "origin/main", "origin/master", "main", "master")
INTENT_LENGTH = 4000


@dataclass(frozen=True)
class PullFacts:
    """The pull request that a review is about."""

    number: int
    branch: str | None
    """The head branch, if it is in this repository."""


@dataclass(frozen=True)
class ReviewSubject:
    """The commits that a review compares, and what their author says that they are for."""

    name: str
    trusted: str
    """The tip of the base, whose settings apply."""
    base: str
    """The merge base."""
    head: str
    intent: str
    pull: PullFacts | None = None
    uncommitted: bool = False
    """Whether the head is a commit that we made of the checkout."""
    secret_files: tuple[str, ...] = ()
    """The uncommitted files that may hold secrets, which were kept out of that commit."""


REVIEW_SUBJECT = Checkpoint("subject", ReviewSubject)
"""What the run reviews. A resume keeps it, even if the branch has moved."""


async def resolve_local_subject(
    repo: Repo, config: Config, base: str | None, head: str | None
) -> ReviewSubject:
    """Work out the commits for a local review. With no `head`, uncommitted work is included."""
    tip = await repo.resolve(head or "HEAD")
    base = base or await find_default_base(repo)
    trusted = await repo.resolve(base)
    fork = await (await _open_origin(repo, config)).merge_base(tip, trusted)
    intent = (await read_messages(repo, fork, tip))[:INTENT_LENGTH]
    name = head or await repo.branch() or "HEAD"
    changed = await FolderTree(repo, repo.root).entries(tip) if head is None else ()
    secret = await find_secret_files(repo, ((entry.path, entry.new) for entry in changed))
    if entries := [entry for entry in changed if entry.path not in secret]:
        tip, name = await commit(repo, tip, entries, "Not committed yet"), f"{name} with uncommitted work"
    return ReviewSubject(
        f"{name} against {base}",
        trusted,
        fork,
        tip,
        intent,
        uncommitted=bool(entries),
        secret_files=tuple(sorted(secret)),
    )


async def resolve_pull_subject(connection: GitHubConnection, number: int) -> ReviewSubject:
    """Work out the commits for the review of a pull request, and fetch them."""
    pull = await get_pull(connection.github, number)
    # GitHub does not keep `base.sha` current, but once the pull request is merged the branch holds the head.
    ref = f"refs/heads/{pull.base.ref}"
    trusted = (await connection.remote.refs(ref)).get(ref, pull.base.sha) if pull.open else pull.base.sha
    # The base repository serves a fork's commits too, under refs/pull/N/head.
    fork = await connection.remote.merge_base(pull.head.sha, trusted)
    intent = f"{pull.title}\n\n{pull.body or ''}".strip()[:INTENT_LENGTH]
    facts = PullFacts(number, None if pull.from_fork else pull.head.branch)
    return ReviewSubject(f"pull request {number}", trusted, fork, pull.head.sha, intent, facts)


async def find_default_base(repo: Repo) -> str:
    """Return the name of the default branch, or of the usual one that exists."""
    for name in USUAL_BASES:
        with suppress(Refused):
            await repo.resolve(name)
            return name
    raise Refused("There is no main or master branch to compare with. Name one with --base.")


async def _open_origin(repo: Repo, config: Config) -> Remote:
    """Return the origin remote, which is contacted only to deepen a shallow clone."""
    url, token = await origin_url(repo) or "origin", ""
    if repo.shallow_file.exists():
        with suppress(Refused):
            access = await find_access(url)
            if web_host(access.api_url) == urlsplit(url).netloc.lower() and is_safe_for_token(url):
                token = access.token
    return Remote(repo, url, token, config.retry_seconds)
