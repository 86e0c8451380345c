"""The search that a planner writes, and the account that it is given of what that finds and misses."""

import asyncio
import re
import shlex
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from bot.core.data.recipes import Recipe
from bot.core.data.sites import Site, describe_site_count
from bot.core.text.terminal import one_line
from bot.migrate.learn.shapes import describe_shapes, sample_evenly
from bot.sites.search import find_sites
from bot.syntax.file_kinds import is_lock_file
from bot.syntax.matching.patterns import compile_regex
from bot.workflow.run import Run
from bot.workspace.lazy_tree import LazyTree
from bot.workspace.trees import GrepHit

MOST_MISSED = 60
MOST_FILES = 40
MOST_SKIPPED = 15
DOTTED = re.compile(r"[\w.]+")


@dataclass(frozen=True)
class Search:
    """The options that find a goal's sites."""

    langs: tuple[str, ...] = ()
    patterns: tuple[str, ...] = ()
    grep: tuple[str, ...] = ()
    paths: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    clues: str = ""
    """A regular expression for the words that any site holds. It only shows the planner what it misses."""

    @property
    def is_empty(self) -> bool:
        return not (self.patterns or self.grep or self.paths)

    def apply_to(self, recipe: Recipe) -> Recipe:
        """Return the recipe with this search in it. An empty search changes nothing."""
        if self.is_empty:
            return recipe
        exclude = (*recipe.exclude, *self.exclude)
        return replace(
            recipe,
            langs=self.langs,
            patterns=self.patterns,
            grep=self.grep,
            paths=self.paths,
            exclude=exclude,
        )

    @property
    def options(self) -> str:
        given = {
            "--lang": self.langs,
            "--pattern": self.patterns,
            "--grep": self.grep,
            "--path": self.paths,
            "--exclude": self.exclude,
        }
        return shlex.join(
            word for flag, values in given.items() for value in values for word in (flag, value)
        )


async def try_search(run: Run, search: Search, recipe: Recipe, commit: str) -> str:
    """Run a search, and describe its sites and the lines that it misses. Raises Refused if it is invalid."""
    found, prompt = await find_sites(run.repo, commit, search.apply_to(recipe)), run.library.prompt
    paths = list(dict.fromkeys(site.path for site in found.sites))
    parts = [
        prompt(
            "search-hits",
            extent=describe_site_count(found.sites),
            shapes=describe_shapes(found.sites, 2),
            files=", ".join(_shorten(paths, MOST_FILES)) or "(none)",
        )
    ]
    if search.clues:
        missed = await _find_missed_lines(run, commit, search.clues, found.sites)
        parts.append(prompt("search-missed", missed="\n".join(_shorten(missed, MOST_MISSED)) or "(none)"))
    if skipped := [f"{each.path} ({each.reason})" for each in found.skipped if not is_lock_file(each.path)]:
        parts.append(prompt("search-skipped", skipped="\n".join(_shorten(skipped, MOST_SKIPPED))))
    return "\n\n".join(parts)


def _shorten(items: list[str], most: int) -> list[str]:
    shown = list(sample_evenly(items, most))
    return shown if len(shown) == len(items) else [*shown, f"({len(items) - len(shown):,} more)"]


async def _find_missed_lines(run: Run, base: str, clues: str, sites: tuple[Site, ...]) -> list[str]:
    """List lines that hold a clue and are no site: one for each spelling, so that a rare alias stands out."""
    regex = compile_regex(clues)
    covered = {(site.path, line) for site in sites for line in range(site.line, site.end_line + 1)}
    hits = await LazyTree(run.repo, run.checkouts, base, root=Path(run.scheduler.folders.checkout)).grep(
        clues
    )

    def grouped() -> list[list[GrepHit]]:
        spellings = defaultdict(list)
        for hit in hits:
            if (hit.path, hit.line) in covered or is_lock_file(hit.path):
                continue
            found = regex.search(hit.text)
            words = (word for word in DOTTED.finditer(hit.text) if found and word.end() > found.start())
            spelling = next((word[0] for word in words), hit.text.strip())
            spellings[PurePosixPath(hit.path).suffix, spelling].append(hit)
        return list(spellings.values())

    return [
        f"{hit.path}:{hit.line}: {one_line(hit.text, 160)}{f' (and {len(more):,} like it)' if more else ''}"
        for hit, *more in await asyncio.to_thread(grouped)
    ]
