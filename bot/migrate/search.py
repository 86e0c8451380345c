"""With only a goal, a scout writes the search, is shown what it finds and misses, and mends it."""

import asyncio
import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

import msgspec

from bot.core.data.changes import Change
from bot.core.data.recipes import Recipe
from bot.core.data.sites import Site, describe_site_count
from bot.core.errors import Refused, RunError
from bot.core.ids import digest
from bot.core.serial import load_json
from bot.core.text.terminal import one_line
from bot.git.errors import TreeError
from bot.journal.checkpoints import Checkpoint
from bot.migrate.learn.shapes import describe_shapes, sample_evenly
from bot.sites.search import find_sites
from bot.syntax.patterns import compile_regex
from bot.verify.checks.commands import Checks
from bot.workflow.run import Run
from bot.workflow.schedule.dispatch import run_named_workflow
from bot.workflow.session import NO_MODEL
from bot.workspace.lazy_tree import LazyTree
from bot.workspace.trees import GrepHit

ROUNDS = 4
MOST_MISSED = 60
DOTTED = re.compile(r"[\w.]+")


@dataclass(frozen=True)
class Search:
    """The options that find a goal's sites."""

    langs: tuple[str, ...] = ()
    patterns: tuple[str, ...] = ()
    grep: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    clues: str = ""
    """A regular expression for the words that any site holds. It only shows the scout what it misses."""

    def apply_to(self, recipe: Recipe) -> Recipe:
        exclude = (*recipe.exclude, *self.exclude)
        return replace(recipe, langs=self.langs, patterns=self.patterns, grep=self.grep, exclude=exclude)

    @property
    def options(self) -> str:
        given = {
            "--lang": self.langs,
            "--pattern": self.patterns,
            "--grep": self.grep,
            "--exclude": self.exclude,
        }
        return shlex.join(
            word for flag, values in given.items() for value in values for word in (flag, value)
        )


@dataclass(frozen=True)
class SavedSearch:
    search: Search
    run: str
    """The id of the run whose scout wrote it."""
    key: str = ""
    """Identifies the goal and options that it was written for."""


_REMEMBERED_SEARCH = Checkpoint("{}", SavedSearch)
"""By its `key`, a search that an earlier run in this clone used."""


_SEARCH = Checkpoint("search", SavedSearch)
"""The search that finds this run's sites."""


async def find_or_write_search(
    run: Run, recipe: Recipe, checks: Checks, commit: str, published: Iterable[str]
) -> SavedSearch:
    """Return the search of the migration's pull requests or of an earlier run here, or pay for a new one."""

    async def find() -> SavedSearch:
        key = _key(recipe)
        recorded = (each for each in _parse_searches(published) if each.key == key)
        if earlier := next(recorded, None) or run.memory.get(_REMEMBERED_SEARCH.of(key)):
            return replace(earlier, key=key)
        return SavedSearch(await _write_search(run, recipe, checks, commit), run.journal.record.id, key)

    return await run.load_or_compute(_SEARCH, find)


def _parse_searches(published: Iterable[str]) -> Iterator[SavedSearch]:
    for text in published:
        with suppress(ValueError, msgspec.ValidationError):
            yield load_json(text, SavedSearch)


def remember_search(run: Run, saved: SavedSearch) -> None:
    """Keep the search for later runs of the same goal in this clone."""
    run.memory.put(_REMEMBERED_SEARCH.of(saved.key), saved)


def describe_search(run: Run, saved: SavedSearch) -> list[str]:
    """Return the lines of the plan that show the search and say where it came from."""
    if saved.run != run.journal.record.id:
        return [f"Searching as run {saved.run} did:", f"  {saved.search.options}"]
    others = "Until a pull request records it, a run in another clone" if run.journal.stored else "A real run"
    return [
        "The scout wrote a new search:",
        f"  {saved.search.options}",
        f"  {others} may search differently. To keep this one, give these options or use --save-recipe.",
    ]


