"""The groundwork: what an author does before the sites are found. It joins the prepared change."""

import re
from collections.abc import Sequence
from dataclasses import replace

from bot.core.data.changes import Change, entries_apply_to, stack_changes
from bot.core.data.recipes import Recipe
from bot.core.errors import RunError
from bot.core.ids import digest
from bot.core.text.terminal import format_list
from bot.git.content.objects import PLAIN_MODES
from bot.git.errors import GitError
from bot.journal.checkpoints import Checkpoint
from bot.migrate.ledger import NO_VERDICT, find_rejection
from bot.migrate.planning.proposal import PublishedPlan, SavedGroundwork
from bot.migrate.prepare import Start, apply_prepared
from bot.syntax.file_kinds import is_lock_file
from bot.verify.gates.protected import find_closed_gate
from bot.verify.packages.editing import apply_dependency_changes
from bot.verify.verifier import VerificationFailed, Verifier, save_change
from bot.workflow.changes.authoring import describe_change_for_script
from bot.workflow.changes.rendering import render_file_start
from bot.workflow.run import Run
from bot.workflow.schedule.dispatch import run_named_workflow

ATTEMPTS = 3
LINES_SHOWN, CHARACTERS_SHOWN = 300, 32_000
"""How much the author is shown of each file that the groundwork names, and of them all."""
SUMMARY = "Groundwork, in the first commit"

_GROUNDWORK = Checkpoint("groundwork {}", SavedGroundwork)
"""By its `key`, the groundwork of this run or, in the clone's memory, of the latest run that made it."""


class GroundworkFailed(RunError):
    """No version of the groundwork was approved and could be locked."""


async def find_earlier_groundwork(
    run: Run, recipe: Recipe, base: str, published: Sequence[PublishedPlan]
) -> SavedGroundwork | None:
    """Return groundwork that is already paid for and fits the base. It has no entries if the base has it."""
    key = _identify(recipe)
    if own := run.journal.checkpoints.get(_GROUNDWORK.of(key)):
        return own
    files = await run.repo.files(base)
    candidates = [(each.saved.groundwork, each.merged) for each in published]
    for saved, merged in [*candidates, (run.memory.get(_GROUNDWORK.of(key)), False)]:
        if saved is None or saved.key != key:
            continue
        if not all(find_closed_gate(path, recipe) for path in saved.closed if path in recipe.groundwork):
            continue  # The user has since opened a file that it needs.
        entries = saved.change.entries
        if not entries:
            if merged or saved.change.base == base:
                return saved
        elif entries_apply_to(entries, files):
            if await _has_blobs(run, saved.change):
                return replace(saved, change=replace(saved.change, base=base))
        elif merged or all(files.get(entry.path) == entry.new for entry in entries):
            return replace(saved, change=Change(base, ()))
    return None


async def apply_groundwork(run: Run, start: Start, saved: SavedGroundwork) -> Start:
    """Record the groundwork and its approval in this run, and return the commit with it."""
    change = saved.change
    run.journal.checkpoints.put(_GROUNDWORK.of(saved.key), saved)
    if not change.entries:
        return start
    if not run.journal.approved(change.id):
        await save_change(run.repo, run.journal, change)
        run.journal.add_verdicts("groundwork", [replace(saved.verdict, change=change.id)])
    return await apply_prepared(run.repo, start.base, change)


async def make_groundwork(
    run: Run, recipe: Recipe, verifier: Verifier, start: Start, closed: Sequence[str]
) -> SavedGroundwork:
    """Pay an author and a reviewer for the groundwork, and return it joined with the prepared change.

    Raises GroundworkFailed, since all later work builds on it. `closed` files may not be edited.
    """
    await verifier.checks.run_baseline(start.base)
    # The sites are not migrated yet, so neither the search nor the per-change checks can judge this change.
    verifier = replace(verifier, recipe=replace(recipe, patterns=(), grep=(), rules=(), atomic=True))
    manifests = await apply_dependency_changes(run.repo, start.commit, recipe.dependencies)
    await verifier.checks.packages.require_managers(start.commit, manifests)
    change = await _write_until_approved(run, verifier, Change(start.commit, manifests), closed)
    run.note("\n".join(format_list("The first commit changes", change.files)) or "No first commit was needed")
    joined = replace(change, base=start.base, entries=stack_changes(start.with_prepared([change])))
    verdict = run.journal.verdicts(change.id)[-1]
    saved = SavedGroundwork(_identify(recipe), replace(joined, summary=SUMMARY), verdict, tuple(closed))
    run.memory.put(_GROUNDWORK.of(saved.key), saved)
    return saved


async def _write_until_approved(run: Run, verifier: Verifier, draft: Change, closed: Sequence[str]) -> Change:
    recipe, feedback, ready = verifier.recipe, "", None
    if not recipe.groundwork:  # Only the manifests change, which needs an author only if it is sent back.
        try:
            draft = await verifier.verify(draft)
            ready = await describe_change_for_script(run, draft, run.scheduler.folders.register_change(draft))
        except VerificationFailed as failure:
            feedback = str(failure)
    for _ in range(ATTEMPTS):
        args = {
            "goal": recipe.goal,
            "guidance": recipe.guidance,
            "groundwork": recipe.groundwork,
            "dependencies": [str(each) for each in recipe.dependencies],
            "closed": closed,
            "code": await _render_named_files(run, recipe.groundwork, draft),
            "workingDir": run.scheduler.folders.register_change(draft),
            "feedback": feedback,
            "change": None if feedback else ready,
        }
        made = await run_named_workflow(run, "groundwork", args, verifier=verifier)
        change = run.journal.change(made) if isinstance(made, str) else None
        if change is None or not run.journal.verdicts(change.id):
            errors = [call.error for call in run.journal.calls() if call.error]
            feedback = errors[-1] if errors else NO_VERDICT
            break
        if rejection := find_rejection(run.journal, change):
            feedback = rejection
        else:
            try:
                return await verifier.lock_approved(await verifier.format_approved(change))
            except VerificationFailed as failure:
                feedback = str(failure)
        if change.id == draft.id and not args["change"]:  # The author has given up.
            break
        draft = change
    raise run.stopped or GroundworkFailed(
        f"The first commit failed, so no other work was started: {feedback}"
    )


async def _render_named_files(run: Run, groundwork: str, draft: Change) -> str:
    """Return the files that the groundwork names, as the draft has them, to save its author the reading."""
    files = {**await run.repo.files(draft.base), **{entry.path: entry.new for entry in draft.entries}}
    shown, room = [], CHARACTERS_SHOWN
    for path in dict.fromkeys(word.removeprefix("./") for word in re.findall(r"[\w@./-]*\w", groundwork)):
        if (file := files.get(path)) and file.mode in PLAIN_MODES and not is_lock_file(path):
            code = await render_file_start(run.repo, path, file, LINES_SHOWN)
            if len(code) <= room and "\0" not in code:
                shown.append(code)
                room -= len(code)
    return "\n\n".join(shown)


def _identify(recipe: Recipe) -> str:
    return digest(recipe.name, recipe.goal, recipe.prepare, recipe.groundwork, recipe.dependencies)


async def _has_blobs(run: Run, change: Change) -> bool:
    """Tell whether git still has the change's content, which it may drop once a run is cleaned."""
    try:
        for file in filter(None, (entry.new for entry in change.entries)):
            await run.repo.read(file.blob)
    except GitError:
        return False
    return True
