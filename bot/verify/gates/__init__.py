"""Gates: the built-in, deterministic tests of a change.

To add one, write a function that takes a `GateInput` and yields violations, and list it in `GATES`.
"""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

from bot.core.data.changes import Change
from bot.core.data.recipes import Recipe
from bot.core.errors import Refused
from bot.core.text.wording import did_you_mean
from bot.git.content.objects import PLAIN_MODES
from bot.git.repo import Repo
from bot.verify.gates import content, files, protected, secrets, sites, tests
from bot.verify.gates.edits import Violations, build_edits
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
    "ci": protected.check_ci,
    "test-config": protected.check_runner_config,
    "codeowners": protected.check_codeowners,
    "wf-bot-config": protected.check_own_config,
    "agent-instructions": protected.check_agent_instructions,
}
LOCK_FILES_GATE = "lock-files"
"""Applied to whole batches, since a manifest and its lock file may be in different changes."""
GATE_NAMES = (*GATES, LOCK_FILES_GATE)


@dataclass(frozen=True, slots=True)
class GateFailure:
    """One gate's objection to one file, with what the author must do about it."""

    gate: str
    path: str
    message: str

    def __str__(self) -> str:
        return f"{self.path}: {self.message} (gate {self.gate})"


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
        """Run the gates on a change. Return an empty list if it passes them all."""
        sides = {file for entry in change.entries for file in (entry.old, entry.new) if file}
        blobs = {file: await self._repo.read(file.blob) for file in sides if file.mode in PLAIN_MODES}
        if change.base not in self._linked:
            self._linked[change.base] = await protected.find_linked_instructions(self._repo, change.base)

        def judge() -> list[GateFailure]:
            edits = build_edits(change.entries, blobs)
            return self._judge(
                GateInput(change, edits, self._recipe, self._rescan, self._linked[change.base])
            )

        return await asyncio.to_thread(judge)

    def _judge(self, given: GateInput) -> list[GateFailure]:
        failures: list[GateFailure] = []
        for name, gate in GATES.items():
            if name not in self._recipe.allow:
                # Any message may quote the file, as a parser's does.
                failures += (
                    GateFailure(name, path, secrets.mask_secrets(text)) for path, text in gate(given)
                )
            if name == "size" and failures:
                break
        return failures
