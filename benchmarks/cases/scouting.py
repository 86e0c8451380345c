"""Finding a rare call in a large repository."""

import asyncio
import json
import time
from collections.abc import Iterator
from contextlib import closing

from ast_grep_py import SgRoot

from benchmarks.bench import Bench
from benchmarks.measure import require
from benchmarks.rows import Comparison, seconds
from bot.core.data.recipes import Recipe
from bot.git.locate import locate
from bot.git.repo import Repo
from bot.sites.search import find_sites
from tests.projects import Project

RARE_CALL = "$X.fromtimestamp($$$A)"


def rare_call(bench: Bench) -> Iterator[Comparison]:
    with bench.corpus("big") as project:
        asked = "migrate", "Look", "--pattern", RARE_CALL, "--lang", "python", "--dry-run", "--json"
        command = bench.ours(project.root, *asked)
        scouted, scouting = asyncio.run(_scouted(project))
        started = time.perf_counter()
        parsed = _parsed(project)
        parsing = time.perf_counter() - started
    listed = [(site["path"], site["line"]) for site in json.loads(command.output)["sites"]]
    require("the call is there", bool(parsed), True)
    require("the sites", [sorted(scouted), sorted(listed)], [sorted(parsed)] * 2)
    name, other = f"Scouting `big` for a call with {len(parsed)} sites", "parsing every file"
    yield Comparison(name, seconds, scouting, parsing, other, 1 / 10)
    yield Comparison(
        "The same as a whole command, `migrate --dry-run`", seconds, command.seconds, parsing, other
    )


async def _scouted(project: Project) -> tuple[list[tuple[str, int]], float]:
    """The sites, and the time once the libraries are loaded, as ast-grep is for the other side."""
    with closing(Repo(locate(project.root))) as repo:
        recipe = Recipe(patterns=(RARE_CALL,), langs=("python",))
        base = await repo.resolve("HEAD")
        started = time.perf_counter()
        found = await find_sites(repo, base, recipe)
        return [(site.path, site.line) for site in found.sites], time.perf_counter() - started


def _parsed(project: Project) -> list[tuple[str, int]]:
    return [
        (path, node.range().start.line + 1)
        for path in project.git("ls-files", "*.py").splitlines()
        for node in SgRoot((project.root / path).read_text(), "python").root().find_all(pattern=RARE_CALL)
    ]
