"""Runs one check without `{files}`: on the base, on changes, and on files broken on purpose."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from bot.core.data.changes import Entry, combine_entries
from bot.core.data.sweeps import CheckResult
from bot.core.errors import Refused, RunError
from bot.git.content.commits import write_tree_with
from bot.git.repo import Repo
from bot.verify.checks import proof
from bot.verify.checks.outcomes import CheckRun, describe_exit, find_hidden_failure, judge_run
from bot.verify.checks.retries import BaseRuns, judge_retry
from bot.verify.checks.runner import CheckRunner
from bot.verify.checks.templates import JUNIT

_NOT_FOUND = 127
"""The shell's exit code for a program that it cannot find."""
PASSES_ONCE_FLAKY = 5
"""How many passes a tree needs once some change has made the suite flaky."""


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
        self, repo: Repo, runner: CheckRunner, command: str, base: str, allow: Sequence[str] = ()
    ) -> None:
        self.command = command
        self.runs = 0
        self._repo = repo
        self._runner = runner
        self._base = base
        self._baseline: CheckRun | None = None
        self._allow = allow
        self._base_runs = BaseRuns(lambda: self._run(base, ()))
        self._attempts: defaultdict[str, _TreeRuns] = defaultdict(_TreeRuns)
        """By tree."""
        self._passes_needed = 1
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._covered: set[proof.Package] = set()
        self._uncovered: set[str] = set()

    async def run_baseline(self) -> CheckRun:
        """Run the suite on the base, the first time only. Refuse a suite that could not judge a change."""
        async with self._locks["baseline"]:
            if self._baseline is None:
                outcome = await self._base_runs.run()
                if (
                    self._find_baseline_problem(outcome)
                    and outcome.done.code is not None
                    and not outcome.setup_failed
                ):
                    outcome = await self._base_runs.run()
                if problem := self._find_baseline_problem(outcome):
                    log = self._runner.save_log(self.command, outcome.done)
                    raise Refused(f'check "{self.command}" {problem[0]} (log: {log}). {problem[1]}')
                self._baseline = outcome
                self._attempts[await write_tree_with(self._repo, self._base, ())] = _TreeRuns(
                    judge_run(self.command, outcome, outcome), passes=PASSES_ONCE_FLAKY
                )
        return self._baseline

    async def check(self, base: str, entries: Sequence[Entry], *, retry: bool = True) -> CheckResult:
        """Run the suite on the base with the entries applied, unless that tree's result is known.

        With `retry`, a failure is run once more to see whether it is flaky.
        """
        tree = await write_tree_with(self._repo, base, entries)
        await self.run_baseline()
        async with self._locks[tree]:
            attempts = self._attempts[tree]
            while attempts.result is None or (
                attempts.result.passed and attempts.passes < self._passes_needed
            ):
                outcome = await self._run(base, entries)
                attempts.result = await self.judge(outcome, entries)
                attempts.passes += attempts.result.passed
                attempts.failure = None if attempts.result.passed else outcome
            if retry and attempts.failure:
                attempts.result = await self._retry(attempts.result, attempts.failure, base, entries)
                attempts.failure = None
            result = attempts.result
        return replace(result, uncovered=tuple(e.path for e in entries if e.path in self._uncovered))

    async def judge(self, outcome: CheckRun, entries: Sequence[Entry]) -> CheckResult:
        """Compare one run with the baseline."""
        return await asyncio.to_thread(
            judge_run, self.command, outcome, await self.run_baseline(), entries, self._allow
        )

    async def _retry(
        self, first: CheckResult, failure: CheckRun, base: str, entries: Sequence[Entry]
    ) -> CheckResult:
        second = await self.judge(await self._run(base, entries), entries)
        result = await judge_retry(first, failure, second, self._base_runs, await self.run_baseline())
        if second.passed and not result.passed:
            self._passes_needed = PASSES_ONCE_FLAKY
        return result

    async def prove(self, base: str, entries: Sequence[Entry]) -> tuple[str, ...]:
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
                await self._test_coverage(untested, base, entries)
        return tuple(
            sorted(p for package, paths in changed.items() if package not in self._covered for p in paths)
        )

    async def _test_coverage(self, packages: proof.Packages, base: str, entries: Sequence[Entry]) -> None:
        """Run the suite with these packages broken, and record which of them it exercises."""
        if not (await self.check(base, entries, retry=False)).passed:
            base, entries = self._base, ()  # a tree that fails anyway proves nothing
        tree = await self._repo.files(await write_tree_with(self._repo, base, entries))

        outputs: list[str] = []

        async def attempt(chosen: proof.Packages, *, on_load: bool = False) -> str | None:
            broken = await (proof.make_raising_entries if on_load else proof.make_unparsable_entries)(
                self._repo, tree, chosen
            )
            if not broken:
                return None
            outcome = await self._run(base, entries, broken)
            if (
                outcome.setup_failed
                or outcome.done.code is None
                or (await self.judge(outcome, entries)).passed
            ):
                return None
            messages = outcome.report.messages.values() if outcome.report else ()
            outputs.append("\n".join([outcome.done.output, *messages]))
            return outputs[-1]

        self._covered |= await proof.find_covered(packages, attempt)
        doubtful = {
            package: paths
            for package, paths in packages.items()
            if package[1] in proof.TRACEABLE
            and not any(proof.failed_while_loading(it, package) for it in outputs)
        }
        if doubtful and await self._loads_tracked_files(
            [path for each in doubtful.values() for path in each], base, entries
        ):
            # The suite runs code of this repository, but a linter may be all that read these packages.
            read = {package: paths for package, paths in doubtful.items() if package in self._covered}
            self._covered -= read.keys() - await proof.find_covered(read, partial(attempt, on_load=True))
        for package, paths in packages.items():
            (self._uncovered.difference_update if package in self._covered else self._uncovered.update)(paths)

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
                        f'check "{self.command}" cannot see the change: it reads {other} in place of {path}. '
                        "Have it read the checkout (as after `pip install -e .`), "
                        "or make installing it the check's first step."
                    )
        return len(loaded) > sum(map(len, others.values()))

    async def _run(self, base: str, entries: Sequence[Entry], broken: Sequence[Entry] = ()) -> CheckRun:
        self.runs += 1
        shown = combine_entries(entries, broken) if broken else None
        return await self._runner.check(self.command, base, entries, shown=shown)

    def _find_baseline_problem(self, outcome: CheckRun) -> tuple[str, str] | None:
        """Return why a run on the base cannot serve as the baseline, and what to do about it."""
        where = f"on {self._base[:12]} before any change"
        if outcome.setup_failed:
            return f"cannot run {where}: {outcome.error}", "Fix --setup."
        if outcome.done.code is None:
            return f"{describe_exit(outcome.done)} {where}", "Raise check_seconds, or check less."
        if outcome.done.code == _NOT_FOUND or (outcome.error and outcome.done.code):
            said = outcome.done.output.strip().rpartition("\n")[2][-200:]
            advice = f"Fix it. It ended with: {said}" if said else "Fix it."
            return ", and ".join(
                filter(None, (f"{describe_exit(outcome.done)} {where}", outcome.error))
            ), advice
        if outcome.error:
            return f"{outcome.error} {where}", f"Have it write JUnit XML to {JUNIT}."
        if outcome.report is None and outcome.done.code:
            return (
                f"fails {where}",
                f"Fix it, or have it write JUnit XML to {JUNIT} so that only new failures count.",
            )
        if outcome.report and not outcome.report.passed:
            return f"passes no test {where}", "Fix it, or it could not tell a good change from a bad one."
        if outcome.done.code and not outcome.fails_tests:
            return f"{describe_exit(outcome.done)} {where}, though no test fails", "Fix it."
        if outcome.unfinished:
            return f"fails {where}, and {outcome.unfinished}", "Do that, or fix the tests that fail."
        if step := find_hidden_failure(outcome, outcome):
            return (
                f"fails {where}: `{step.text}` exited with {step.code}",
                "Fix it, or take it out of the check.",
            )
        return None
