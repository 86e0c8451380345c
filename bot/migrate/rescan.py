"""Searches a migration's result for sites that are still there."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence

from bot.core.data.changes import Change, migrated_site_ids, stack_changes
from bot.core.data.sites import Site
from bot.git.content.commits import commit
from bot.migrate.migration import Migration

MAX_SITES_SHOWN = 30


async def find_remaining_sites(migration: Migration, changes: Sequence[Change]) -> list[Site]:
    """Return the sites in the result of the changes, apart from the original ones that no change claims."""
    start, source = migration.plan.start.commit, migration.plan.source
    entries = stack_changes(changes)
    if not entries or "sites" in migration.recipe.allow:  # Then migrated code may well match still.
        return []
    paths = [entry.path for entry in entries]
    after = await source.find_again(
        await commit(migration.run.repo, start, entries, "The sweep so far"), paths
    )
    if not after:
        return []
    done = migrated_site_ids(changes)
    expected = [site for site in await source.find_again(start, paths) if site.id not in done]
    moved = {entry.path for entry in entries if not (entry.old and entry.new)}

    def file(site: Site) -> str:
        return "" if site.path in moved else site.path

    # Lines have shifted, and an edit next to a site that stays may have changed its text.
    expected, after = _remove_pairs(expected, after, lambda site: (file(site), site.text))
    return _remove_pairs(expected, after, lambda site: (file(site), site.symbol))[1]


def describe_remaining(command: str, sites: Sequence[Site]) -> str:
    lines = [f"{site.path}:{site.line}: {site.note or site.text}" for site in sites[:MAX_SITES_SHOWN]]
    more = [f"and {len(sites) - MAX_SITES_SHOWN:,} more"] if len(sites) > MAX_SITES_SHOWN else []
    return "\n".join([f'"{command}" still lists:', *lines, *more])


def _remove_pairs(
    before: Sequence[Site], after: Sequence[Site], key: Callable[[Site], Hashable]
) -> tuple[list[Site], list[Site]]:
    """Pair the sites of the two lists that have the same key, and return those of each that are left over."""

    def unpaired(sites: Sequence[Site], others: Sequence[Site]) -> list[Site]:
        partners, left_over = Counter(map(key, others)), []
        for site in sites:
            partners[key(site)] -= 1
            if partners[key(site)] < 0:
                left_over.append(site)
        return left_over

    return unpaired(before, after), unpaired(after, before)
