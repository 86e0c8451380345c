"""Gates: the built-in, deterministic tests of a change."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

from bot.core.changes import Change
from bot.core.errors import Refused
from bot.core.recipes import Recipe
from bot.core.wording import did_you_mean
from bot.git.content.objects import PLAIN_MODES
from bot.git.repo import Repo
from bot.verify.gates import content, files, protected, secrets, sites, tests
from bot.verify.gates.edits import Faults, edits_of
from bot.verify.gates.subject import Rescan, Subject

GATES: dict[str, Callable[[Subject], Faults]] = {
    "size": files.size,
    "scope": files.scope,
    "syntax": files.syntax,
    "sites": sites.accounted_for,
    "deleted-files": sites.deleted_files,
    "bytes": files.bytes_kept,
    "mode": files.mode,
    "binary": files.binary,
    "deleted-tests": tests.deleted,
    "skipped-tests": tests.skipped,
    "weakened-tests": tests.weakened,
    "suppressions": content.suppressions,
    "truncation": content.truncation,
    "conflict-markers": content.conflict_markers,
    "placeholders": content.placeholders,
    "secrets": secrets.added,
    "ci": protected.ci,
    "test-config": protected.runner_config,
    "codeowners": protected.codeowners,
    "wf-bot-config": protected.own_config,
    "agent-instructions": protected.agent_instructions,
}
LOCK_FILES_GATE = "lock-files"
"""Applied to whole batches, since a manifest and its lock file may be in different changes."""
GATE_NAMES = (*GATES, LOCK_FILES_GATE)


@dataclass(frozen=True, slots=True)
class GateFailure:
    gate: str
    path: str
    message: str

    def __str__(self) -> str:
        return f"{self.path}: {self.message} (gate {self.gate})"


class Gates:
    def __init__(self, repo: Repo, recipe: Recipe, rescan: Rescan | None = None) -> None:
        """`rescan` gives the sites in a file's content. It is called from worker threads."""
        for name in recipe.allow:
            if name not in GATE_NAMES:
                hint = did_you_mean(name.lower(), GATE_NAMES)
                raise Refused(f'allow: no gate is named "{name}".{hint} The gates: {", ".join(GATE_NAMES)}.')
        self._repo, self._recipe, self._rescan = repo, recipe, rescan
        # A recipe's cases have no base commit.
        self._linked: dict[str, frozenset[str]] = {"": frozenset()}

    async def failures(self, change: Change) -> list[GateFailure]:
        sides = {file for entry in change.entries for file in (entry.old, entry.new) if file}
        blobs = {file: await self._repo.read(file.blob) for file in sides if file.mode in PLAIN_MODES}
        if change.base not in self._linked:
            self._linked[change.base] = await protected.find_linked_instructions(self._repo, change.base)

        def judge() -> list[GateFailure]:
            edits = edits_of(change.entries, blobs)
            return self._judge(Subject(change, edits, self._recipe, self._rescan, self._linked[change.base]))

        return await asyncio.to_thread(judge)

    def _judge(self, subject: Subject) -> list[GateFailure]:
        failures: list[GateFailure] = []
        for name, gate in GATES.items():
            if name not in self._recipe.allow:
                # Any message may quote the file, as a parser's does.
                failures += (GateFailure(name, path, secrets.masked(text)) for path, text in gate(subject))
            if name == "size" and failures:
                break
        return failures
