"""`--save-recipe`: writes what a sweep found out, so that the next one needs no model."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from bot.core.data.changes import By, Change
from bot.core.data.recipes import Recipe, Rule
from bot.core.documents import read_text
from bot.core.errors import DiskFull, Refused
from bot.core.ids import digest
from bot.core.library import Kind
from bot.core.text.wording import counted
from bot.git.files.disk import overwrite
from bot.journal.checkpoints import Checkpoint
from bot.migrate.learn.rules import learn_rules, select_evidence
from bot.migrate.learn.trial import assign_sites_to_rules
from bot.migrate.migration import Migration
from bot.migrate.planning.protected import close_files
from bot.sites.recipes import dump_recipe
from bot.syntax.matching.shapes import is_pattern_match
from bot.workflow.run import Run

HEADER = "# Written by wf-bot migrate --save-recipe, which may replace it while this line is here.\n"
_RECIPE_PATH = Checkpoint("recipe file {}", str)
"""The absolute path that `--save-recipe` meant in the first attempt."""


async def check_recipe_path(run: Run, name: str) -> Path:
    """Return the recipe's path. Refuses a file that cannot be written, or that wf-bot did not write."""

    async def absolute() -> str:
        return str(Path(name).absolute())

    path = Path(await run.load_or_compute(_RECIPE_PATH.of(name), absolute))
    if path.suffix.lower() not in Kind.RECIPE.suffixes:
        raise Refused(f"--save-recipe {name}: the name of a recipe ends in .yml.")
    if not next(folder for folder in path.parents if folder.exists()).is_dir():
        raise Refused(f"--save-recipe {name}: a file is in the way of its folder.")
    if path.exists() and not read_text(path).startswith(HEADER.strip()):
        raise Refused(f"--save-recipe {name}: that file exists, and wf-bot did not write it. Name another.")
    return path


def save_search(run: Run, recipe: Recipe, path: Path) -> None:
    """Save a recipe with no learned rules, unless that would replace an earlier, paid-for one."""
    if path.exists():
        run.note(f"{path} is as it was: this run has no new rule to put in it.")
    else:
        _write(run, recipe, path, (), ())


async def save_recipe(migration: Migration, name: str, *, learn: bool) -> None:
    """Save the recipe with the learned rules, unless what happened after the pilot casts doubt on them."""
    run, learned, changes = migration.run, migration.learned_rules or (), migration.ledger.approved
    path = await check_recipe_path(run, name)
    if learn and run.session.model and migration.learned_rules is None:
        learned = await learn_rules(migration, select_evidence(changes), ())
    if learned and (doubt := await _find_doubt(migration, learned)):
        run.note(f"The learned rules are not saved: {doubt}.")
        learned = ()
    if not learned and path.exists():
        save_search(run, migration.recipe, path)
    else:
        _write(
            run, migration.recipe, path, learned, () if migration.ledger.failures else _shapes_left(changes)
        )


async def _find_doubt(migration: Migration, learned: Sequence[Rule]) -> str:
    changes = migration.ledger.approved
    for change in (change for change in select_evidence(changes) if change.left):
        left = {left.site for left in change.left}
        owned = await assign_sites_to_rules(migration, learned, change)
        if touched := [site.id for sites in owned.values() for site in sites if site.id in left]:
            return f"they would change {touched[0]}, which had to be left"
    if migration.ledger.rule_changes_sent_back > sum(change.by is By.RULE for change in changes):
        return "most of their changes were sent back"
    return ""


def _shapes_left(changes: Sequence[Change]) -> tuple[str, ...]:
    """Return the shapes of which no site needed a change."""
    left = {left.site for change in changes for left in change.left}
    sites = [site for change in changes for site in change.sites if is_pattern_match(site)]
    changed = {site.shape for site in sites if site.id not in left}
    return tuple(sorted({site.shape for site in sites} - changed)) if changed else ()


def _write(run: Run, recipe: Recipe, path: Path, learned: Sequence[Rule], leave: Sequence[str]) -> None:
    recipe = replace(close_files(recipe), rules=(*recipe.rules, *learned), leave=(*recipe.leave, *leave))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        _keep_edited_copy(run, path)
        overwrite(path.resolve(), _add_header(dump_recipe(recipe)).encode())
    except OSError as error:  # The sweep's changes matter more.
        DiskFull.raise_for(error)
        run.note(f"The recipe could not be saved: {error}")
    else:
        run.note(f"Saved a recipe with {counted(len(recipe.rules), 'rule')}: {path}")


def _add_header(text: str) -> str:
    return f"{HEADER}# Checksum: {digest(text)}\n{text}"


def _keep_edited_copy(run: Run, path: Path) -> None:
    """Copy a recipe that is about to be replaced, unless it is as wf-bot wrote it."""
    if path.exists() and (text := read_text(path)) != _add_header(text.split("\n", 2)[-1]):
        copy = path.with_name(f"{path.name}.{digest(text, length=8)}.bak")
        overwrite(copy, path.read_bytes())
        run.note(f"{path} may have edits of yours, so a copy is kept: {copy}")
