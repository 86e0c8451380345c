"""Verifies a change. Changes by agents, rules and repairs are all verified here."""

import asyncio
from collections.abc import Awaitable, Callable, Container, Sequence
from dataclasses import dataclass, field, replace

from bot.core.data.changes import Change, Entry, combine_entries, list_exceptions, stack_changes
from bot.core.data.recipes import Recipe
from bot.core.data.sweeps import CheckResult
from bot.core.text.terminal import quote_command
from bot.git.refs import keep_blobs
from bot.git.repo import Repo
from bot.journal.checkpoints import Checkpoint
from bot.journal.journal import Journal
from bot.sites.matcher import Matcher
from bot.verify.checks.commands import Checks, FormatFailed
from bot.verify.checks.excerpts import excerpt_output
from bot.verify.checks.outcomes import describe_exit
from bot.verify.checks.runner import SetupFailed
from bot.verify.gates import GateFailure, GateReport, Gates
from bot.verify.packages.locking import LockFailed
from bot.verify.packages.manifests import is_manifest
from bot.verify.packages.sources import find_package_failures
from bot.verify.reproductions import RegressionTests

CHANGES_AT_ONCE = 16
CHANGES_PER_COMMIT = 200
_UNFORMATTED = Checkpoint("unformatted {}", bool)
"""By a change's id, whether its formatter has to wait for the review."""


class VerificationFailed(Exception):
    """A change failed a gate or a check. The message is written for the change's author."""


@dataclass(frozen=True)
class Verifier:
    """Applies one recipe's formatter, gates and `{files}` checks to changes."""

    repo: Repo
    journal: Journal
    recipe: Recipe
    checks: Checks
    regression_tests: RegressionTests | None = None
    more_gates: Callable[[Change], Awaitable[list[GateFailure]]] | None = None
    """Gates that only one job has. They take no exception."""
    gates: Gates = field(init=False)

    def __post_init__(self) -> None:
        # Made at once, so that a wrong pattern or gate name is refused before any work.
        object.__setattr__(self, "gates", build_gates(self.repo, self.recipe))

    async def verify(self, draft: Change, *, trusted: bool = False) -> Change:
        """Format a draft, run the gates and the `{files}` checks on it, and save it. Return the result.

        Raises VerificationFailed. Commands get the network only for a `trusted` draft, which is one that the
        user's own rules made. If the draft changes dependencies, they wait for the review.
        """
        (result,) = await self.verify_each([draft], trusted=trusted)
        if isinstance(result, VerificationFailed):
            raise result
        return result

    async def verify_each(
        self, drafts: Sequence[Change], *, trusted: bool = False, gated: Container[str] = ()
    ) -> list[Change | VerificationFailed]:
        """Verify drafts that have one base and share no file. Return each one's result or failure.

        The `{files}` checks run once on all of them, and on each alone only if that fails. `gated` has the
        ids of those that have already passed the gates.
        """
        results = await _attempt_each(lambda draft: self._format_and_gate(draft, trusted, gated), drafts)
        ready = [each for each in results if isinstance(each, Change) and self._can_check(each)]
        passed = len(ready) > 1 and not await self._find_failed_check(ready, trusted)

        async def check(change: Change) -> Change:
            if (
                not passed
                and self._can_check(change)
                and (failure := await self._find_failed_check([change], trusted))
            ):
                raise VerificationFailed(describe_failed_check(failure))
            return change

        checked = await _attempt_each(check, [each for each in results if isinstance(each, Change)])
        await save_change(self.repo, self.journal, *(each for each in checked if isinstance(each, Change)))
        in_turn = iter(checked)
        return [next(in_turn) if isinstance(each, Change) else each for each in results]

    async def _format_and_gate(self, draft: Change, trusted: bool, gated: Container[str]) -> Change:
        if self.regression_tests:
            draft = await self.regression_tests.add_to(draft)
        if not trusted and (
            failures := await find_package_failures(self.repo, draft.entries, self.recipe.allow)
        ):
            raise VerificationFailed("\n".join(map(str, failures)))
        waits = await self.checks.packages.changes_dependencies(draft.base, draft.entries)
        formatted = None if waits else await self._format(draft, offline=not trusted)
        change = formatted or draft
        if self.more_gates or change.id not in gated:
            report = await self._require_gates(change)
            change = replace(change, exceptions=report.needed + report.for_checks)
        if self.regression_tests:
            await _require_passing(self.regression_tests, change)
        if formatted is None:
            self.journal.checkpoints.put(_UNFORMATTED.of(change.id), True)
        return change

    def _can_check(self, change: Change) -> bool:
        """Tell whether the `{files}` checks apply now. They wait for a formatter that has to wait."""
        if self.recipe.atomic or not self.recipe.checks:
            return False
        return not self.journal.checkpoints.get(_UNFORMATTED.of(change.id))

    async def _find_failed_check(self, changes: Sequence[Change], trusted: bool) -> CheckResult | None:
        results = await self.checks.run_file_checks(
            changes[0].base, stack_changes(changes), list_exceptions(changes), offline=not trusted
        )
        return next((result for result in results if not result.passed), None)

    async def format_approved(self, change: Change) -> Change:
        """Format an approved change if its formatter had to wait for the review, and return the result.

        The formatted change passes the gates again, and keeps the reviewers' verdicts.
        """
        journal = self.journal
        if not (journal.checkpoints.get(_UNFORMATTED.of(change.id)) and journal.approved(change.id)):
            return change
        formatted = await self._format(change, offline=False) or change
        if formatted.id == change.id:
            journal.checkpoints.drop(_UNFORMATTED.of(change.id))
            return change
        await self._require_gates(formatted)
        return await self._carry_approval(change, formatted, "formatter")

    def carry_waiting_formatter(self, part: Change, merged: Change) -> None:
        """Have `format_approved` format a merged change, if the formatter has yet to run on a part of it."""
        if self.journal.checkpoints.get(_UNFORMATTED.of(part.id)):
            self.journal.checkpoints.put(_UNFORMATTED.of(merged.id), True)

    async def lock_approved(self, change: Change) -> Change:
        """Return an approved first step with its lock files up to date. Raises VerificationFailed."""
        return await self._add_locks(change, change.base, change.entries, unfinished=True)

    async def lock_batch(
        self, base: str, entries: Sequence[Entry], changes: Sequence[Change]
    ) -> tuple[Change, ...]:
        """Return a batch's changes with the lock files that its checks ran with. `entries` are all its edits.

        They join the last change that edits a manifest.
        """
        if not changes:
            return ()
        last = next((each for each in reversed(changes) if any(map(is_manifest, each.files))), changes[-1])
        locked = await self._add_locks(last, base, entries, unfinished=False)
        return tuple(locked if each is last else each for each in changes)

    async def _add_locks(
        self, change: Change, base: str, entries: Sequence[Entry], *, unfinished: bool
    ) -> Change:
        assert self.journal.approved(change.id), "locking uses the network"
        try:
            locks = await self.checks.packages.lock(base, entries, unfinished=unfinished)
        except LockFailed as error:
            raise VerificationFailed(f"{error}\n{excerpt_output(error.done.output)}".strip()) from error
        if not locks:
            return change
        locked = replace(change, entries=combine_entries(change.entries, locks))
        return await self._carry_approval(change, locked, "package manager")

    async def _carry_approval(self, approved: Change, result: Change, tool: str) -> Change:
        """Save what a tool made of an approved change, and give it that change's verdicts."""
        await save_change(self.repo, self.journal, result)
        verdicts = [replace(verdict, change=result.id) for verdict in self.journal.verdicts(approved.id)]
        self.journal.add_verdicts(tool, verdicts)
        if not self.journal.approved(result.id):
            raise VerificationFailed(
                f"After the {tool}, this is the same as a change that a reviewer rejected."
            )
        return result

    async def _format(self, change: Change, *, offline: bool) -> Change | None:
        """Return the change after the user's formatter, or None if that must wait for the review."""
        try:
            entries = await self.checks.format(change.base, change.entries, offline=offline)
        except FormatFailed as error:
            raise VerificationFailed(f"The formatter failed:\n{error}") from error
        if entries == change.entries:
            return change
        return None if entries is None else replace(change, entries=entries)

    async def run_gates(self, change: Change) -> GateReport:
        report = await self.gates.run(change, tests_are_counted=self.checks.counts_tests)
        more = await self.more_gates(change) if self.more_gates else []
        return replace(report, failures=[*report.failures, *more])

    async def _require_gates(self, change: Change) -> GateReport:
        report = await self.run_gates(change)
        if report.failures:
            raise VerificationFailed("\n".join(map(str, report.failures)))
        return report


