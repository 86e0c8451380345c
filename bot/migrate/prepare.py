"""`--prepare`: a command whose diff is the first commit of every batch."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from bot.core.changes import By, Change, Entry, stacked
from bot.core.errors import Refused, RunError
from bot.core.recipes import Recipe
from bot.core.terminal import listed
from bot.git.changes import commit
from bot.git.repo import Repo
from bot.migrate.verdicts import NO_VERDICT, pass_unreviewed, rejection
from bot.syntax.kinds import is_lock_file
from bot.verify.gates import GATE_NAMES, GateFailure, Gates
from bot.verify.verifier import record
from bot.workflow.changes.authoring import shown
from bot.workflow.run import Run
from bot.workflow.schedule.dispatch import run_saved

LOCK_FILE_GATES = ("secrets", "mode")
"""A lock file may be of any size and form, but a registry's token is easily written into one."""


@dataclass(frozen=True)
class Start:
    """What a sweep's changes are made on."""

    base: str
    commit: str
    """The base with the prepared change."""
    prepared: Change | None = None

    def under(self, changes: Iterable[Change]) -> tuple[Change, ...]:
        return (self.prepared, *changes) if self.prepared else tuple(changes)

    def entries(self, changes: Iterable[Change]) -> tuple[Entry, ...]:
        """Against the base."""
        return stacked(self.under(changes))


async def start_on(repo: Repo, base: str, prepared: Change | None) -> Start:
    if not (prepared and prepared.entries):
        return Start(base, base)
    return Start(base, await commit(repo, base, prepared.entries, "Prepared"), prepared)


async def prepare(run: Run, base: str) -> Start:
    """Takes the checks' baseline first, since the command may well break them."""
    if not (command := run.recipe.prepare):
        return Start(base, base)
    checks = (await run.verifier()).checks

    async def made() -> Change:
        run.note(f"Preparing: {command}")
        change = Change(base, await checks.prepare(command, base), summary=f"Ran: {command}", by=By.RULE)
        if failures := await failures_of_prepared(run.repo, run.recipe, change):
            raise Refused(
                "\n".join([f'The diff of prepare "{command}" is refused:', *map(str, failures[:10])])
                + "\nChange the command, have git ignore what it leaves behind, or give --allow GATE."
            )
        await record(run.repo, run.journal, change)
        return change

    start = await start_on(run.repo, base, await run.decided(f"prepare {command}", Change, made))
    files = start.prepared.files if start.prepared else []
    run.note("\n".join(listed("--prepare changed", files, most=5)) or "--prepare changed nothing")
    return start


async def failures_of_prepared(repo: Repo, recipe: Recipe, change: Change) -> list[GateFailure]:
    locks = tuple(entry for entry in change.entries if is_lock_file(entry.path))
    others = tuple(entry for entry in change.entries if entry not in locks)
    failures = []
    for entries, waived in (
        (others, ["bytes"]),  # Package managers write a manifest in their own layout.
        (locks, [name for name in GATE_NAMES if name not in LOCK_FILE_GATES]),
    ):
        gates = Gates(repo, replace(recipe, allow=(*recipe.allow, *waived)))
        failures += await gates.failures(replace(change, entries=entries))
    return failures


async def review_prepared(run: Run, change: Change) -> None:
    """Raises unless it is approved, since nothing could be published without it."""
    if run.model:
        given = await shown(run, change, run.places.open(change))
        await run_saved(
            run, "prepare", {"goal": run.recipe.goal, "command": run.recipe.prepare, "change": given}
        )
    else:
        pass_unreviewed(run.journal, change)
    if not run.journal.approved(change.id):
        why = rejection(run.journal, change) or NO_VERDICT
        raise run.stopped or RunError(f'The diff of prepare "{run.recipe.prepare}" is not approved; {why}')