def _key(recipe: Recipe) -> str:
    return f"search {digest(recipe.name, recipe.goal, recipe.guidance, recipe.langs, recipe.exclude)}"


async def _write_search(run: Run, recipe: Recipe, checks: Checks, base: str) -> Search:
    """Pay a scout to write a search, and show it the results until it repeats its answer."""
    if run.session.model is None:
        raise Refused(f"Give --pattern, --grep, --path or --sites, or a model to find the sites. {NO_MODEL}")
    run.session.require_model(run.session.model)
    # A check that fails on the base is refused before the scout is paid. A dry run runs no check.
    if run.journal.stored:
        checks.require_sandbox()
        await checks.run_baseline(await run.base())
    attempts: list[dict[str, object]] = []
    args = {
        "goal": recipe.goal,
        "guidance": recipe.guidance,
        "files": await _describe_file_types(run, recipe, base),
        "workingDir": run.scheduler.folders.register_change(Change(base, ())),
        "attempts": attempts,
    }
    usable: Search | None = None
    trouble = "it gave no answer"
    while len(attempts) < ROUNDS and (answer := await run_named_workflow(run, "search", args)):
        try:
            search = msgspec.convert(answer, Search)
            search = replace(search, langs=recipe.langs or search.langs)
            if search == usable:
                break
            found = await _describe_results(run, search, recipe, base)
            usable = search
        except (Refused, TreeError, msgspec.ValidationError) as error:
            found = trouble = f"The search cannot be used: {error}"
        attempts.append({"search": answer, "found": found})
    if usable is None:
        trouble = next((call.error for call in run.journal.calls() if call.error), trouble)
        raise RunError(f"The scout wrote no search ({trouble}). Give --pattern or --grep.")
    return usable


async def _describe_file_types(run: Run, recipe: Recipe, base: str) -> str:
    suffixes = Counter(PurePosixPath(path).suffix for path in await run.repo.files(base))
    kinds = ", ".join(f"{count:,} {suffix or 'others'}" for suffix, count in suffixes.most_common(10))
    if not recipe.langs:
        return kinds
    return run.library.prompt("search-langs", kinds=kinds, langs=", ".join(recipe.langs))


async def _describe_results(run: Run, search: Search, recipe: Recipe, base: str) -> str:
    if not (search.patterns or search.grep):
        raise Refused("it has neither patterns nor grep.")
    sites = (await find_sites(run.repo, base, search.apply_to(recipe))).sites
    missed = await _find_missed_lines(run, base, search.clues, sites) if search.clues else []
    shown = list(sample_evenly(missed, MOST_MISSED))
    if len(shown) < len(missed):
        shown.append(f"({len(missed) - len(shown):,} more)")
    return run.library.prompt(
        "search-hits",
        extent=describe_site_count(sites),
        shapes=describe_shapes(sites, 2),
        missed="\n".join(shown) or "(none)",
    )


async def _find_missed_lines(run: Run, base: str, clues: str, sites: tuple[Site, ...]) -> list[str]:
    """List lines that hold a clue and are no site: one for each spelling, so that a rare alias stands out."""
    regex = compile_regex(clues)
    covered = {(site.path, line) for site in sites for line in range(site.line, site.end_line + 1)}
    hits = await LazyTree(run.repo, run.checkouts, base, root=Path(run.scheduler.folders.checkout)).grep(
        clues
    )

    def grouped() -> list[list[GrepHit]]:
        spellings = defaultdict(list)
        for hit in (hit for hit in hits if (hit.path, hit.line) not in covered):
            found = regex.search(hit.text)
            words = (word for word in DOTTED.finditer(hit.text) if found and word.end() > found.start())
            spelling = next((word[0] for word in words), hit.text.strip())
            spellings[PurePosixPath(hit.path).suffix, spelling].append(hit)
        return list(spellings.values())

    return [
        f"{hit.path}:{hit.line}: {one_line(hit.text, 160)}{f' (and {len(more):,} like it)' if more else ''}"
        for hit, *more in await asyncio.to_thread(grouped)
    ]
