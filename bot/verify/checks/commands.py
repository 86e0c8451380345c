"""Runs the user's checks, formatter and prepare command for one migration."""

import asyncio
import re
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial

from bot.core.data.changes import Entry, combine_entries
from bot.core.data.recipes import Recipe
from bot.core.data.sweeps import CheckResult
from bot.core.errors import Refused
from bot.core.process import ProcessResult
from bot.core.text.terminal import quote_command
from bot.core.text.wording import join_first
from bot.git.repo import Repo
from bot.journal.checkpoints import CheckpointStore
from bot.journal.journal import Journal
from bot.sandbox.commands import CommandRunner
from bot.verify.checks.excerpts import excerpt_output
from bot.verify.checks.offline import OfflinePolicy
from bot.verify.checks.outcomes import CheckRun, describe_exit
from bot.verify.checks.retries import run_files_check
from bot.verify.checks.runner import CheckRunner, SetupFailed
from bot.verify.checks.suites.baselines import BaselineMemory
from bot.verify.checks.suites.suite import Exceptions, Suite
from bot.verify.checks.suites.targets import Target
from bot.verify.checks.templates import FILES, split_file_list
from bot.verify.lost_tests.trial import Trial
from bot.verify.packages.locking import LockFailed
from bot.verify.packages.manifests import needs_install
from bot.workspace.checkouts import Checkout, CheckoutPool

MAX_LISTING_BYTES = 64 << 20
_PROGRAM = re.compile(r"\s*([\w./-]+)\s")

Entries = Sequence[Entry]


class FormatFailed(Exception):
    """The formatter, or the setup before it, failed. `output` says how."""

    def __init__(self, output: str) -> None:
        super().__init__(output)
        self.output = output


