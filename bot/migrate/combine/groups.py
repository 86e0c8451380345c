"""Groups the approved changes into batches, each of which passes the checks on its own."""

from collections import defaultdict
from dataclasses import dataclass, replace

from bot.core.data.changes import Change
from bot.core.data.packages import NewPackage
from bot.core.data.sweeps import SINGLE_BATCH_NAME, CheckResult
from bot.migrate.combine.bisection import Culprit, bisect
from bot.migrate.combine.checking import CombinedChecks
from bot.migrate.migration import Migration

UNDECIDED = "the suite fails, and so many changes break it that not every one could be tried"


@dataclass(frozen=True)
class CheckedGroup:
    """Changes that passed the checks together."""

    name: str
    changes: tuple[Change, ...]
    checks: tuple[CheckResult, ...]
    packages: tuple[NewPackage, ...] = ()


async def group_changes(migration: Migration, checks: CombinedChecks) -> list[CheckedGroup]:
    """Check each planned batch, and merge those that pass only together."""
    edits = migration.ledger.edits
    if migration.recipe.atomic or not edits:  # With no edits, the prepared change is published alone.
        groups = {SINGLE_BATCH_NAME: tuple(edits)}
    else:
        groups = await _group_as_planned(migration, checks)
    if not groups:
        return []
    uncovered = await checks.find_uncovered([change for group in groups.values() for change in group])
    return [
        CheckedGroup(name, group, await checks.results_with_coverage(group, uncovered))
        for name, group in groups.items()
    ]


async def lock_group(migration: Migration, group: CheckedGroup) -> CheckedGroup:
    """Return a group with the lock files that it was checked with, and the packages that it adds."""
    start, verifier = migration.plan.start, migration.verifier
    changes = await verifier.lock_batch(start.base, start.entries(group.changes), group.changes)
    for old, new in zip(group.changes, changes, strict=True):
        if new is not old:
            migration.ledger.replace([old], new)
    packages = await verifier.checks.packages.describe_new(start.base, start.entries(changes))
    return replace(group, changes=changes, packages=packages)


def describe_culprit(culprit: Culprit[Change, str]) -> str:
    other = culprit.conflicts_with
    return (f"Together with the change to {', '.join(other.files)}: " if other else "") + culprit.failure


async def _group_as_planned(migration: Migration, checks: CombinedChecks) -> dict[str, tuple[Change, ...]]:
    batch_of = {path: batch.name for batch in migration.plan.batches for path in batch.paths}
    planned = defaultdict(list)
    for change in migration.ledger.edits:
        paths = [*(site.path for site in change.sites), *change.files]
        # A later round's change to other files joins the first batch. Batches that need it are then merged.
        first = migration.plan.batches[0].name if migration.plan.batches else SINGLE_BATCH_NAME
        planned[next((batch_of[path] for path in paths if path in batch_of), first)].append(change)
    if len(planned) > 1 and migration.verifier.checks.has_suite:
        migration.run.note(f"Running the checks on each of the {len(planned):,} branches")
    found = await bisect(planned, checks.failure)
    for change in found.undecided:
        migration.ledger.fail(change, UNDECIDED)
    for culprit in found.culprits:
        migration.ledger.fail(culprit.change, describe_culprit(culprit))
    if found.atomic:
        migration.run.note("The branches fail alone and pass together, so they become one")
        return {SINGLE_BATCH_NAME: next(iter(found.groups.values()))}
    return found.groups
