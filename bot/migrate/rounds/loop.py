"""Repairs a migration's changes round by round, until they pass as a whole or nothing more can be tried."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NoReturn

from bot.core.data.changes import Change
from bot.core.errors import RunError
from bot.core.ids import digest
from bot.core.text.wording import counted
from bot.migrate.combine.checking import CombinedChecks
from bot.migrate.ledger import LedgerSnapshot
from bot.migrate.migration import Migration
from bot.migrate.rounds.problems import (
    Problem,
    assign_failed_sites,
    assign_new_sites,
    assign_remaining_sites,
    complete_approved,
    find_culprits,
    find_overlaps,
)
from bot.migrate.rounds.repair import Feedback, FeedbackKind, repair
from bot.migrate.rounds.rescan import describe_remaining, rescan_result

MAX_ROUNDS = {
    FeedbackKind.NEW_SITES: 10,
    FeedbackKind.SITES_REMAIN: 2,
    FeedbackKind.WHOLE_FAILED: 5,
    FeedbackKind.CHECK_FAILED: 2,
}
PHASES = {
    FeedbackKind.OVERLAP: "Join",
    FeedbackKind.NEW_SITES: "New errors",
    FeedbackKind.WHOLE_FAILED: "Last step",
    FeedbackKind.LAST_STEP: "Last step",
}
FAILURE_LINES = 12


class AtomicMigrationFailed(RunError):
    """The changes of an atomic migration do not pass as a whole, so none is published."""

    def __init__(self, failure: str, commit: str) -> None:
        self.failure, self.commit = failure, commit
        lines = failure.splitlines()
        self.reason = lines[0]
        super().__init__(
            "\n".join(
                ["The changes must pass together and do not, so there is no branch.", *lines[:FAILURE_LINES]]
            )
            + f"\nTo finish it by hand: git switch -c NAME {commit[:12]}"
        )


async def run_rounds(migration: Migration, checks: CombinedChecks) -> None:
    """Pay for repairs until the approved changes leave no listed site and pass the checks together.

    A change that cannot be repaired is dropped. In an atomic migration, it raises AtomicMigrationFailed.
    """
    finder = _ProblemFinder(migration, checks)
    while problems := await finder.find_next():
        await _repair_all(migration, problems)
        await resolve_overlaps(migration)


async def resolve_overlaps(migration: Migration) -> None:
    """Have each change that shares a file with an earlier one made again on top of it."""
    while problems := list(find_overlaps(migration.ledger.edits)):
        await _repair_all(migration, problems)


async def retry_failed_sites(migration: Migration) -> None:
    """Give the sites that failed one more try, by an agent that sees all the other changes."""
    if migration.run.session.model and (problems := await assign_failed_sites(migration)):
        await _repair_all(migration, problems)
        await resolve_overlaps(migration)


async def _repair_all(migration: Migration, problems: Sequence[Problem]) -> None:
    tasks = [await repair(migration, problem.change, problem.feedback) for problem in problems]
    await migration.run_tasks(tasks, PHASES.get(problems[0].feedback.kind, "Repair"))


class _ProblemFinder:
    """Chooses each round's work. It goes on to the next remedy when one has stopped making progress.

    The remedies for a failing check are, in order: errors go to the files that they name, one agent works on
    the whole result, and bisection finds the changes to repair or drop.
    """

    def __init__(self, migration: Migration, checks: CombinedChecks) -> None:
        self._migration = migration
        self._checks = checks
        self._rounds: Counter[FeedbackKind] = Counter()
        self._seen: set[str] = set()
        self._before_remedies: LedgerSnapshot | None = None
        self._known_good: dict[str, Change] = {}
        self._bisecting = False
        self._verdicts_before_last_step: int | None = None

    async def find_next(self) -> list[Problem]:
        """Return the problems to repair next, or none if the migration is finished."""
        while problems := await self._find_problems():
            kind = problems[0].feedback.kind
            if kind not in (FeedbackKind.SITES_REMAIN, FeedbackKind.CHECK_FAILED) or self._use_round(kind):
                return problems
            if self._migration.recipe.atomic:
                await self._give_up(problems[0].feedback.text)
            for problem in problems:
                self._migration.ledger.fail(problem.change, problem.feedback.text)
        return []

    async def _find_problems(self) -> list[Problem]:
        migration = self._migration
        if migration.recipe.atomic and migration.run.stopped and self._rounds:
            raise migration.run.stopped
        return (
            await complete_approved(migration)
            or await self._find_listed_sites()
            or await self._find_check_failures()
            or await self._find_last_step()
        )

    async def _find_listed_sites(self) -> list[Problem]:
        """Ask the `--sites-from` command again. The gates have already held each change to a pattern."""
        migration = self._migration
        if not (command := migration.recipe.site_command):
            return []
        sites = (await rescan_result(migration)).unexplained
        edited = {path for change in migration.ledger.edits for path in change.files}
        new = await assign_new_sites(migration, [site for site in sites if site.path not in edited])
        if new and self._use_round(FeedbackKind.NEW_SITES, _identify_sites(new)):
            return new
        remaining = await assign_remaining_sites(migration, sites)
        exhausted = self._rounds[FeedbackKind.SITES_REMAIN] >= MAX_ROUNDS[FeedbackKind.SITES_REMAIN]
        if sites and migration.recipe.atomic and (exhausted or not remaining):
            failure = describe_remaining(command, sites)
            return await self._hand_to_finisher(failure) or await self._give_up(failure)
        return remaining

    async def _find_check_failures(self) -> list[Problem]:
        migration, ledger = self._migration, self._migration.ledger
        if migration.recipe.atomic or (self._can_pay and migration.may_widen and not self._bisecting):
            if not (failure := await self._checks.find_failure(ledger.edits)):
                return []
            self._before_remedies = self._before_remedies or ledger.take_snapshot()
            errors = await assign_new_sites(migration, failure.errors)
            if errors and self._use_round(FeedbackKind.NEW_SITES, _identify_sites(errors)):
                count = counted(len(failure.errors), "error")
                migration.run.note(f"The checks report {count}, to be fixed next")
                return errors
            if problems := await self._hand_to_finisher(failure.text, failure.failing_tests):
                return problems
            if migration.recipe.atomic:
                await self._give_up(failure.text)
            # Repairs that did not help must not tie good changes to the bad ones.
            ledger.restore(self._before_remedies)
        self._bisecting = True
        return await find_culprits(migration, self._checks, self._known_good)

    async def _hand_to_finisher(self, failure: str, failing_tests: Sequence[str] = ()) -> list[Problem]:
        # Times, addresses and line numbers differ between runs that fail in the same way.
        identity = sorted(failing_tests), sorted(re.sub(r"0x[0-9a-f]+|\d+", "0", failure).splitlines())
        if not self._use_round(FeedbackKind.WHOLE_FAILED, identity):
            return []
        self._migration.run.note("The checks still fail. One agent now works on the whole change")
        whole = Change(await self._migration.commit_edits(), ())
        return [Problem(whole, Feedback(FeedbackKind.WHOLE_FAILED, failure))]

    async def _find_last_step(self) -> list[Problem]:
        """An atomic migration may need an edit that belongs to no site, even if the checks pass without."""
        migration, ledger = self._migration, self._migration.ledger
        if (
            not (migration.recipe.atomic and migration.run.session.model)
            or self._rounds[FeedbackKind.WHOLE_FAILED]
            or migration.verifier.checks.base_fails  # To make them pass was the whole goal.
        ):
            return []
        if self._verdicts_before_last_step is None:
            self._verdicts_before_last_step = len(ledger.verdicts)
            self._rounds[FeedbackKind.LAST_STEP] += 1
            migration.run.note("One agent now reads the whole change, and does what is still missing")
            return [Problem(Change(await migration.commit_edits(), ()), Feedback(FeedbackKind.LAST_STEP))]
        verdicts = ledger.verdicts[self._verdicts_before_last_step :]
        if any(verdict.approved for verdict in verdicts):
            return []
        if verdicts:
            await self._give_up(f"A reviewer rejected its last step: {verdicts[-1].reason}")
        if not migration.verifier.checks.has_suite:
            await self._give_up("Its last step was not finished, and no check shows that none is needed.")
        migration.run.note("The last step was not finished. The checks pass without it.")
        return []

    @property
    def _can_pay(self) -> bool:
        return self._migration.run.session.model is not None

    def _use_round(self, kind: FeedbackKind, problem: object = None) -> bool:
        """Count a round of this kind, unless none is left or one has already met the same `problem`."""
        identity = digest(kind, problem)
        if (
            not self._can_pay
            or self._rounds[kind] >= MAX_ROUNDS[kind]
            or (problem and identity in self._seen)
        ):
            return False
        self._rounds[kind] += 1
        self._seen.add(identity)
        return True

    async def _give_up(self, failure: str) -> NoReturn:
        migration = self._migration
        if migration.run.stopped:
            raise migration.run.stopped
        raise AtomicMigrationFailed(
            failure, await migration.commit_edits(f"Unfinished: {migration.recipe.goal}")
        )


def _identify_sites(problems: Sequence[Problem]) -> list[tuple[str, str]]:
    return sorted((site.path, site.shape) for problem in problems for site in problem.change.sites)
