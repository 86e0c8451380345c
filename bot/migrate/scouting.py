"""Finds the sites of a sweep, by whichever means its request gives."""

from collections.abc import Iterable
from pathlib import Path

from bot.core.documents import read_text
from bot.core.errors import Refused
from bot.migrate.learn.saving import recipe_file, save_search
from bot.migrate.request import MigrateRequest
from bot.migrate.search import about_search, needs_search, searched
from bot.sites.listed.listers import TRACE
from bot.sites.listed.lists import command_sites, listed_sites
from bot.sites.search import Scouted, find_sites, narrowed
from bot.workflow.run import Run

MAX_LIST_BYTES = 64 << 20


async def scout(run: Run, request: MigrateRequest, base: str, searches: Iterable[str] = ()) -> Scouted:
    """With only a goal, it first gives `run.recipe` its patterns, which the gates then go by.

    `searches` are those that earlier pull requests record.
    """
    if request.save_recipe and request.sites_file:
        raise Refused("--save-recipe cannot keep the list in --sites. Give its command with --sites-from.")
    saved = await recipe_file(run, request.save_recipe) if request.save_recipe else None
    if needs_search(request):
        run.recipe = await searched(run, run.recipe, base, searches)
    found = await _sites(run, request, base)
    if not found.sites and (about := about_search(run)):
        run.note("\n".join(about))
    if saved and request.dry_run:
        save_search(run, saved)
    return found


async def _sites(run: Run, request: MigrateRequest, base: str) -> Scouted:
    recipe = run.recipe
    if request.sites is not None:
        return Scouted(request.sites, ())
    if request.sites_file:
        text = read_text(Path(request.sites_file), MAX_LIST_BYTES)
        found = await listed_sites(run.repo, base, text, request.sites_file)
    elif recipe.sites_from:
        found = await list_with_command(run, recipe.sites_from, base)
    else:
        return await find_sites(run.repo, base, recipe, request.since)
    return await narrowed(run.repo, base, found, recipe, request.since)


async def list_with_command(run: Run, command: str, commit: str) -> Scouted:
    """Return the sites that a command lists in a commit. Raises Refused unless it worked."""
    checks = (await run.verifier()).checks
    return await command_sites(
        run.repo, commit, command, lambda part: checks.output_of(part, commit, (), prefix=TRACE)
    )
