"""Reads a review's settings from the base branch, so that a change cannot alter how it is reviewed."""

import posixpath
import shutil
from pathlib import Path

from bot.agent.setup import CONVENTION_FILES
from bot.core.errors import Refused
from bot.core.library import FOLDER, REPOSITORY_FOLDERS, Kind, Library
from bot.core.settings import loading as settings
from bot.git.content.objects import LINK, SUBMODULE
from bot.git.files.paths import is_storable
from bot.git.repo import Repo
from bot.review.ratchet import Ratchet
from bot.rewrite.rules import create_rewriter
from bot.rewrite.unless import select_applicable_rules
from bot.sites.recipes import load_recipe

CONFIGS = tuple(f"{FOLDER}/{name}" for name in settings.CONFIG_FILE_NAMES)
FOLDERS = tuple(f"{home}/{kind.folder}/" for home in REPOSITORY_FOLDERS for kind in Kind)


def is_setting(path: str) -> bool:
    """Tell whether a path is one of wf-bot's settings, saved files or convention files."""
    return path.lower() in (*CONFIGS, *CONVENTION_FILES) or path.startswith(FOLDERS)


async def export_settings(repo: Repo, commit: str, folder: Path) -> None:
    """Copy a commit's settings, saved files and convention files into a folder."""
    files = await repo.files(commit)
    for path in filter(is_setting, files):
        file = files.get(path)
        if file and file.mode == LINK:
            target = (await repo.read(file.blob)).decode(errors="replace")
            file = files.get(posixpath.normpath(posixpath.join(posixpath.dirname(path), target)))
        if file and file.mode not in (LINK, SUBMODULE) and is_storable(path):
            _prepare_path(folder, path).write_bytes(await repo.read(file.blob))


async def export_untracked_settings(repo: Repo, folder: Path) -> None:
    """Copy untracked settings into a folder. No branch brought them, so they are the user's own."""
    for path in await repo.untracked(*FOLDERS, FOLDER):
        if is_setting(path) and (repo.root / path).is_file():
            shutil.copyfile(repo.root / path, _prepare_path(folder, path))


async def load_ratchets(repo: Repo, library: Library, commit: str) -> tuple[list[Ratchet], list[str]]:
    """Return a Ratchet for each of the repository's recipes, and a note for each broken recipe.

    A broken recipe is no error, or it would block the review of its own repair.
    """
    found, problems = [], []
    for path in (path for path in library.files(Kind.RECIPE) if path.is_relative_to(library.root)):
        try:
            recipe = load_recipe(library, str(path))
            rules = await select_applicable_rules(repo, commit, recipe.rules, lambda _: None)
            found.append(Ratchet(recipe, await create_rewriter(repo, commit, rules, recipe.langs)))
        except Refused as error:
            problems.append(f"A recipe was not applied: {str(error).replace(f'{library.root}/', '')}")
    return found, problems


def _prepare_path(folder: Path, path: str) -> Path:
    (folder / path).parent.mkdir(parents=True, exist_ok=True)
    return folder / path
