"""Finds a listed repository on GitHub, by its own name or `origin` and never by GITHUB_REPOSITORY."""

import asyncio
import os
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from bot.core.data.repos import ListedRepo, SourceKind
from bot.core.errors import Refused
from bot.core.settings.config import Config
from bot.git.locate import Location, locate
from bot.git.refs import PREFIX
from bot.git.refs.remote import origin_url
from bot.git.repo import Repo
from bot.github.access import REMOTE, Access, find_default_access, find_own_access, is_on_default_host
from bot.github.client import GitHub, RequestRejected
from bot.github.issues import fetch_own_login, is_by_trusted_author
from bot.github.pacing import WriteLimiter
from bot.github.pulls import Pull, Repository, fetch_pulls_by_prefix
from bot.publish.pulls.marker import Marker, read_marker


@dataclass(frozen=True)
class HostedRepo:
    access: Access
    repository: Repository


class Hosts:
    """Looks repositories up on GitHub, each once."""

    def __init__(self, config: Config, limiter: WriteLimiter | None = None) -> None:
        self._config, self._limiter = config, limiter
        self._default: Access | None = None
        self._found: dict[ListedRepo, HostedRepo] = {}
        self._assigned: dict[ListedRepo, Access] = {}
        self._logins: dict[str, str | None] = {}

    def connect(self, access: Access) -> GitHub:
        return GitHub(access, self._config, self._limiter)

    async def find_default_access(self) -> Access:
        self._default = self._default or await find_default_access()
        return self._default

    def assign(self, listed: ListedRepo, access: Access) -> None:
        """Say where a repository is, in place of its name or `origin`."""
        self._assigned[listed] = access

    def identify(self, listed: ListedRepo) -> str:
        """Return a key that is the same however a repository is spelled."""
        if listed.kind is SourceKind.FOLDER:
            return listed.location
        if listed.kind is SourceKind.NAME:
            return listed.location.lower()
        if (remote := REMOTE.fullmatch(listed.location)) and is_on_default_host(listed.location):
            return remote["repository"].lower()
        return listed.location.rstrip("/").removesuffix(".git")

    async def find(self, listed: ListedRepo) -> HostedRepo:
        """Return the repository on GitHub. Raise Refused if it is not there, or the token cannot see it."""
        if listed not in self._found:
            access = self._assigned.get(listed) or await self._find_access(listed)
            with closing(self.connect(access)) as github:
                try:
                    repository = await github.get("", Repository)
                except RequestRejected as error:
                    raise Refused(
                        f"{access.repository} does not exist at {access.api_url}, or the token cannot see it "
                        f"({error.reason})."
                    ) from None
            self._found[listed] = HostedRepo(replace(access, repository=repository.full_name), repository)
        return self._found[listed]

    def is_known_public(self, listed: ListedRepo) -> bool:
        """Say whether GitHub was asked about the repository, and said that it is public."""
        return listed in self._found and not self._found[listed].repository.private

    async def fetch_pulls(self, listed: ListedRepo, name: str) -> list[tuple[Pull, Marker | None]]:
        """Return the migration's pull requests, newest first, each with its marker if that can be trusted."""
        access = (await self.find(listed)).access
        with closing(self.connect(access)) as github:
            try:
                pulls = await fetch_pulls_by_prefix(github, f"{PREFIX}{name}")
            except RequestRejected as error:
                if error.code != 404:
                    raise
                pulls = []  # Gitea answers so for an empty repository.
            if pulls and access.api_url not in self._logins:
                self._logins[access.api_url] = await fetch_own_login(github)
        login = self._logins.get(access.api_url)
        return [
            (pull, read_marker(pull.body or "") if is_by_trusted_author(pull, login) else None)
            for pull in pulls
        ]

    async def _find_access(self, listed: ListedRepo) -> Access:
        if listed.kind is SourceKind.NAME:
            return replace(await self.find_default_access(), repository=listed.location)
        if listed.kind is SourceKind.URL:
            return await find_own_access(listed.location)
        with closing(Repo(await locate_folder(listed))) as repo:
            return await find_own_access(await origin_url(repo))


async def locate_folder(listed: ListedRepo) -> Location:
    """Find a listed folder's repository. Refuse a folder inside one, whose parent nobody listed."""
    if not os.path.isdir(listed.location):  # noqa: PTH112  Path.is_dir raises on a long line.
        raise Refused(f"It is not OWNER/NAME or a git URL, and there is no folder {listed.location}.")
    location = await asyncio.to_thread(locate, listed.location)
    if location.common_dir is None or location.root != Path(listed.location).resolve():
        raise Refused(f"{listed.location} is not the root of a git repository.")
    return location
