"""Searches a migration's result again, to see which sites are gone and which have appeared."""

from collections.abc import Sequence
from dataclasses import dataclass

from bot.core.data.changes import By, migrated_site_ids
from bot.core.data.sites import Site, remove_pairs
from bot.core.text.terminal import quote_command
from bot.migrate.migration import Migration
from bot.sites.sources import PatternSource

MAX_SITES_SHOWN = 30


@dataclass(frozen=True)
class Rescan:
    """How the sites in a migration's result differ from what its changes claim."""

    unexplained: Sequence[Site] = ()
    """The sites in the result that should be gone, or that are new. Their lines are those of the result."""
    gone: Sequence[Site] = ()
    """The original sites that no change claims, and that are no longer found all the same."""


async def rescan_result(migration: Migration) -> Rescan:
    """Compare the sites in the result of the approved changes with what the ledger expects there."""
    ledger, source = migration.ledger, migration.plan.source
    clear = _list_paths_cleared_by_gate(migration)
    changes = [change for change in ledger.edits if not clear.issuperset(change.files)]
    entries = [entry for change in changes for entry in change.entries]
    if not entries or "sites" in migration.recipe.allow:  # Then migrated code may well match still.
        return Rescan()
    paths = [entry.path for entry in entries]
    after = await source.find_again(await migration.commit_changes(changes), paths)
    if not after and ledger.all_migrated:
        return Rescan()
    done = migrated_site_ids(ledger.edits)
    before = [*await source.find_again(migration.plan.start.commit, paths), *ledger.added_sites]
    expected = [site for site in before if site.id not in done]
    moved = {entry.path for entry in entries if not (entry.old and entry.new)}

    def file(site: Site) -> str:
        return "" if site.path in moved else site.path

    # Lines have shifted, and an edit next to a site that stays may have changed its text.
    expected, after = remove_pairs(expected, after, lambda site: (file(site), site.text))
    gone, unexplained = remove_pairs(expected, after, lambda site: (file(site), site.symbol))
    # One error can keep a tool from reporting others, so nothing counts as gone while it lists a new one.
    return Rescan(unexplained, () if unexplained else gone)


def _list_paths_cleared_by_gate(migration: Migration) -> set[str]:
    """Return the files in whose final content the `sites` gate has made this same search, and found nothing.

    Those are the files in which rules did every match of the patterns.
    """
    plan, recipe = migration.plan, migration.recipe
    if not (isinstance(plan.source, PatternSource) and (recipe.patterns or recipe.grep)):
        return set()
    reused = {each.change.id for each in plan.reused}
    by_rule = (each for each in migration.ledger.edits if each.by is By.RULE and each.id not in reused)
    return {path for change in by_rule if not change.left for path in change.scope}


def describe_remaining(command: str, sites: Sequence[Site]) -> str:
    lines = [f"{site.path}:{site.line}: {site.note or site.text}" for site in sites[:MAX_SITES_SHOWN]]
    more = [f"and {len(sites) - MAX_SITES_SHOWN:,} more"] if len(sites) > MAX_SITES_SHOWN else []
    return "\n".join([f"{quote_command(command)} still lists:", *lines, *more])
