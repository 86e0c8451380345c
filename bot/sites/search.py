"""Finds a recipe's sites in a commit."""

import asyncio
import re
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from bot.core.data.recipes import Recipe
from bot.core.data.sites import Site, Skipped
from bot.core.errors import Refused
from bot.core.globs import path_filter
from bot.git.content.diffs import entries_between
from bot.git.repo import Repo
from bot.sites.matcher import Matcher
from bot.syntax.file_kinds import is_prose
from bot.syntax.languages import detect_grammar, get_language_name
from bot.syntax.shapes import is_pattern_match
from bot.syntax.skips import SKIPPED_MODES, list_skipped, scan_source_files

MAX_DELETING_COMMITS = 200
"""How far back to look for files that a search once had."""


class FoundSites(NamedTuple):
    """The result of a search: its sites, and the files that were skipped."""

    sites: tuple[Site, ...]
    skipped: tuple[Skipped, ...]


async def find_sites(repo: Repo, base: str, recipe: Recipe, since: str | None = None) -> FoundSites:
    """Search a commit for a recipe's patterns, regular expressions or paths.

    With `since`, only the files that changed since the commit diverged from that ref are searched.
    """
    matcher = Matcher(recipe)
    if not matcher.literals:
        raise Refused("nothing says where the sites are: give --pattern, --grep, --path or --sites.")
    files, hit = await asyncio.gather(repo.files(base), _find_files_with_words(repo, base, matcher.literals))
    await _require_files(repo, base, recipe)
    touched = files if since is None else await _list_changed_since(repo, base, since)
    # The prefilter reads no links or submodules, though they may lead to sites.
    opaque = {path: SKIPPED_MODES[file.mode] for path, file in files.items() if file.mode in SKIPPED_MODES}
    possible = files if frozenset() in matcher.literals else hit.union(opaque)
    candidates = sorted(path for path in possible if path in touched and matcher.covers(path))
    sites: list[Site] = []
    reasons = {path: opaque[path] for path in candidates if path in opaque}
    if not matcher.whole_files:
        unread = (path for path in candidates if path in hit and not matcher.reads(path))
        reasons |= {path: "another type of file" for path in unread if not is_prose(path)}
    async for path, scan in scan_source_files(repo, base, filter(matcher.reads, candidates), matcher.scan):
        if isinstance(scan, str):
            reasons[path] = scan
            continue
        sites += scan.sites
        if scan.warning:
            reasons[path] = scan.warning
    if matcher.guesses_language:
        _require_one_language(sites)
    return FoundSites(tuple(sites), list_skipped(reasons))


async def _find_files_with_words(repo: Repo, base: str, literals: Collection[frozenset[str]]) -> set[str]:
    """Return the files that contain every word of at least one of the sets.

    A git search unpacks every file, so one search serves all the sets.
    """
    sets = [[word.encode() for word in words] for words in literals if words]
    paths = await repo.files_containing(base, {max(sorted(words), key=len) for words in literals if words})
    if all(len(words) == 1 for words in sets):
        return set(paths)
    files = await repo.files(base)

    def holds(path: str) -> bool:
        data = repo.objects.read(files[path].blob)
        return any(all(word in data for word in words) for words in sets)

    return await repo.objects.pipe.call(set, filter(holds, paths))


async def filter_sites(
    repo: Repo, base: str, found: FoundSites, recipe: Recipe, since: str | None = None
) -> FoundSites:
    """Keep the sites that the recipe's `paths` and `exclude` allow, in files changed since `since`."""
    await _require_files(repo, base, recipe)
    covers = path_filter(recipe.paths, recipe.exclude)
    touched = None if since is None else await _list_changed_since(repo, base, since)

    def wanted(place: Site | Skipped) -> bool:
        return covers(place.path) and (touched is None or place.path in touched)

    return FoundSites(tuple(filter(wanted, found.sites)), tuple(filter(wanted, found.skipped)))


async def _require_files(repo: Repo, base: str, recipe: Recipe) -> None:
    """Refuse globs that leave no file, unless a finished migration has renamed or deleted the files."""
    files = list(await repo.files(base))
    if _describe_empty_search(files, recipe):
        log = ("log", f"--max-count={MAX_DELETING_COMMITS}", "--diff-filter=D", "--no-renames", "--name-only")
        names = await repo.line(*log, "--no-show-signature", "--format=", "-z", base, "--")
        if problem := _describe_empty_search(files + names.split("\0")[:-1], recipe):
            raise Refused(problem)


def _describe_empty_search(files: list[str], recipe: Recipe) -> str | None:
    """Return an error message if the recipe's `paths` or `exclude` leave no file, or None."""
    paths, exclude = recipe.paths, recipe.exclude
    # A recipe for `*.go` rightly finds nothing in a repository with no Go. A missing folder is a mistake.
    literal = [[path] for path in paths if not re.search(r"[*?!]", path)]
    in_folders = paths if all("/" in path.removeprefix("**/") for path in paths) else ()
    for globs in (*literal, in_folders):
        if globs and not any(map(path_filter(globs), files)):
            return (
                f"--path {', '.join(globs)} matches no file in the base commit. "
                "Globs count from the repository's root, and see only committed files."
            )
    if exclude and any(map(path_filter(paths), files)) and not any(map(path_filter(paths, exclude), files)):
        return f"--exclude {', '.join(exclude)} leaves no file to search."
    return None


async def _list_changed_since(repo: Repo, base: str, since: str) -> set[str]:
    fork = await repo.merge_base(await repo.resolve(since), base)
    if not fork:
        raise Refused(
            f"--since {since} shares no history with the base. "
            "In a shallow clone, run `git fetch --unshallow`."
        )
    return {entry.path for entry in await entries_between(repo, fork, base)}


def _require_one_language(sites: list[Site]) -> None:
    """Refuse a pattern that matched in several languages when none was chosen."""
    counts = Counter(
        get_language_name(detect_grammar(site.path) or "") for site in sites if is_pattern_match(site)
    )
    if len(counts) > 1:
        found = ", ".join(f"{language} ({count})" for language, count in counts.most_common())
        raise Refused(f"the pattern matches in several languages: {found}. Choose one or more with --lang.")
