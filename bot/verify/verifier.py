"""Verifies a change. Changes by agents, rules and repairs are all verified here."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from bot.core.data.changes import Change
from bot.core.data.recipes import Recipe
from bot.core.data.sweeps import CheckResult
from bot.git.refs import keep_blobs
from bot.git.repo import Repo
from bot.journal.checkpoints import Checkpoint
from bot.journal.journal import Journal
from bot.sites.matcher import Matcher
from bot.verify.checks.commands import Checks, FormatFailed
from bot.verify.gates import GateReport, Gates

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
    on_failed_check: Callable[[Change], None] | None = None
    """Called with each change that passed the gates and then failed a per-change check."""
    gates: Gates = field(init=False)

    def __post_init__(self) -> None:
        # Made at once, so that a wrong pattern or gate name is refused before any work.
        object.__setattr__(self, "gates", build_gates(self.repo, self.recipe))

    async def verify(self, draft: Change, *, trusted: bool = False) -> Change:
        """Format a draft, run the gates and the `{files}` checks on it, and save it. Return the result.

        Raises VerificationFailed. Commands get the network only for a `trusted` draft, which is one that the
        user's own rules made.
        """
        formatted = await self._format(draft, offline=not trusted)
        change = formatted or draft
        report = await self._require_gates(change)
        change = replace(change, exceptions=report.needed + report.for_checks)
        if formatted is None:  # The checks wait too, since they may expect formatted code.
            self.journal.checkpoints.put(_UNFORMATTED.of(change.id), True)
        elif not self.recipe.atomic:
            for result in await self.checks.run_file_checks(change.base, change.entries, offline=not trusted):
                if not result.passed:
                    if self.on_failed_check:
                        self.on_failed_check(change)
                    raise VerificationFailed(describe_failed_check(result))
        await save_change(self.repo, self.journal, change)
        return change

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
        await save_change(self.repo, journal, formatted)
        verdicts = [replace(verdict, change=formatted.id) for verdict in journal.verdicts(change.id)]
        journal.add_verdicts("formatter", verdicts)
        if not journal.approved(formatted.id):
            raise VerificationFailed("Once formatted, this is the same as a change that a reviewer rejected.")
        return formatted

    async def _format(self, change: Change, *, offline: bool) -> Change | None:
        try:
            entries = await self.checks.format(change.base, change.entries, offline=offline)
        except FormatFailed as error:
            raise VerificationFailed(f"The formatter failed:\n{error}") from error
        return None if entries is None else replace(change, entries=entries)

    async def run_gates(self, change: Change) -> GateReport:
        return await self.gates.run(change, tests_are_counted=self.checks.counts_tests)

    async def _require_gates(self, change: Change) -> GateReport:
        report = await self.run_gates(change)
        if report.failures:
            raise VerificationFailed("\n".join(map(str, report.failures)))
        return report


def build_gates(repo: Repo, recipe: Recipe) -> Gates:
    """Build the gates for a recipe, with its patterns for finding sites that a change leaves behind."""
    return Gates(repo, recipe, Matcher(recipe).sites if recipe.patterns or recipe.grep else None)


async def save_change(repo: Repo, journal: Journal, change: Change) -> None:
    """Record a change in the journal, and keep its blobs from git's garbage collection.

    The change must have passed the gates.
    """
    if journal.stored:  # A dry run leaves no ref behind.
        await keep_blobs(repo, journal.record.id, change.entries)
    journal.add_change(change)


def describe_failed_check(result: CheckResult) -> str:
    """Return the message that tells an author which check failed, with its output."""
    return f'The check "{result.command}" failed: {result.detail}\n{result.output}'.strip()