class Checks:
    """Runs a recipe's commands on a base commit with changed files (`entries`) applied to it.

    A check with `{files}` runs on each change. Any other check is a suite, and runs on a batch of changes.
    """

    def __init__(
        self,
        repo: Repo,
        checkouts: CheckoutPool,
        commands: CommandRunner,
        recipe: Recipe,
        note: Callable[[str], None],
        memory: CheckpointStore,
        journal: Journal,
    ) -> None:
        self._repo = repo
        self._commands = commands
        self._recipe = recipe
        self._note = note
        self._runner = CheckRunner(repo, checkouts, commands, recipe, journal)
        self.packages = self._runner.packages
        self.find_installation = self._runner.find_installation
        self._offline = OfflinePolicy(repo, self._runner, has_setup=bool(recipe.setup))
        self._memory = BaselineMemory(memory, repo, commands, recipe.setup)
        self._per_change = [check for check in recipe.checks if FILES in check]
        self.suite_commands = [check for check in recipe.checks if FILES not in check]
        self.has_suite = bool(self.suite_commands)
        self.base_fails = False
        """Whether a suite fails on the base, and the work is to make it pass."""
        self.refuse = self._runner.build_refusal
        self._suites: list[Suite] = []
        self._baseline: asyncio.Future[None] | None = None

    @property
    def runs(self) -> int:
        """Count the suite runs so far, including baselines, retries and proofs."""
        return sum(suite.runs for suite in self._suites)

    @property
    def counts_tests(self) -> bool:
        """Tell whether a suite reported its tests one by one on the base."""
        return any(suite.counts_tests for suite in self._suites)

    def require_sandbox(self) -> None:
        """Refuse to have a model write code that the user's commands would then run with no sandbox."""
        if self._recipe.checks or self._recipe.format or self._recipe.site_command:
            self._commands.require_sandbox("Your commands would run code that a model wrote")

    async def run_baseline(self, base: str, *, fresh: bool = False) -> None:
        """Run the checks on the base, and refuse a command that could pass no change.

        Only the first call runs them. Later calls wait for it. A suite that passed for an earlier command
        is not run again if nothing has changed, unless `fresh` is given.
        """
        self._baseline = self._baseline or asyncio.ensure_future(self._run_baseline(base, fresh))
        await asyncio.shield(self._baseline)

    async def run_once(self, command: str, commit: str) -> CheckRun:
        """Run a suite on a commit, and return what happened without judging it."""
        return await self._runner.check(command, commit, ())

    async def aim_at(self, base: str, targets: Mapping[str, Target], failures: Sequence[CheckResult]) -> None:
        """Judge changes by each suite's target, in place of a baseline. `failures` are those on the base."""

        async def aim() -> None:
            self._create_suites(base)
            failed = {failure.command: failure for failure in failures}
            for suite in self._suites:
                await suite.aim_at(targets[suite.command], failed.get(suite.command))

        self.base_fails = bool(failures)
        self._baseline = asyncio.ensure_future(aim())
        await self._baseline

    def _create_suites(self, base: str) -> None:
        self.packages.base = base
        self._suites = [
            Suite(self._repo, self._runner, command, base, self._memory, self._recipe.allow)
            for command in self.suite_commands
        ]

    async def _run_baseline(self, base: str, fresh: bool) -> None:
        self._create_suites(base)
        if [suite for suite in self._suites if fresh or not await suite.recall_baseline()]:
            self._note("Running the checks before any change, to see what passes now")
        elif self._suites:
            self._note("The checks passed on this commit earlier, and nothing has changed since")
        if self._recipe.setup or self._per_change or self._recipe.format:
            async with self._checkout(base, ()) as checkout:
                for command in filter(None, (*self._per_change, self._recipe.format)):
                    await self._require_program(command, checkout)
        for suite in self._suites:
            await suite.run_baseline()

    async def format(self, base: str, entries: Entries, *, offline: bool = False) -> tuple[Entry, ...] | None:
        """Run the formatter on the changed files, and return them. Its edits to other files are dropped.

        Return None if the formatter cannot run `offline`, and so must wait for the review.
        """
        command, files = self._recipe.format, _list_remaining_paths(entries)
        if not command or not files:
            return tuple(entries)
        if offline and not self._offline.can_try(command, entries):
            return None
        try:
            async with self._runner.checkout(base, entries, offline=offline, unfinished=True) as checkout:
                # Some, such as pre-commit, fail to say that they changed a file, and pass the second time.
                done = await self._runner.run_with_retry(command, checkout, files)
                formatted = await checkout.entries()
        except SetupFailed as error:
            raise FormatFailed(f"{error}\n{excerpt_output(error.done.output)}") from None
        if done.code != 0:
            if offline and await self._offline.explains_failure(command, base, entries):
                return None
            raise FormatFailed(
                f"{quote_command(command)} {describe_exit(done)}\n{excerpt_output(done.output)}"
            )
        changed = {entry.path for entry in entries}
        return tuple(entry for entry in formatted if entry.path in changed)

    async def run_file_checks(
        self, base: str, entries: Entries, exceptions: Exceptions = (), *, offline: bool = False
    ) -> tuple[CheckResult, ...]:
        """Run the `{files}` checks on the changed files, and return their results.

        A change that only deletes files has no results. A check that cannot run `offline` has no result
        either. Every check runs again on the approved changes.
        """
        results = []
        for command in self._per_change if _list_remaining_paths(entries) else ():
            if offline and not self._offline.can_try(command, entries):
                continue
            result = await self._run_file_check(command, base, entries, exceptions, offline)
            if result.passed or not (
                offline and await self._offline.explains_failure(command, base, entries)
            ):
                results.append(result)
        return tuple(results)

    async def run_suites(
        self, base: str, entries: Entries, exceptions: Exceptions = (), *, retry: bool = True
    ) -> tuple[CheckResult, ...]:
        """Run the checks without `{files}` on a batch of changes, and compare each with its baseline.

        A batch whose lock files cannot be updated fails before any suite runs.
        """
        try:
            await self.packages.lock(base, entries)
        except LockFailed as error:
            output = error.done.output
            return (CheckResult("lock files", False, str(error), excerpt_output(output), log=output),)
        assert self._baseline, "a result means nothing until run_baseline has been called"
        results = [await suite.check(base, entries, exceptions, retry=retry) for suite in self._suites]
        caveats = await self._list_caveats(base, entries)
        return tuple(replace(result, detail="; ".join([result.detail, *caveats])) for result in results)

    async def _list_caveats(self, base: str, entries: Entries) -> list[str]:
        """Say what the suites had to do without, since they may then have tested less."""
        if self._recipe.setup:
            return []
        caveats = []
        changes_manifest = any(needs_install(entry.path) for entry in entries)
        if changes_manifest and not await self.packages.changes_dependencies(base, entries):
            caveats.append("a manifest changed, but without --setup nothing was installed for it")
        submodules = (await self._commands.ignored_files.snapshot()).submodules
        if empty := [path for path in submodules if not any((self._repo.root / path).glob("*"))]:
            caveats.append(f"it ran without submodules that are not checked out: {join_first(empty, 3)}")
        return caveats

    async def prove(
        self, base: str, entries: Entries, exceptions: Exceptions = ()
    ) -> dict[str, tuple[str, ...]]:
        """Break the changed files on purpose, and return for each suite those that it does not notice."""
        assert self._baseline, "there are no suites until run_baseline has been called"
        return {suite.command: await suite.prove(base, entries, exceptions) for suite in self._suites}

    async def prepare(self, command: str, base: str) -> tuple[Entry, ...]:
        """Run the `--prepare` command on the base, and return the files that it changed."""
        async with self._checkout(base, (), installs=True) as checkout:
            done = (await self._runner.run(command, checkout)).done
            await self._commands.ignored_files.remove_caches(checkout.path)
            entries = await checkout.entries()
        if done.code != 0:
            raise self.build_refusal("prepare", command, done)
        try:
            return combine_entries(entries, await self.packages.lock(base, entries, unfinished=True))
        except LockFailed as error:
            problem = f"After prepare {quote_command(command)}, {error}"
            raise self._runner.build_refusal(problem, command, error.done, "Fix it.") from None

    async def run_fixer(
        self, command: str, base: str, paths: Sequence[str]
    ) -> tuple[ProcessResult, tuple[Entry, ...]]:
        """Run a fixer on files of the base. Return its output and worst exit code, and what it changed."""
        runs = []
        async with self._checkout(base, ()) as checkout:
            for some in split_file_list(paths) if FILES in command else [[]]:
                done = (await self._runner.run(command, checkout, some, limit=MAX_LISTING_BYTES)).done
                runs.append(self._read_listing(command, done, checkout))
            await self._commands.ignored_files.remove_caches(checkout.path)
            entries = await checkout.entries()
        worst = max(runs, key=lambda done: abs(done.code or 0))
        others = [done.output for done in runs if done is not worst]
        return replace(worst, output="\n".join([*others, worst.output])), entries

    async def capture_output(
        self, command: str, base: str, entries: Entries, *, prefix: str = ""
    ) -> ProcessResult:
        """Run a command after the shell code in `prefix`, and return its output with relative paths.

        The caller judges the exit code.
        """
        async with self._checkout(base, entries) as checkout:
            done = (await self._runner.run(prefix + command, checkout, limit=MAX_LISTING_BYTES)).done
        return self._read_listing(command, done, checkout)

    def _read_listing(self, command: str, done: ProcessResult, checkout: Checkout) -> ProcessResult:
        """Make the paths in a command's output relative. Refuse output that is not whole."""
        if done.cut:
            raise Refused(
                f"{quote_command(command)} printed over {MAX_LISTING_BYTES >> 20} MiB; have it list less"
            )
        if done.code is None:
            raise self.build_refusal("command", command, done)
        root = self._commands.path_in_sandbox(checkout.path)
        output = re.sub(rf"{re.escape(root.as_uri())}/|(?<![\w./-]){re.escape(str(root))}/", "", done.output)
        return replace(done, output=output)

    async def _run_file_check(
        self, command: str, base: str, entries: Entries, exceptions: Exceptions, offline: bool
    ) -> CheckResult:
        old_files = [entry.path for entry in entries if entry.old]
        run = partial(self._runner.check, command, base, offline=offline)
        run_base = partial(run, (), old_files) if old_files else None
        run_change = partial(run, entries, _list_remaining_paths(entries))

        async def run_shown(shown: Entries) -> CheckRun:
            restored = set(old_files) - {entry.path for entry in shown}
            return await run(entries, sorted({*_list_remaining_paths(shown), *restored}), shown=shown)

        trial = Trial(self._repo, entries, self._recipe.allow, exceptions)
        return await run_files_check(command, run_change, run_base, trial, run_shown)

    async def _require_program(self, command: str, checkout: Checkout) -> None:
        program = _PROGRAM.match(command)
        if program and (await self._runner.run(f"command -v {program[1]}", checkout)).done.code != 0:
            raise Refused(
                f"{quote_command(command)} cannot run: {program[1]} is not found. Install it, or add --setup."
            )

    @asynccontextmanager
    async def _checkout(
        self, base: str, entries: Entries, *, installs: bool = False
    ) -> AsyncIterator[Checkout]:
        try:
            async with self._runner.checkout(base, entries, installs=installs) as checkout:
                yield checkout
        except SetupFailed as error:
            advice = "Fix it." if self._recipe.setup else "Fix it, or give --setup with a command that works."
            raise self._runner.build_refusal(
                str(error), self._recipe.setup or "install", error.done, advice
            ) from None

    def build_refusal(self, kind: str, command: str, done: ProcessResult) -> Refused:
        """Return the error for one of the user's commands that failed."""
        return self._runner.build_refusal(
            f"{kind} {quote_command(command)} {describe_exit(done)}", command, done, "Fix it."
        )


def _list_remaining_paths(entries: Entries) -> list[str]:
    """List the changed paths, apart from the deleted ones."""
    return [entry.path for entry in entries if entry.new]
