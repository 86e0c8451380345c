"""Decides whether a run on the base can serve as the baseline, and remembers one for later commands."""

import asyncio
import os
import re
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from bot.core.ids import digest
from bot.core.process import ProcessResult
from bot.core.secrets.redaction import clean_environment
from bot.git.repo import Repo
from bot.journal.checkpoints import Checkpoint, CheckpointStore
from bot.sandbox.commands import CommandRunner
from bot.sandbox.ignored.classify import is_cache
from bot.verify.checks.outcomes import CheckRun, describe_exit, find_hidden_failure
from bot.verify.checks.templates import JUNIT
from bot.verify.results import runners
from bot.verify.results.junit import SuiteReport, TestId

NOT_FOUND = 127
"""The shell's exit code for a program that it cannot find."""
MAX_AGE_SECONDS = 24 * 60 * 60
"""Limits how long a change that wf-bot cannot see, such as a new release for `--setup`, goes unnoticed."""
_SHELL_STATE = re.compile(r"_|PWD|OLDPWD|SHLVL|COLUMNS|LINES|WINDOWID|(SSH|TERM|TMUX|WF_BOT)\w*")
_BUILD_COMMAND = re.compile(
    r"^(?!.*test).*(lint|\b(tsc|mypy|pyright|ruff|build|compile|clippy|vet|cargo check)\b)"
)


def find_baseline_problem(command: str, outcome: CheckRun, base: str) -> tuple[str, str] | None:
    """Return why a run on the base cannot serve as the baseline, and what to do about it."""
    where = f"on {base[:12]} before any change"
    ended = f"{describe_exit(outcome.done)} {where}"
    if outcome.setup_failed:
        return f"cannot run {where}: {outcome.error}", "Fix --setup."
    if outcome.done.code is None:
        return ended, "Raise check_seconds, or check less."
    if outcome.done.code == NOT_FOUND:
        return ended, "A program was not found. Install it, or give the command that does with --setup."
    if outcome.error and outcome.done.code:
        return f"{ended}, and {outcome.error}", "Fix it."
    if outcome.error:
        return f"{outcome.error} {where}", f"Have it write JUnit XML to {JUNIT}."
    return _find_result_problem(command, outcome, where)


def _find_result_problem(command: str, outcome: CheckRun, where: str) -> tuple[str, str] | None:
    """Return what is wrong with the results of a check that ran to its end, and what to do about it."""
    if outcome.report is None and outcome.done.code:
        # A known runner with no results never reached its tests, and a compiler or linter has none.
        if runners.is_runner(command) or _BUILD_COMMAND.search(command):
            return f"fails {where}", "Fix it, or have `wf-bot fix` try."
        return (
            f"fails {where}",
            f"Fix it, or have it write JUnit XML to {JUNIT} so that only new failures count.",
        )
    if outcome.report and not outcome.report.passed:
        advice = (
            "have `wf-bot fix` try" if outcome.done.code else "it could not tell a good change from a bad one"
        )
        return f"passes no test {where}", f"Fix it, or {advice}."
    if outcome.done.code and not outcome.fails_tests:
        return f"{describe_exit(outcome.done)} {where}, though no test fails", "Fix it."
    if outcome.unfinished:
        return f"fails {where}, and {outcome.unfinished}", "Do that, or fix the tests that fail."
    if step := find_hidden_failure(outcome, outcome):
        advice = (
            "follow it with `|| true` if it may fail" if step.substitution else "take it out of the check"
        )
        return f"fails {where}: `{step.text}` exited with {step.code}", f"Fix it, or {advice}."
    return None


@dataclass(frozen=True)
class _PassingRun:
    """A run on a base in which nothing failed."""

    inputs: str
    """A hash of all that the result is known to depend on."""
    at: float
    passed: tuple[TestId, ...] | None
    """None if the tests' results could not be read."""
    skipped: tuple[TestId, ...]


_LAST_PASS = Checkpoint("baseline {}", _PassingRun)
"""By the hash of a check's command, its last run on a base, if that passed."""


class BaselineMemory:
    """Keeps a check's run on the base for later commands in the same clone.

    Only a run in which nothing failed is kept. An outdated one can then never excuse a failure.
    """

    def __init__(
        self, store: CheckpointStore, repo: Repo, commands: CommandRunner, setup: str | None
    ) -> None:
        self._store = store
        self._repo = repo
        self._commands = commands
        self._setup = setup
        self._machine: str | None = None

    async def recall(self, command: str, base: str) -> CheckRun | None:
        """Return the check's recent pass on this base, unless something that it depends on has changed."""
        inputs = await self._hash_inputs(base)
        kept = self._store.get(_LAST_PASS.of(digest(ascii(command))))
        if not (kept and kept.inputs == inputs and 0 <= time.time() - kept.at < MAX_AGE_SECONDS):
            return None
        if kept.passed is None:
            return CheckRun(ProcessResult(0, "", 0))
        report = SuiteReport(passed=Counter(kept.passed), skipped=Counter(kept.skipped))
        return CheckRun(ProcessResult(0, "", 0), report)

    async def record(self, command: str, base: str, outcome: CheckRun) -> None:
        """Keep a run in which nothing failed. Any other run makes the earlier one forgotten."""
        checkpoint = _LAST_PASS.of(digest(ascii(command)))
        if outcome.done.code != 0 or outcome.failures or find_baseline_problem(command, outcome, base):
            self._store.drop(checkpoint)
            return
        report = outcome.report
        passed = tuple(report.passed.elements()) if report else None
        skipped = tuple(report.skipped.elements()) if report else ()
        self._store.put(checkpoint, _PassingRun(await self._hash_inputs(base), time.time(), passed, skipped))

    async def _hash_inputs(self, base: str) -> str:
        if self._machine is None:
            snapshot = await self._commands.ignored_files.snapshot()
            self._machine = await asyncio.to_thread(
                self._hash_machine, [*snapshot.ignored, *snapshot.submodules]
            )
        return digest(base, ascii(self._setup), self._machine)

    def _hash_machine(self, untracked: list[str]) -> str:
        """Hash the settings, the environment, and the state of the files that checks use besides the tree."""
        config = self._commands.config
        variables = clean_environment(config.pass_env)
        environment = sorted(item for item in variables.items() if not _SHELL_STATE.fullmatch(item[0]))
        files = [
            *(file for path in untracked for file in _list_files(self._repo.root / path)),
            *(file for folder in os.get_exec_path(variables) for file in _list_tools(Path(folder))),
        ]
        states = []
        for file in files:
            with suppress(OSError):
                state = file.stat()
                states.append((str(file), state.st_size, state.st_mtime_ns))
        settings = (version("wf-bot"), self._commands.sandbox_name, config.check_seconds)
        return digest(ascii((settings, environment, sorted(states))), length=32)


def _list_files(path: Path) -> Iterator[Path]:
    """Yield a file, or the files in a folder, apart from caches."""
    if any(map(is_cache, path.parts[-2:])):
        return
    if not path.is_dir():
        yield path
    for parent, folders, files in os.walk(path):
        folders[:] = [name for name in folders if not is_cache(name)]
        yield from (Path(parent, name) for name in files if not is_cache(name))


def _list_tools(folder: Path) -> Iterator[Path]:
    """Yield the programs in a folder on PATH, and the records of the packages installed with them."""
    for pattern in "*", "../lib/python*/*-packages/*-info", "../lib/node_modules/*":
        with suppress(OSError):
            yield from folder.glob(pattern)
