"""`--prepare`: a command whose diff is the first commit of every batch."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from bot.core.data.changes import By, Change, Entry, stack_changes
from bot.core.data.recipes import Recipe
from bot.core.errors import Refused, RunError
from bot.core.text.terminal import format_list, quote_command
from bot.git.content.commits import commit
from bot.git.repo import Repo
from bot.journal.checkpoints import Checkpoint
from bot.migrate.ledger import NO_VERDICT, approve_unreviewed, find_rejection
from bot.syntax.file_kinds import is_lock_file
from bot.verify.checks.commands import Checks
from bot.verify.gates import GateFailure, Gates
from bot.verify.packages.sources import gate_lock_files
from bot.verify.verifier import save_change
from bot.workflow.changes.authoring import describe_change_for_script
from bot.workflow.run import Run
from bot.workflow.schedule.dispatch import run_named_workflow

_PREPARED = Checkpoint("prepare {}", Change)
"""By its command, what the prepare step changed."""


@dataclass(frozen=True)
class Start:
    """The commit that a migration's changes are made on."""

    base: str
    commit: str
    """The base with the prepared change."""
    prepared: Change | None = None

    def with_prepared(self, changes: Iterable[Change]) -> tuple[Change, ...]:
        return (self.prepared, *changes) if self.prepared else tuple(changes)

    def entries(self, changes: Iterable[Change]) -> tuple[Entry, ...]:
        """Return what the prepared change and these changes do to the base."""
        return stack_changes(self.with_prepared(changes))


async def apply_prepared(repo: Repo, base: str, prepared: Change | None) -> Start:
    """Commit the prepared change on the base, and return that as the migration's start."""
    if not (prepared and prepared.entries):
        return Start(base, base)
    return Start(base, await commit(repo, base, prepared.entries, "Prepared"), prepared)


async def run_prepare_command(run: Run, recipe: Recipe, checks: Checks, base: str) -> Start:
    """Run the recipe's prepare command, if it has one, and return the commit with its result."""
    if not (command := recipe.prepare):
        return Start(base, base)
    await checks.run_baseline(base)

    async def run_command() -> Change:
        run.note(f"Preparing: {command}")
        change = Change(base, await checks.prepare(command, base), summary=f"Ran: {command}", by=By.RULE)
        if failures := await gate_prepared(run.repo, recipe, change):
            raise Refused(
                "\n".join(
                    [f"The diff of prepare {quote_command(command)} is refused:", *map(str, failures[:10])]
                )
                + "\nChange the command, have git ignore what it leaves behind, or give --allow GATE."
            )
        await save_change(run.repo, run.journal, change)
        return change

    start = await apply_prepared(
        run.repo, base, await run.load_or_compute(_PREPARED.of(command), run_command)
    )
    files = start.prepared.files if start.prepared else []
    run.note("\n".join(format_list("--prepare changed", files, most=5)) or "--prepare changed nothing")
    return start


async def gate_prepared(repo: Repo, recipe: Recipe, change: Change) -> list[GateFailure]:
    """Run the gates that apply to a command's output, and return their failures."""
    others = tuple(entry for entry in change.entries if not is_lock_file(entry.path))
    # Package managers write a manifest in their own layout.
    gates = Gates(repo, replace(recipe, allow=(*recipe.allow, "bytes")))
    return await gates.find_failures(replace(change, entries=others)) + await gate_lock_files(
        repo, recipe, change
    )


async def review_prepared(run: Run, recipe: Recipe, change: Change) -> None:
    """Pay a reviewer to judge the prepared change. Raises unless it is approved, since every batch has it."""
    if run.session.model:
        given = await describe_change_for_script(run, change, run.scheduler.folders.register_change(change))
        await run_named_workflow(
            run, "prepare", {"goal": recipe.goal, "command": recipe.prepare, "change": given}
        )
    else:
        approve_unreviewed(run.journal, change)
    if not run.journal.approved(change.id):
        why = find_rejection(run.journal, change) or NO_VERDICT
        raise run.stopped or RunError(
            f"The diff of prepare {quote_command(recipe.prepare or '')} is not approved; {why}"
        )
