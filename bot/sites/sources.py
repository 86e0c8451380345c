"""Where a migration's sites come from: patterns, a list, or a command.

To add a source, implement `SiteSource` and return it from `bot.migrate.request.choose_source`.
"""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from bot.core.data.recipes import Recipe
from bot.core.data.sites import Site, remove_pairs
from bot.core.documents import read_text
from bot.core.errors import Refused, RunError
from bot.core.process import ProcessResult
from bot.git.repo import Repo
from bot.sites.listed.lists import find_sites_by_command, read_site_list
from bot.sites.matcher import Matcher
from bot.sites.search import (
    FoundSites,
    Scanner,
    filter_sites,
    find_sites,
    include_near_misses,
    select_files_with_words,
)
from bot.syntax.skips import scan_source_files

MAX_LIST_BYTES = 64 << 20


class SiteSource(Protocol):
    """Finds a migration's sites, before the edits and again after them."""

    async def find(self, commit: str) -> FoundSites:
        """Return the sites in a commit. Raises Refused if the search did not work."""

    async def find_again(self, commit: str, changed: Sequence[str]) -> Sequence[Site]:
        """Return the sites in a commit that differs from the searched one in the `changed` files.

        A source may leave out the sites of other files if it knows that they are the same as before.
        """


@dataclass(frozen=True)
class PatternSource:
    """The matches of a recipe's patterns, or the files that its paths select."""

    repo: Repo
    recipe: Recipe
    since: str | None = None
    has_authors: bool = False
    """Whether there are authors to judge near misses."""
    scanner: Scanner | None = None

    async def find(self, commit: str) -> FoundSites:
        found = await find_sites(self.repo, commit, self.recipe, self.since, self.scanner)
        return include_near_misses(found) if self.has_authors else found

    async def find_again(self, commit: str, changed: Sequence[str]) -> Sequence[Site]:
        matcher = Matcher(self.recipe)
        if matcher.whole_files:
            return []
        searched = (path for path in changed if matcher.covers(path) and matcher.reads(path))
        paths = await select_files_with_words(self.repo, commit, searched, matcher.literals)
        scans = scan_source_files(self.repo, commit, paths, matcher.exact_sites, in_parallel=True)
        return [site async for _, sites in scans if isinstance(sites, list) for site in sites]


@dataclass(frozen=True)
class ListSource:
    """A file that lists sites, or sites that the caller already has, such as a review's findings."""

    sites: Path | tuple[Site, ...]
    patterns: PatternSource
    """Limits a file's sites to the recipe's paths. It also checks the result, which a list cannot do."""

    async def find(self, commit: str) -> FoundSites:
        if not isinstance(self.sites, Path):
            return FoundSites(self.sites, ())
        repo = self.patterns.repo
        found = await read_site_list(repo, commit, read_text(self.sites, MAX_LIST_BYTES), str(self.sites))
        return await filter_sites(repo, commit, found, self.patterns.recipe, self.patterns.since)

    async def find_again(self, commit: str, changed: Sequence[str]) -> Sequence[Site]:
        return await self.patterns.find_again(commit, changed)


@dataclass(frozen=True)
class CommandSource:
    """The places that a command prints, such as a compiler's errors."""

    repo: Repo
    recipe: Recipe
    command: str
    run_in: Callable[[str, str], Awaitable[ProcessResult]]
    """Runs a shell command in a checkout of a commit."""
    since: str | None = None
    before_groundwork: str | None = None
    """The commit before a first step that changes the code, if there is such a step."""
    _listings: dict[str, FoundSites] = field(default_factory=dict)

    async def find(self, commit: str) -> FoundSites:
        found = await self._list(commit)
        if self.before_groundwork not in (None, commit):
            found = FoundSites(await self._drop_old_messages(found.sites), found.skipped)
        return await filter_sites(self.repo, commit, found, self.recipe, self.since)

    async def _drop_old_messages(self, sites: tuple[Site, ...]) -> tuple[Site, ...]:
        """If the groundwork caused new messages, those are the sites, and the base's old warnings are not."""
        try:
            old = [site for site in (await self._list(self.before_groundwork or "")).sites if site.note]
        except Refused:  # The groundwork may be what makes the command work.
            return sites
        new = remove_pairs(old, sites, lambda site: (site.path, site.note.partition("\n")[0]))[1]
        return tuple(new) or sites

    async def find_again(self, commit: str, changed: Sequence[str]) -> Sequence[Site]:
        try:
            found = await self._list(commit)
        except Refused as error:
            raise RunError(f"The changes cannot be verified, so none is published: {error}") from error
        return (await filter_sites(self.repo, commit, found, self.recipe)).sites

    async def _list(self, commit: str) -> FoundSites:
        if commit not in self._listings:
            self._listings[commit] = await find_sites_by_command(
                self.repo, commit, self.command, lambda part: self.run_in(part, commit)
            )
        return self._listings[commit]
