"""Finds a recipe's sites in a commit."""

import asyncio
import re
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Callable, Collection, Iterable
from itertools import compress
from typing import NamedTuple

from bot.core.data.recipes import Recipe
from bot.core.data.sites import Site, Skipped
from bot.core.errors import Refused
from bot.core.globs import path_filter
from bot.git.content.diffs import entries_between
from bot.git.content.objects import PLAIN_MODES
from bot.git.repo import Repo
from bot.sites.matcher import FileScan, Matcher
from bot.syntax.file_kinds import is_prose
from bot.syntax.languages import detect_grammar, get_language_name
from bot.syntax.matching.shapes import is_pattern_match
from bot.syntax.skips import SKIPPED_MODES, list_skipped, scan_source_files
from bot.syntax.source import UTF16_ENCODINGS, utf16_to_utf8

MAX_DELETING_COMMITS = 200
"""How far back to look for files that a search once had."""
MIN_JUDGED_FILES = 10
"""Authors judge the near misses of this many files, or of a tenth of the files with sites if that is more."""
MAX_JUDGED_OF_A_SHAPE = 50


class FoundSites(NamedTuple):
    """The result of a search: its sites, the files that were skipped, and the near misses."""

    sites: tuple[Site, ...]
    skipped: tuple[Skipped, ...]
    near_misses: tuple[Site, ...] = ()
    """Code that resembles a pattern and is not among the sites."""


Scanner = Callable[[str, Iterable[str], Matcher], AsyncIterator[tuple[str, FileScan | Skipped]]]
"""Yields what a matcher finds in each of a commit's files, and may do more while it has them parsed."""


async def find_sites(
    repo: Repo, base: str, recipe: Recipe, since: str | None = None, scanner: Scanner | None = None
) -> FoundSites:
    """Search a commit for a recipe's patterns, regular expressions or paths.

    With `since`, only the files that changed since the commit diverged from that ref are searched.
    """
    matcher = Matcher(recipe)
    if not matcher.literals:
        raise Refused("nothing says where the sites are: give --pattern, --grep, --path or --sites.")
    files, with_word = await asyncio.gather(
        repo.files(base), _find_candidate_files(repo, base, matcher.literals)
    )
    await _require_files(repo, base, recipe)
    touched = files if since is None else await _list_changed_since(repo, base, since)
    # The prefilter reads no links or submodules, though they may lead to sites.
    opaque = {path: SKIPPED_MODES[file.mode] for path, file in files.items() if file.mode in SKIPPED_MODES}
    possible = files if frozenset() in matcher.literals else with_word.union(opaque)
    candidates = sorted(path for path in possible if path in touched and matcher.covers(path))
    sites: list[Site] = []
    near_misses: list[Site] = []
    reasons = {path: opaque[path] for path in candidates if path in opaque}
    if not matcher.whole_files:
        unread = (path for path in candidates if path in with_word and not matcher.reads(path))
        reasons |= {path: "another type of file" for path in unread if not is_prose(path)}
    readable = filter(matcher.reads, candidates)
    scans = (
        scanner(base, readable, matcher)
        if scanner
        else scan_source_files(repo, base, readable, matcher.scan, in_parallel=True)
    )
    async for path, scan in scans:
        if isinstance(scan, Skipped):
            reasons[path] = scan.reason
            continue
        sites += scan.sites
        near_misses += scan.near_misses
        if scan.warning:
            reasons[path] = scan.warning
    # git looked for only one word of each search. Report a skipped file only if it has the others too.
    unsure = reasons.keys() - opaque.keys()
    for path in unsure.difference(await select_files_with_words(repo, base, unsure, matcher.literals)):
        del reasons[path]
    if matcher.guesses_language:
        languages = _require_one_language(sites)
        near_misses = [site for site in near_misses if _get_language(site) in languages or not languages]
    return FoundSites(tuple(sites), list_skipped(reasons), tuple(near_misses))


def include_near_misses(found: FoundSites) -> FoundSites:
    """Make sites of as many near misses as authors can judge at little cost. The rest stay listed.

    Those of one shape go together, the rarest first: a common shape is seldom an oversight.
    """
    by_shape = defaultdict(set)
    for site in found.near_misses:
        by_shape[site.shape].add(site.path)
    most = max(MIN_JUDGED_FILES, len({site.path for site in found.sites}) // 10)
    counts = Counter(site.shape for site in found.near_misses)
    shapes, paths = set(), set[str]()
    for shape in sorted(by_shape, key=lambda shape: (counts[shape], shape)):
        if len(paths | by_shape[shape]) <= most and counts[shape] <= MAX_JUDGED_OF_A_SHAPE:
            shapes.add(shape)
            paths |= by_shape[shape]
    sites = [*found.sites, *(site for site in found.near_misses if site.shape in shapes)]
    rest = tuple(site for site in found.near_misses if site.shape not in shapes)
    return FoundSites(tuple(sorted(sites, key=lambda site: (site.path, site.line))), found.skipped, rest)


async def _find_candidate_files(repo: Repo, base: str, literals: Collection[frozenset[str]]) -> set[str]:
    """Return the files that contain the longest word of any of the sets, and so may contain a whole set.

    A git search unpacks every file, so one search serves all the sets.
    """
    longest = {max(sorted(words), key=len) for words in literals if words}
    # git does not see the words of a UTF-16 file, so its byte order mark stands for them.
    marks = {mark.decode(errors="surrogateescape") for mark in UTF16_ENCODINGS} if longest else set()
    return set(await repo.files_containing(base, longest | marks))


async def select_files_with_words(
    repo: Repo, commit: str, paths: Iterable[str], literals: Collection[frozenset[str]]
) -> list[str]:
    """Return those of the paths whose file in the commit contains every word of at least one of the sets."""
    sets = [[word.encode() for word in words] for words in literals]

    def holds(path: str, data: bytes) -> bool:
        data = utf16_to_utf8(data)
        return any(all(word in data for word in words) for words in sets)

    files = await repo.files(commit)
    blobs = {path: files[path].blob for path in paths if path in files and files[path].mode in PLAIN_MODES}
    return list(compress(blobs, await repo.read_each(blobs, holds)))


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


def _get_language(site: Site) -> str:
    return get_language_name(detect_grammar(site.path) or "")


def _require_one_language(sites: list[Site]) -> Collection[str]:
    """Return the language of the patterns' sites, if any. Refuse sites in several when none was chosen."""
    counts = Counter(_get_language(site) for site in sites if is_pattern_match(site))
    if len(counts) > 1:
        found = ", ".join(f"{language} ({count})" for language, count in counts.most_common())
        raise Refused(f"the pattern matches in several languages: {found}. Choose one or more with --lang.")
    return counts.keys()
