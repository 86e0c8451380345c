"""Gates: the built-in, deterministic tests of a change.

To add one, write a function that takes a `GateInput` and yields violations, and list it in `GATES`.
"""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from bot.core.data.changes import EXCEPTION_GATES, Change, GateException
from bot.core.data.recipes import Recipe
from bot.core.errors import Refused
from bot.core.testfiles import is_test
from bot.core.text.wording import did_you_mean
from bot.git.repo import Repo
from bot.verify.gates import content, files, protected, runner_config, secrets, sites, tests
from bot.verify.gates.edits import FileEdit, Violations, read_edits
from bot.verify.gates.inputs import GateInput, Rescan

GATES: dict[str, Callable[[GateInput], Violations]] = {
    "size": files.check_size,
    "scope": files.check_scope,
    "syntax": files.check_syntax,
    "sites": sites.check_sites,
    "deleted-files": sites.check_deleted_files,
    "bytes": files.check_encoding,
    "mode": files.check_mode,
    "binary": files.check_binary,
    "deleted-tests": tests.check_deleted_tests,
    "skipped-tests": tests.check_skipped_tests,
    "weakened-tests": tests.check_weakened_tests,
    "suppressions": content.check_suppressions,
    "truncation": content.check_truncation,
    "conflict-markers": content.check_conflict_markers,
    "placeholders": content.check_placeholders,
    "secrets": secrets.check_secrets,
    "ci": partial(protected.check_protected, "ci"),
    "test-config": runner_config.check_runner_config,
    "codeowners": partial(protected.check_protected, "codeowners"),
    "wf-bot-config": partial(protected.check_protected, "wf-bot-config"),
    "agent-instructions": partial(protected.check_protected, "agent-instructions"),
}
LOCK_FILES_GATE = "lock-files"
PACKAGE_SOURCES_GATE = "package-sources"
"""These two apply only to what a model wrote, and are in `bot.verify.packages.sources`."""
GATE_NAMES = (*GATES, LOCK_FILES_GATE, PACKAGE_SOURCES_GATE)
_USER_GATES = ("size", "mode", "binary", "ci", "codeowners", "wf-bot-config", "agent-instructions")
"""The gates that a right change may trip, and that take no exception."""


@dataclass(frozen=True, slots=True)
class GateFailure:
    """One gate's objection to one file, with what the author must do about it."""

    gate: str
    path: str
    message: str

    def __str__(self) -> str:
        advice = ""
        if self.gate in EXCEPTION_GATES and self.gate != "syntax":  # That gate gives its own advice.
            advice = (
                f" If the goal requires this, ask in `exceptions`, or the user may give --allow {self.gate}."
            )
        elif self.gate in _USER_GATES:
            advice = f" Only the user can permit this, with --allow {self.gate}."
        return f"{self.path}: {self.message}{advice} (gate {self.gate})"


@dataclass(frozen=True, slots=True)
class GateReport:
    """What the gates found in a change."""

    failures: list[GateFailure]
    """Those that no exception covers."""
    needed: tuple[GateException, ...]
    """The change's exceptions that cover a failure."""
    for_checks: tuple[GateException, ...]
    """Its other exceptions that a check may need, since only a run shows some lost tests."""


Judge = Callable[[Change, Sequence[FileEdit]], GateReport]


class Gates:
    """Runs the gates on changes, apart from those that the recipe's `allow` turns off."""

    def __init__(self, repo: Repo, recipe: Recipe, rescan: Rescan | None = None) -> None:
        """Refuse an unknown name in `allow`. `rescan` finds a file's sites, and is called from threads."""
        for name in recipe.allow:
            if name not in GATE_NAMES:
                hint = did_you_mean(name.lower(), GATE_NAMES)
                raise Refused(f'allow: no gate is named "{name}".{hint} The gates: {", ".join(GATE_NAMES)}.')
        self._repo, self._recipe, self._rescan = repo, recipe, rescan
        # A recipe's cases have no base commit.
        self._linked: dict[str, frozenset[str]] = {"": frozenset()}

    async def find_failures(self, change: Change) -> list[GateFailure]:
        """Run the gates on a change whose checks are run elsewhere. Return an empty list if it passes."""
        return (await self.run(change, tests_are_counted=bool(self._recipe.checks))).failures

    async def run(self, change: Change, *, tests_are_counted: bool) -> GateReport:
        """Run the gates on a change, and apply its exceptions."""
        judge = await self.create_judge(change.base, tests_are_counted=tests_are_counted)
        return await asyncio.to_thread(judge, change, await read_edits(self._repo, change.entries))

    async def create_judge(self, base: str, *, tests_are_counted: bool) -> Judge:
        """Return a picklable function that runs the gates on a change to this base, given its files."""
        if base not in self._linked:
            self._linked[base] = await protected.find_linked_instructions(self._repo, base)
        return partial(_judge, self._recipe, self._rescan, self._linked[base], tests_are_counted)


def _judge(
    recipe: Recipe,
    rescan: Rescan | None,
    linked: frozenset[str],
    tests_are_counted: bool,
    change: Change,
    edits: Sequence[FileEdit],
) -> GateReport:
    given = GateInput(change, edits, recipe, rescan, linked, tests_are_counted)
    failures: list[GateFailure] = []
    for name, gate in GATES.items():
        if name not in recipe.allow:
            # Any message may quote the file, as a parser's does.
            failures += (GateFailure(name, path, secrets.mask_secrets(text)) for path, text in gate(given))
        if name == "size" and failures:
            break
    return _apply_exceptions(given, failures)


def _apply_exceptions(given: GateInput, failures: list[GateFailure]) -> GateReport:
    """Match a change's exceptions with its failures. A moved file may be named by either of its paths."""
    paths = {path: edit.path for edit in given.edits for path in (edit.old_path, edit.path)}
    gates = set(EXCEPTION_GATES).difference(given.recipe.allow)
    asked = {
        (paths[each.path], each.gate): replace(each, path=paths[each.path])
        for each in given.change.exceptions
        if each.gate in gates and each.path in paths and each.reason.strip()
        if each.gate != "syntax" or files.takes_syntax_exception(given, paths[each.path])
    }
    tripped = {(failure.path, failure.gate) for failure in failures}
    return GateReport(
        [failure for failure in failures if (failure.path, failure.gate) not in asked],
        tuple(asked[key] for key in sorted(asked.keys() & tripped)),
        tuple(
            asked[path, gate]
            for path, gate in sorted(asked.keys() - tripped)
            if given.tests_are_counted and gate in ("deleted-tests", "skipped-tests") and is_test(path)
        ),
    )
