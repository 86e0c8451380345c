"""Finds what is wrong with the approved changes as a whole, and which change each problem belongs to."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from bot.core.data.changes import By, Change, Entry, empty_change
from bot.core.data.sites import Site
from bot.core.data.sweeps import SINGLE_BATCH_NAME
from bot.git.content.commits import commit
from bot.migrate.combine.bisection import bisect
from bot.migrate.combine.checking import CombinedChecks
from bot.migrate.combine.groups import UNDECIDED, describe_culprit
from bot.migrate.migration import Migration
from bot.migrate.rounds.repair import Feedback, FeedbackKind
from bot.migrate.rounds.rescan import describe_remaining
from bot.sites.units import group_into_units
from bot.verify.verifier import VerificationFailed


@dataclass(frozen=True)
class Problem:
    """An approved change that must be repaired, and what to tell its author."""

    change: Change
    feedback: Feedback


def find_overlaps(changes: Sequence[Change]) -> Iterator[Problem]:
    """Yield changes that share a file with earlier ones. None appears twice, so all can be redone at once."""
    first_editor: dict[str, Change] = {}
    taken: set[str] = set()
    for change in changes:
        earlier = {first_editor[path].id: first_editor[path] for path in change.files if path in first_editor}
        if not earlier:
            first_editor |= dict.fromkeys(change.files, change)
        elif taken.isdisjoint(earlier):
            taken.update(earlier)
            yield Problem(change, Feedback(FeedbackKind.OVERLAP, overlaps=tuple(earlier.values())))


async def complete_approved(migration: Migration) -> list[Problem]:
    """Run what had to wait for the review, such as a formatter. Return the changes on which it failed."""

    async def complete(change: Change) -> Problem | None:
        try:
            completed = await migration.verifier.format_approved(change)
        except VerificationFailed as failure:
            return Problem(change, Feedback(FeedbackKind.CHECK_FAILED, str(failure)))
        if completed.id != change.id:
            migration.ledger.replace([change], completed)
        return None

    changes = migration.ledger.edits if migration.recipe.format else []
    return [problem for problem in await asyncio.gather(*map(complete, changes)) if problem]


async def assign_new_sites(migration: Migration, sites: Sequence[Site]) -> list[Problem]:
    """Return a problem for each file with such sites in the result, apart from files that are not ours."""
    result = await migration.commit_edits()
    return [
        Problem(empty_change(result, [unit]), Feedback(FeedbackKind.NEW_SITES))
        for unit in group_into_units(sites)
        if migration.may_edit(unit.path)
    ]


async def assign_remaining_sites(migration: Migration, sites: Sequence[Site]) -> list[Problem]:
    """Return the changes in whose files the `--sites-from` command still lists these sites."""
    by_path = defaultdict(list)
    for site in sites:
        by_path[site.path].append(site)
    return [
        Problem(
            await _rebase_on_others(migration, change),
            Feedback(FeedbackKind.SITES_REMAIN, describe_remaining(migration.recipe.site_command or "", own)),
        )
        for change in migration.ledger.edits
        if (own := [site for path in change.files for site in by_path[path]])
    ]


async def assign_failed_sites(migration: Migration) -> list[Problem]:
    """Return a problem for each file whose author failed, on the result of all the others."""
    ledger, result = migration.ledger, await migration.commit_edits()
    edited = {path for change in ledger.edits for path in change.files}
    failed = [site for site in migration.plan.found.sites if site.id in ledger.failures]
    return [
        Problem(
            empty_change(result, [unit]),
            Feedback(FeedbackKind.FAILED_ALONE, ledger.failures[unit.sites[0].id]),
        )
        for unit in group_into_units(failed)
        if unit.path not in edited
    ]


async def find_culprits(
    migration: Migration, checks: CombinedChecks, known_good: dict[str, Change]
) -> list[Problem]:
    """Bisect for the changes that break the checks, and add the others to `known_good`.

    Those stay applied in later rounds, so that a repair costs suite runs only for the repaired changes.
    """
    ledger = migration.ledger
    if not all(map(ledger.is_approved, known_good)):
        known_good.clear()
    applied = list(known_good.values())
    # A wrong rule is wrong many times, which must not use up the runs before the authors' changes are tried.
    edits = sorted(ledger.edits, key=lambda change: change.by is By.RULE)
    suspects = [change for change in edits if change.id not in known_good]
    if suspects and await checks.failure(edits, retry=False):
        checks.announce_bisection(len(suspects))

    async def try_changes(changes: Sequence[Change], confirm: bool) -> str | None:
        failure = await checks.failure([*applied, *changes], confirm)
        if len(changes) < len(suspects):
            outcome = "fail" if failure else "pass"
            migration.run.note(
                f"  With {len(changes):,} of the {len(suspects):,} changes, the checks {outcome}"
            )
        return failure

    found = await bisect({SINGLE_BATCH_NAME: suspects}, try_changes)
    known_good |= {change.id: change for group in found.groups.values() for change in group}
    blamed = []
    for change in found.undecided:
        if change.by is By.RULE and migration.run.session.model:  # No author has had a try at it.
            blamed.append((change, f"{UNDECIDED}\nThis one may not be at fault. Together: {found.failure}"))
        else:
            ledger.fail(change, UNDECIDED)
    blamed += [(culprit.change, describe_culprit(culprit)) for culprit in found.culprits]
    passing = await migration.commit_changes(list(known_good.values())) if blamed else ""
    return [
        Problem(replace(change, base=passing), Feedback(FeedbackKind.CHECK_FAILED, text))
        for change, text in blamed
    ]


async def _rebase_on_others(migration: Migration, change: Change) -> Change:
    """Return the change on a commit that has all the other edits, so that its author sees those too."""
    undo = [Entry(entry.path, entry.new, entry.old) for entry in change.entries]
    return replace(
        change, base=await commit(migration.run.repo, await migration.commit_edits(), undo, "The rest")
    )
