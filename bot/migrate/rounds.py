"""The rounds after the first: find what is wrong with the changes as a whole, and have it repaired."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bot.core.data.changes import By, Change
from bot.core.data.sweeps import SINGLE_BATCH_NAME
from bot.core.errors import RunError
from bot.migrate.combine.bisection import bisect
from bot.migrate.combine.checking import CombinedChecks
from bot.migrate.combine.groups import UNDECIDED, describe_culprit
from bot.migrate.migration import Migration
from bot.migrate.repair import Feedback, FeedbackKind, repair
from bot.migrate.rescan import describe_remaining, find_remaining_sites
from bot.verify.verifier import VerificationFailed

MAX_REPAIRS = 2
"""For each kind of feedback."""
MAX_LAST_STEPS = 5
FAILURE_LINES = 12


@dataclass(frozen=True)
class Problem:
    change: Change
    feedback: Feedback


class AtomicMigrationFailed(RunError):
    """The changes of an atomic migration do not pass as a whole, so none is published."""

    def __init__(self, failure: str, commit: str) -> None:
        lines = failure.splitlines()
        self.reason = lines[0]
        super().__init__(
            "\n".join(["The atomic sweep does not pass, so it has no branch.", *lines[:FAILURE_LINES]])
            + f"\nTo finish it by hand: git switch -c NAME {commit[:12]}"
        )


async def resolve_overlaps(migration: Migration) -> None:
    """Have each change that shares a file with an earlier one made again on top of it."""
    while problems := list(find_overlaps(migration.ledger.edits)):
        await _repair_all(migration, problems, "Join")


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


async def repair_until_passing(migration: Migration, checks: CombinedChecks) -> None:
    """Repair or drop changes until the approved ones leave no listed site and pass the checks together."""
    known_good: dict[str, Change] = {}
    rounds: Counter[FeedbackKind] = Counter()
    while problems := (
        await _format_approved(migration)
        or await _find_unfinished(migration)
        or await _find_culprits(migration, checks, known_good)
    ):
        kind = problems[0].feedback.kind
        rounds[kind] += 1
        if migration.run.session.model and rounds[kind] <= MAX_REPAIRS:
            await _repair_all(migration, problems, "Repair")
            await resolve_overlaps(migration)
        else:
            for problem in problems:
                migration.ledger.fail(problem.change, problem.feedback.text)


async def finish_atomic(migration: Migration, checks: CombinedChecks) -> None:
    """Have an author do what belongs to no site, and mend what fails. Raises unless the whole then passes."""
    run = migration.run
    failure = await _check_whole(migration, checks)
    for step in range(MAX_LAST_STEPS if run.session.model else 0):
        if step and not failure:
            break
        feedback = (
            Feedback(FeedbackKind.WHOLE_FAILED, failure) if failure else Feedback(FeedbackKind.LAST_STEP)
        )
        verdicts_before = len(migration.ledger.verdicts)
        whole = Change(await migration.commit_edits(), ())
        made = await _repair_all(migration, [Problem(whole, feedback)], "Last step")
        if run.stopped:
            raise run.stopped
        if not made:
            failure = failure or _judge_missing_step(migration, verdicts_before)
        if not (made and made[0].entries):
            break
        failure = await _check_whole(migration, checks)
    if failure:
        raise AtomicMigrationFailed(
            failure, await migration.commit_edits(f"Unfinished: {migration.recipe.goal}")
        )


async def _repair_all(migration: Migration, problems: Sequence[Problem], phase: str) -> list[Change]:
    tasks = [await repair(migration, problem.change, problem.feedback) for problem in problems]
    return await migration.run_tasks(tasks, phase)


async def _format_approved(migration: Migration) -> list[Problem]:
    """Run a formatter that had to wait for the review. Return the changes on which it failed."""

    async def format_one(change: Change) -> Problem | None:
        try:
            formatted = await migration.verifier.format_approved(change)
        except VerificationFailed as failure:
            return Problem(change, Feedback(FeedbackKind.CHECK_FAILED, str(failure)))
        if formatted.id != change.id:
            migration.ledger.replace(change, formatted)
        return None

    changes = migration.ledger.edits if migration.recipe.format else []
    return [problem for problem in await asyncio.gather(*map(format_one, changes)) if problem]


async def _find_unfinished(migration: Migration) -> list[Problem]:
    """Return the changes in whose files the `--sites-from` command still lists sites."""
    if not (command := migration.recipe.sites_from):
        return []
    edits = migration.ledger.edits
    remaining = defaultdict(list)
    for site in await find_remaining_sites(migration, edits):
        remaining[site.path].append(site)
    return [
        Problem(change, Feedback(FeedbackKind.SITES_REMAIN, describe_remaining(command, sites)))
        for change in edits
        if (sites := [site for path in change.files for site in remaining[path]])
    ]


async def _find_culprits(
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
    found = await bisect(
        {SINGLE_BATCH_NAME: [change for change in edits if change.id not in known_good]},
        lambda changes, confirm: checks.failure([*applied, *changes], confirm),
    )
    known_good |= {change.id: change for group in found.groups.values() for change in group}
    blamed = []
    for change in found.undecided:
        if change.by is By.RULE and migration.run.session.model:  # No author has had a try at it.
            blamed.append((change, f"{UNDECIDED}\nThis one may not be at fault. Together: {found.failure}"))
        else:
            ledger.fail(change, UNDECIDED)
    blamed += [(culprit.change, describe_culprit(culprit)) for culprit in found.culprits]
    return [Problem(change, Feedback(FeedbackKind.CHECK_FAILED, text)) for change, text in blamed]


async def _check_whole(migration: Migration, checks: CombinedChecks) -> str | None:
    """Return what is wrong with the approved changes as a whole, or None."""
    if unformatted := await _format_approved(migration):
        unfinished = await migration.commit_edits(f"Unfinished: {migration.recipe.goal}")
        raise AtomicMigrationFailed(unformatted[0].feedback.text, unfinished)
    edits = migration.ledger.edits
    if (command := migration.recipe.sites_from) and (sites := await find_remaining_sites(migration, edits)):
        return describe_remaining(command, sites)
    return await checks.failure(edits)


def _judge_missing_step(migration: Migration, verdicts_before: int) -> str | None:
    """Return why the migration fails without its last step. Only a passing suite can stand in for one."""
    if verdicts := migration.ledger.verdicts[verdicts_before:]:
        return f"A reviewer rejected its last step: {verdicts[-1].reason}"
    if not migration.verifier.checks.has_suite:
        return "Its last step was not finished, and no suite shows that none is needed."
    migration.run.note("The last step was not finished. The checks pass without it.")
    return None
