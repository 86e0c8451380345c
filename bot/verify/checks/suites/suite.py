"""Runs one check without `{files}`: on the base, on changes, and on files broken on purpose."""

import asyncio
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from bot.core.data.changes import Entry, File, GateException, combine_entries
from bot.core.data.sweeps import CheckResult
from bot.core.errors import RunError
from bot.core.text.terminal import quote_command
from bot.git.content.commits import write_tree_with
from bot.git.repo import Repo
from bot.verify.checks.outcomes import CheckRun, judge_run
from bot.verify.checks.retries import BaseRuns, judge_retry
from bot.verify.checks.runner import CheckRunner
from bot.verify.checks.suites import proof
from bot.verify.checks.suites.baselines import BaselineMemory, find_baseline_problem
from bot.verify.checks.suites.targets import Target
from bot.verify.lost_tests.trial import Trial

PASSES_ONCE_FLAKY = 5
"""How many passes a tree needs once some change has made the suite flaky."""
Exceptions = tuple[GateException, ...]


@dataclass
class _TreeRuns:
    """The runs of a suite on one tree so far."""

    result: CheckResult | None = None
    passes: int = 0
    failure: CheckRun | None = None
    """The last run, if it failed and has not been retried."""


class Suite:
    """One check without `{files}`. It remembers its result on each tree, so that no run is repeated."""

    def __init__(
        self,
        repo: Repo,
        runner: CheckRunner,
        command: str,
        base: str,
        memory: BaselineMemory,
        allow: Sequence[str] = (),
    ) -> None:
        self.command = command
        self.runs = 0
        self._repo = repo
        self._runner = runner
        self._base = base
        self._baseline: CheckRun | None = None
        self._memory = memory
        self._recalled = False
        """Whether the baseline is one that an earlier command ran."""
        self._target: Target | None = None
        self._allow = allow
        self._base_runs = BaseRuns(lambda: self._run(base, ()))
        self._attempts: defaultdict[tuple[str, Exceptions], _TreeRuns] = defaultdict(_TreeRuns)
        """By tree and exceptions."""
        self._passes_needed = 1
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._covered: set[proof.Package] = set()
        self._uncovered: set[str] = set()

    async def recall_baseline(self) -> bool:
        """Take the baseline from an earlier command if nothing has changed since, and say whether it was."""
        if outcome := await self._memory.recall(self.command, self._base):
            await self._set_baseline(outcome)
            self._recalled = True
        return self._recalled

    @property
    def counts_tests(self) -> bool:
        return bool(self._baseline and self._baseline.report)

    async def run_baseline(self) -> CheckRun:
        """Run the suite on the base, the first time only. Refuse a suite that could not judge a change."""
        async with self._locks["baseline"]:
            if self._baseline:
                return self._baseline
            outcome = await self._base_runs.run()
            problem = find_baseline_problem(self.command, outcome, self._base)
            if problem and outcome.done.code is not None and not outcome.setup_failed:
                outcome = await self._base_runs.run()
                problem = find_baseline_problem(self.command, outcome, self._base)
            await self._memory.record(self.command, self._base, outcome)
            if problem:
                raise self._runner.build_refusal(
                    f"check {quote_command(self.command)} {problem[0]}",
                    self.command,
                    outcome.done,
                    problem[1],
                )
            await self._set_baseline(outcome)
            return outcome

    async def aim_at(self, target: Target, failure: CheckResult | None) -> None:
        """Judge changes by a target. `failure` is the result on the base, if the suite fails there."""
        self._target = target
        await self._set_baseline(target.as_baseline())
        if failure:
            self._attempts[await write_tree_with(self._repo, self._base, ()), ()] = _TreeRuns(failure)

    async def _set_baseline(self, outcome: CheckRun) -> None:
        self._baseline = outcome
        self._attempts[await write_tree_with(self._repo, self._base, ()), ()] = _TreeRuns(
            judge_run(self.command, outcome, outcome), passes=PASSES_ONCE_FLAKY
        )

    async def check(
        self, base: str, entries: Sequence[Entry], exceptions: Exceptions = (), *, retry: bool = True
    ) -> CheckResult:
        """Run the suite on the base with the entries applied, unless that tree's result is known.

        With `retry`, a failure is run once more to see whether it is flaky.
        """
        tree = await write_tree_with(self._repo, base, entries)
        await self.run_baseline()
        trial = Trial(self._repo, entries, self._allow, exceptions)
        async with self._locks[tree]:
            attempts = self._attempts[tree, exceptions]
            while attempts.result is None or (
                attempts.result.passed and attempts.passes < self._passes_needed
            ):
                outcome = await self._run(base, entries)
                if self._recalled and not (await self._judge(outcome, trial)).passed:
                    # No change is blamed until the base has passed on this machine as it is now.
                    self._baseline, self._recalled = None, False
                result = await self._judge(outcome, trial)
                attempts.failure = None if result.passed else outcome
                attempts.result = await self._confirm(result, outcome, base, trial)
                attempts.passes += attempts.result.passed
            if retry and attempts.failure:
                attempts.result = await self._retry(attempts.result, attempts.failure, base, trial)
                attempts.failure = None
            result = attempts.result
        return replace(result, uncovered=tuple(e.path for e in entries if e.path in self._uncovered))

    async def _judge(self, outcome: CheckRun, trial: Trial) -> CheckResult:
        """Compare one run with the baseline."""
        result = await asyncio.to_thread(trial.judge, self.command, outcome, await self.run_baseline())
        if self._target and "deleted-tests" not in self._allow:
            return self._target.require_enough_tests(result, outcome)
        return result

    async def _confirm(self, result: CheckResult, outcome: CheckRun, base: str, trial: Trial) -> CheckResult:
        async def run(shown: Sequence[Entry]) -> CheckRun:
            self.runs += 1
            return await self._runner.check(self.command, base, trial.entries, shown=shown)

        return await trial.confirm(result, outcome, await self.run_baseline(), run)

    async def _retry(self, first: CheckResult, failure: CheckRun, base: str, trial: Trial) -> CheckResult:
        outcome = await self._run(base, trial.entries)
        second = await self._confirm(await self._judge(outcome, trial), outcome, base, trial)
        if self._target and failure.failures and failure.failures <= set(self._target.flaky):
            return second
        # A base that always fails would excuse a fix that works only at times.
        base_runs = None if self._target else self._base_runs
        result = await judge_retry(first, failure, second, base_runs, await self.run_baseline())
        if second.passed and not result.passed:
            self._passes_needed = PASSES_ONCE_FLAKY
        return result

    async def prove(
        self, base: str, entries: Sequence[Entry], exceptions: Exceptions = ()
    ) -> tuple[str, ...]:
        """Break the changed files on purpose, and return those that the suite does not notice."""
        async with self._locks["proof"]:
            tree = dict(await self._repo.files(base)) | {e.path: e.new for e in entries if e.new}
            changed = await asyncio.to_thread(proof.group_by_package, entries, tree)
            untested = {
                package: paths
                for package, paths in changed.items()
                if package not in self._covered and not self._uncovered.issuperset(paths)
            }
            if untested:
                await self._test_coverage(untested, base, entries, exceptions)
        return tuple(
            sorted(p for package, paths in changed.items() if package not in self._covered for p in paths)
        )

    async def _test_coverage(
        self, packages: proof.Packages, base: str, entries: Sequence[Entry], exceptions: Exceptions
    ) -> None:
        """Run the suite with these packages broken, and record which of them it exercises."""
        if not (await self.check(base, entries, exceptions, retry=False)).passed:
            base, entries = self._base, ()  # a tree that fails anyway proves nothing
        trial = Trial(self._repo, entries, self._allow, exceptions)
        tree = await self._repo.files(await write_tree_with(self._repo, base, entries))

        loadable = {package: paths for package, paths in packages.items() if package[1] in proof.TRACEABLE}
        self._covered |= await self._find_executed(loadable, tree, base, trial)
        rest = {package: paths for package, paths in packages.items() if package not in self._covered}
        outputs: list[str] = []

        async def attempt(chosen: proof.Packages, *, on_load: bool = False) -> str | None:
            broken = await (proof.make_raising_entries if on_load else proof.make_unparsable_entries)(
                self._repo, tree, chosen
            )
            if not broken:
                return None
            outcome = await self._run(base, entries, broken)
            if not await self._fails(outcome, trial):
                return None
            outputs.append(outcome.log)
            return outputs[-1]

        self._covered |= await proof.find_covered(rest, attempt)
        doubtful = {
            package: paths
            for package, paths in rest.items()
            if package in loadable and not any(proof.failed_while_loading(it, package) for it in outputs)
        }
        if doubtful and await self._loads_tracked_files(
            [path for each in doubtful.values() for path in each], base, entries
        ):
            # The suite runs code of this repository, but a linter may be all that read these packages.
            read = {package: paths for package, paths in doubtful.items() if package in self._covered}
            self._covered -= read.keys() - await proof.find_covered(read, partial(attempt, on_load=True))
        for package, paths in packages.items():
            (self._uncovered.difference_update if package in self._covered else self._uncovered.update)(paths)

    async def _find_executed(
        self, packages: proof.Packages, tree: Mapping[str, File], base: str, trial: Trial
    ) -> set[proof.Package]:
        """Return the packages whose code the suite executes, if an error in that code makes it fail.

        If it executes all of them, one run shows that. Otherwise a second run probes only those that it does.
        """
        while packages:
            async with self._runner.commands.scratch() as outbox:
                if not (probed := await proof.make_probed_entries(self._repo, tree, packages, outbox)):
                    break
                outcome = await self._run(base, trial.entries, probed, outbox)
                executed = proof.select_executed(packages, outbox)
            if executed == packages:
                return set(packages) if await self._fails(outcome, trial) else set()
            packages = executed
        return set()

    async def _fails(self, outcome: CheckRun, trial: Trial) -> bool:
        """Say whether a run with broken files ran to its end and failed."""
        ended = not outcome.setup_failed and outcome.done.code is not None
        return ended and not (await self._judge(outcome, trial)).passed

    async def _loads_tracked_files(self, paths: Sequence[str], base: str, entries: Sequence[Entry]) -> bool:
        """Trace a run of the suite, and say whether it loads any tracked file.

        Raises RunError if it loads a copy of one of `paths` instead. Tracing gets a run of its own, since a
        test that fails only under tracing must not count as proof of coverage.
        """
        self.runs += 1
        async with (
            self._runner.checkout(base, entries) as checkout,
            self._runner.commands.scratch() as outbox,
        ):
            await self._runner.run(self.command, checkout, outbox=outbox, env=proof.build_tracing_env(outbox))
            loaded = await asyncio.to_thread(set, proof.list_loaded_files(outbox))
        seen_at = self._runner.commands.path_in_sandbox(checkout.path)
        files = await self._repo.files(self._base)
        tree = await self._repo.files(await write_tree_with(self._repo, base, entries))
        others: defaultdict[str, list[Path]] = defaultdict(list)
        for other in loaded:
            if not (other.is_relative_to(seen_at) and other.relative_to(seen_at).as_posix() in tree):
                others[other.name].append(other)
        for path in paths:
            for other in others[Path(path).name] if path in files and seen_at / path not in loaded else ():
                if proof.is_copy(other, path, await self._repo.read(files[path].blob), files):
                    raise RunError(
                        f"check {quote_command(self.command)} cannot see the change: "
                        f"it reads {other} in place of {path}. "
                        "Have it read the checkout (as after `pip install -e .`), "
                        "or make installing it the check's first step."
                    )
        return len(loaded) > sum(map(len, others.values()))

    async def _run(
        self, base: str, entries: Sequence[Entry], broken: Sequence[Entry] = (), outbox: Path | None = None
    ) -> CheckRun:
        self.runs += 1
        shown = combine_entries(entries, broken) if broken else None
        return await self._runner.check(self.command, base, entries, shown=shown, outbox=outbox)
