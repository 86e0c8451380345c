"""A local repository together with its repository on GitHub."""

from contextlib import ExitStack
from dataclasses import dataclass

from bot.core.errors import Refused
from bot.core.settings.config import Config
from bot.git.clones import is_cached_clone
from bot.git.refs.remote import Remote, origin_url
from bot.git.repo import Repo
from bot.github.access import Access, find_access, find_own_access
from bot.github.client import GitHub, RequestRejected, TokenRejected
from bot.github.issues import fetch_own_login
from bot.github.pacing import WriteLimiter
from bot.github.pulls import Repository


@dataclass(frozen=True)
class GitHubConnection:
    """A local repository with the API client and the git remote for its repository on GitHub."""

    repo: Repo
    config: Config
    github: GitHub
    remote: Remote
    repository: Repository
    login: str | None

    @property
    def default_branch(self) -> str:
        return self.repository.default_branch

    def close(self) -> None:
        self.github.close()


async def connect(
    repo: Repo, config: Config, *, access: Access | None = None, pace: WriteLimiter | None = None
) -> GitHubConnection:
    """Find the repository on GitHub, unless `access` names it. A token that can only read is enough.

    Connections with the same `pace` keep GitHub's limits on writes together.
    """
    find = find_own_access if is_cached_clone(repo.root) else find_access
    access = access or await find(await origin_url(repo))
    github = GitHub(access, config, pace)
    with ExitStack() as on_failure:
        on_failure.callback(github.close)
        try:
            repository = await github.get("", Repository)
            login = await fetch_own_login(github)
        except TokenRejected as error:
            raise Refused(str(error)) from None
        except RequestRejected as error:
            raise Refused(
                f"The token cannot see {access.repository} at {access.api_url} ({error.reason}). "
                "Check GITHUB_REPOSITORY, and which repositories the token is for."
            ) from None
        on_failure.pop_all()
    # After a rename GitHub redirects the old name, but search and the head filter know only the new one.
    github.repository = repository.full_name
    remote = Remote(repo, repository.clone_url, access.token, config.retry_seconds)
    return GitHubConnection(repo, config, github, remote, repository, login)
