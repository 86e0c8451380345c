"""Validates a shard against this checkout: the base, the sites, the scope and the gates.

Only its check results, its verdicts and its reasons are taken on trust.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace

from bot.core.data.changes import Change, File
from bot.core.data.recipes import Recipe
from bot.core.data.sites import Site
from bot.core.data.sweeps import Batch, Cause
from bot.core.errors import Refused
from bot.git.content.commits import write_tree_with
from bot.git.errors import GitError
from bot.git.refs import PREFIX
from bot.git.repo import Repo
from bot.migrate.combine.groups import CheckedGroup
from bot.migrate.prepare import Start, apply_prepared, gate_prepared
from bot.migrate.shards.files import Shard
from bot.syntax.file_kinds import is_lock_file
from bot.verify.checks.templates import FILES
from bot.verify.packages.sources import gate_lock_files
from bot.verify.verifier import build_gates

SAME_OPTIONS = "Give publish the options that the shards had"


def require_same_sweep(recipe: Recipe, shard: Shard, base: str) -> None:
    if shard.sweep.name != recipe.name:
        raise Refused(f'it is of the migration "{shard.sweep.name}", not "{recipe.name}". {SAME_OPTIONS}')
    if shard.base != base:
        raise Refused(f"it was made on {shard.base[:12]}, but the base is {base[:12]}. Give it as --base")


async def validate_prepared(repo: Repo, recipe: Recipe, base: str, prepared: Change | None) -> Start:
    """Gate a shard's record of `--prepare`, which publish does not run, and return the commit with it."""
    if prepared:
        if not (recipe.prepare or recipe.has_groundwork):
            raise Refused(f"it was made with --prepare or groundwork. {SAME_OPTIONS}")
        _apply(prepared, dict(await repo.files(base)))
        if failures := await gate_prepared(repo, recipe, prepared):
            raise Refused(f"its prepared change fails a gate: {failures[0]}")
    return await apply_prepared(repo, base, prepared)


async def validate_shard(
    repo: Repo, recipe: Recipe, shard: Shard, start: Start, sites: Mapping[str, Site]
) -> list[CheckedGroup]:
    """Return the shard's batches, or raise Refused. `sites` are those that this checkout finds, by id."""
    if (shard.prepared and shard.prepared.entries) != (start.prepared and start.prepared.entries):
        raise Refused("its --prepare made another diff than this run's. Pin what the command installs")
    if _may_have_later_rounds(recipe, shard):
        # Only the checks could confirm these sites, and they do not run here.
        sites = {row.site.id: row.site for row in shard.sweep.ledger if row.found_later} | dict(sites)
    _require_known(
        (row.site for row in shard.sweep.ledger if row.cause is not Cause.FOUND_AFTER_MIGRATION), sites
    )
    return [await _validate_batch(repo, recipe, shard, batch, start, sites) for batch in shard.sweep.batches]


def _may_have_later_rounds(recipe: Recipe, shard: Shard) -> bool:
    """Tell whether the shard may have changes outside the search's sites. A prepared sweep may go atomic."""
    is_whole = shard.total == 1 and (recipe.checks or recipe.site_command)
    return bool(is_whole or recipe.atomic or recipe.prepare or recipe.has_groundwork)


async def _validate_batch(
    repo: Repo, recipe: Recipe, shard: Shard, batch: Batch, start: Start, sites: Mapping[str, Site]
) -> CheckedGroup:
    name = batch.branch.removeprefix(f"{PREFIX}{recipe.name}/")
    if not re.fullmatch("[a-z0-9][a-z0-9-]*", name):
        raise Refused(f"{batch.branch!r} is not a branch of this migration")
    if not batch.changes:
        raise Refused(f"{batch.branch} has no change")
    passed = {result.command for result in batch.checks}
    missing = [command for command in recipe.checks if command not in passed and FILES not in command]
    if failed := [*(result.command for result in batch.checks if not result.passed), *missing]:
        raise Refused(f'{batch.branch} has not passed the check "{failed[0]}"')
    rejected = {verdict.change for verdict in shard.sweep.verdicts if not verdict.approved}
    approved = {verdict.change for verdict in shard.sweep.verdicts} - rejected
    if unapproved := [each for each in start.with_prepared(batch.changes) if each.id not in approved]:
        raise Refused(f"the change to {', '.join(unapproved[0].files)} is not approved")
    files, gates = dict(await repo.files(start.commit)), build_gates(repo, recipe)
    changes = [_with_own_sites(change, sites) for change in batch.changes[bool(start.prepared) :]]
    if not _may_have_later_rounds(recipe, shard) and (stray := [each for each in changes if not each.sites]):
        raise Refused(f"the change to {', '.join(stray[0].files)} has no site. {SAME_OPTIONS}")
    for change in changes:
        _apply(change, files)
        written = replace(change, entries=tuple(e for e in change.entries if not is_lock_file(e.path)))
        if failures := await gates.find_failures(written) or await gate_lock_files(repo, recipe, change):
            raise Refused(f"a change fails a gate: {failures[0]}")
    try:
        await write_tree_with(repo, start.base, start.entries(changes))
    except GitError as error:
        raise Refused(str(error)) from error
    return CheckedGroup(name, tuple(changes), batch.checks, batch.packages)


def _with_own_sites(change: Change, sites: Mapping[str, Site]) -> Change:
    """Return the change with our record of its sites, scoped to their files and those its author added."""
    _require_known(change.sites, sites)
    if not change.sites:
        return change
    ours = tuple(sites[site.id] for site in change.sites)
    own = list(dict.fromkeys(site.path for site in ours))
    asked = [path for path in change.files if path not in own and path in change.scope]
    return replace(change, sites=ours, scope=(*own, *asked))


def _require_known(claimed: Iterable[Site], sites: Mapping[str, Site]) -> None:
    if strange := [site.id for site in claimed if site.id not in sites]:
        raise Refused(f"{strange[0]} is not a site here. {SAME_OPTIONS}")


def _apply(change: Change, files: dict[str, File]) -> None:
    for entry in change.entries:
        if files.pop(entry.path, None) != entry.old:
            raise Refused(f"its change to {entry.path} does not start from the base's file")
        if entry.new:
            files[entry.path] = entry.new