async def _require_passing(tests: RegressionTests, change: Change) -> None:
    for test in tests.list_for(change):
        try:
            done = await tests.runner.run(test, change.base, change.entries)
        except SetupFailed as error:
            raise VerificationFailed(str(error)) from error
        if done.code != 0:
            result = CheckResult(test.command, False, describe_exit(done), excerpt_output(done.output))
            raise VerificationFailed(f"{describe_failed_check(result)}\n\n{test.path} holds:\n{test.content}")


async def _attempt_each(
    step: Callable[[Change], Awaitable[Change]], changes: Sequence[Change]
) -> list[Change | VerificationFailed]:
    async def attempt(change: Change) -> Change | VerificationFailed:
        try:
            return await step(change)
        except VerificationFailed as failure:
            return failure

    results: list[Change | VerificationFailed] = []
    for first in range(0, len(changes), CHANGES_AT_ONCE):
        results += await asyncio.gather(*map(attempt, changes[first : first + CHANGES_AT_ONCE]))
    return results


def build_gates(repo: Repo, recipe: Recipe) -> Gates:
    """Build the gates for a recipe, with its patterns for finding sites that a change leaves behind."""
    return Gates(repo, recipe, Matcher(recipe).exact_sites if recipe.patterns or recipe.grep else None)


async def save_change(repo: Repo, journal: Journal, *changes: Change) -> None:
    """Record changes in the journal, and keep their blobs from git's garbage collection.

    The changes must have passed the gates.
    """
    for first in range(0, len(changes), CHANGES_PER_COMMIT):
        some = changes[first : first + CHANGES_PER_COMMIT]
        if journal.stored:  # A dry run leaves no ref behind.
            await keep_blobs(repo, journal.record.id, (entry for each in some for entry in each.entries))
        journal.add_change(*some)
        await asyncio.sleep(0)


def describe_failed_check(result: CheckResult) -> str:
    """Return the message that tells an author which check failed, with its output."""
    return f"The check {quote_command(result.command)} failed: {result.detail}\n{result.output}".strip()
