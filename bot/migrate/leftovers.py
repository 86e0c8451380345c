"""Looks for sites again in a sweep's result."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence

from bot.core.changes import Change, sites_done, stacked
from bot.core.errors import Refused, RunError
from bot.core.sites import Site
from bot.git.changes import commit
from bot.migrate.scouting import list_with_command
from bot.sites.matcher import Matcher
from bot.sites.search import narrowed
from bot.syntax.skips import examined
from bot.workflow.run import Run

SHOWN = 30


async def leftovers(run: Run, start: str, changes: Sequence[Change]) -> list[Site]:
    """The result's sites, but for those that were there before and that no change claims to have done."""
    entries = stacked(changes)
    if not entries or "sites" in run.recipe.allow:  # Then a migrated site may well match still.
        return []
    paths = [entry.path for entry in entries]
    after = await _scan(run, await commit(run.repo, start, entries, "The sweep so far"), paths)
    if not after:
        return []
    done = sites_done(changes)
    staying = [site for site in await _scan(run, start, paths) if site.id not in done]
    moved = {entry.path for entry in entries if not (entry.old and entry.new)}

    def file(site: Site) -> str:
        return "" if site.path in moved else site.path

    # Lines have shifted, and an edit next to a site that stays may have changed its text.
    staying, after = _unpaired(staying, after, lambda site: (file(site), site.text))
    return _unpaired(staying, after, lambda site: (file(site), site.symbol))[1]


def listing(command: str, sites: Sequence[Site]) -> str:
    lines = [f"{site.path}:{site.line}: {site.note or site.text}" for site in sites[:SHOWN]]
    more = [f"and {len(sites) - SHOWN:,} more"] if len(sites) > SHOWN else []
    return "\n".join([f'"{command}" still lists:', *lines, *more])


async def _scan(run: Run, at: str, changed: Sequence[str]) -> Sequence[Site]:
    repo, recipe = run.repo, run.recipe
    if command := recipe.sites_from:
        try:
            found = await run.once(f"sites at {at}", lambda: list_with_command(run, command, at))
        except Refused as error:
            raise RunError(f"The changes cannot be verified, so none is published: {error}") from error
        return (await narrowed(repo, at, found, recipe)).sites
    matcher = Matcher(recipe)
    if matcher.whole_files:
        return []
    # A pattern sees one file at a time, so the others are as the scout found them.
    scans = examined(repo, at, filter(matcher.reads, filter(matcher.covers, changed)), matcher.sites)
    return [site async for _, sites in scans if isinstance(sites, list) for site in sites]


def _unpaired(
    before: Sequence[Site], after: Sequence[Site], key: Callable[[Site], Hashable]
) -> tuple[list[Site], list[Site]]:
    def rest(sites: Sequence[Site], others: Sequence[Site]) -> list[Site]:
        twins, single = Counter(map(key, others)), []
        for site in sites:
            twins[key(site)] -= 1
            if twins[key(site)] < 0:
                single.append(site)
        return single

    return rest(before, after), rest(after, before)
