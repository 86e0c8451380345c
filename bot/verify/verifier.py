"""Verifies a change. Those of agents, rules and repairs all come through here."""

from dataclasses import replace

from bot.core.changes import Change
from bot.core.recipes import Recipe
from bot.core.sweeps import CheckResult
from bot.git.refs import keep
from bot.git.repo import Repo
from bot.journal.journal import Journal
from bot.sandbox.commands import Commands
from bot.sites.matcher import Matcher
from bot.verify.checks.commands import Checks, FormatFailed
from bot.verify.gates import Gates
from bot.workspace.checkouts import Checkouts


class Unverified(Exception):
    """A change failed a gate or a check. The message is for its author."""


class Verifier:
    def __init__(
        self,
        repo: Repo,
        checkouts: Checkouts,
        commands: Commands,
        journal: Journal,
        recipe: Recipe,
        base: str,
    ) -> None:
        self._repo, self._journal = repo, journal
        self.follow(recipe)
        self.checks = Checks(repo, checkouts, commands, recipe, base)
        self.failed_alone: dict[tuple[str, ...], Change] = {}
        """By its sites' ids, the first change that passed the gates and then failed a per-change check."""

    def follow(self, recipe: Recipe) -> None:
        """For a sweep that has since found its patterns, or has gone atomic."""
        self.gates, self._atomic = gates_for(self._repo, recipe), recipe.atomic

    async def verify(self, draft: Change, *, trusted: bool = False) -> Change:
        """Formats the draft, and journals it if it then passes the gates and the per-change checks.

        Commands get the network only for a `trusted` draft, which is one that the user's own rules made.
        """
        formatted = await self._format(draft, offline=not trusted)
        change = formatted or draft
        await self._require_gates(change)
        if formatted is None:  # The checks wait too, since they may expect formatted code.
            self._journal.facts.put(_unformatted(change), True)
        elif not self._atomic:
            for result in await self.checks.on_change(change.base, change.entries, offline=not trusted):
                if not result.passed:
                    self.failed_alone.setdefault(tuple(site.id for site in change.sites), change)
                    raise Unverified(failure_of(result))
        await record(self._repo, self._journal, change)
        return change

    async def format_approved(self, change: Change) -> Change:
        """Runs a formatter that had to wait for the review. Its result keeps the change's verdicts."""
        journal = self._journal
        if not (journal.facts.get(_unformatted(change), bool) and journal.approved(change.id)):
            return change
        formatted = await self._format(change, offline=False) or change
        if formatted.id == change.id:
            journal.facts.drop(_unformatted(change))
            return change
        await self._require_gates(formatted)
        await record(self._repo, journal, formatted)
        verdicts = [replace(verdict, change=formatted.id) for verdict in journal.verdicts(change.id)]
        journal.add_verdicts("formatter", verdicts)
        if not journal.approved(formatted.id):
            raise Unverified("Once formatted, this is the same as a change that a reviewer rejected.")
        return formatted

    async def _format(self, change: Change, *, offline: bool) -> Change | None:
        try:
            entries = await self.checks.format(change.base, change.entries, offline=offline)
        except FormatFailed as error:
            raise Unverified(f"The formatter failed:\n{error}") from error
        return None if entries is None else replace(change, entries=entries)

    async def _require_gates(self, change: Change) -> None:
        if failures := await self.gates.failures(change):
            raise Unverified("\n".join(map(str, failures)))


def _unformatted(change: Change) -> str:
    return f"unformatted {change.id}"


def gates_for(repo: Repo, recipe: Recipe) -> Gates:
    return Gates(repo, recipe, Matcher(recipe).sites if recipe.patterns or recipe.grep else None)


async def record(repo: Repo, journal: Journal, change: Change) -> None:
    """Only for a change that has passed its gates."""
    if journal.stored:  # A dry run leaves no ref behind.
        await keep(repo, journal.record.id, change.entries)
    journal.add_change(change)


def failure_of(result: CheckResult) -> str:
    return f'The check "{result.command}" failed: {result.detail}\n{result.output}'.strip()
