"""A review's settings, roles, workflows and conventions: the base's, so that no change sets its own terms."""

import posixpath
import shutil
from pathlib import Path

from bot.agent import conventions
from bot.core.errors import Refused
from bot.core.library import FOLDER, REPOSITORY_FOLDERS, Kind, Library
from bot.core.settings import loading as settings
from bot.git.content.objects import LINK, SUBMODULE
from bot.git.files.paths import is_storable
from bot.git.repo import Repo
from bot.review.ratchet import Ratchet
from bot.rewrite.unless import select_applicable_rules
from bot.sites.recipes import load_recipe

CONFIGS = tuple(f"{FOLDER}/{name}" for name in settings.CONFIG_FILE_NAMES)
FOLDERS = tuple(f"{home}/{kind.folder}/" for home in REPOSITORY_FOLDERS for kind in Kind)


def is_setting(path: str) -> bool:
    return path in CONFIGS or path.lower() in conventions.FILES or path.startswith(FOLDERS)


async def export_settings(repo: Repo, commit: str, folder: Path) -> None:
    files = await repo.files(commit)
    for path in filter(is_setting, files):
        file = files.get(path)
        if file and file.mode == LINK:
            target = (await repo.read(file.blob)).decode(errors="replace")
            file = files.get(posixpath.normpath(posixpath.join(posixpath.dirname(path), target)))
        if file and file.mode not in (LINK, SUBMODULE) and is_storable(path):
            _place(folder, path).write_bytes(await repo.read(file.blob))


async def export_untracked_settings(repo: Repo, folder: Path) -> None:
    """What git does not track came with no branch, so it is the user's own."""
    for path in await repo.untracked(*FOLDERS, *CONFIGS):
        if (repo.root / path).is_file():
            shutil.copyfile(repo.root / path, _place(folder, path))


async def load_ratchets(repo: Repo, library: Library, commit: str) -> tuple[list[Ratchet], list[str]]:
    """The repository's own recipes, and what is wrong with any: a broken one must not block its repair."""
    found, problems = [], []
    for path in (path for path in library.files(Kind.RECIPE) if path.is_relative_to(library.root)):
        try:
            recipe = load_recipe(library, str(path))
            found.append(
                Ratchet(recipe, await select_applicable_rules(repo, commit, recipe.rules, lambda _: None))
            )
        except Refused as error:
            problems.append(f"A recipe was not applied: {str(error).replace(f'{library.root}/', '')}")
    return found, problems


def _place(folder: Path, path: str) -> Path:
    (folder / path).parent.mkdir(parents=True, exist_ok=True)
    return folder / path
