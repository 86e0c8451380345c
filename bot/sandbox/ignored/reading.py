"""Lets an agent's tools read installed packages, which git ignores."""

import os
import posixpath
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from bot.core.secrets.redaction import clean_environment
from bot.git.content.secret_files import require_no_secrets
from bot.git.errors import TreeError
from bot.git.files.disk import is_plain_file
from bot.git.files.paths import require_well_formed
from bot.git.repo import Repo
from bot.sandbox.ignored.classify import is_environment
from bot.sandbox.ignored.provider import IgnoredFiles
from bot.sandbox.toolchains import Toolchains
from bot.workspace import trees
from bot.workspace.grep import grep
from bot.workspace.trees import GrepHits, Tree

_ENVIRONMENT_NAMES = frozenset({"node_modules", "site-packages", ".venv", "venv"})
_TOOL_STATE = frozenset({".cache", ".vite", ".git"})
"""Folders among installed packages in which build tools may have kept the values of variables."""


def normalize_path(root: Path, path: str) -> str:
    """Return a path relative to the root if it is inside it, and absolute otherwise."""
    absolute = Path(posixpath.normpath(root / path))
    return "/".join(absolute.relative_to(root).parts) if absolute.is_relative_to(root) else str(absolute)


async def open_installed(ignored: IgnoredFiles, tree: Tree, path: str) -> "InstalledFiles | None":
    """Return a view of the tree's installed packages if the path leads among them, or else None."""
    path = normalize_path(tree.root, path)
    if not (path.startswith("/") or _ENVIRONMENT_NAMES.intersection(path.split("/"))):
        return None
    folders = await find_package_folders(ignored, await tree.find_installation())
    is_near = any(f"{path}/".startswith(f"{name}/") or name.startswith(f"{path}/") for name in folders)
    return InstalledFiles(ignored.repo, tree.root, folders, path) if is_near else None


async def find_package_folders(ignored: IgnoredFiles, installation: Path | None = None) -> dict[str, Path]:
    """Return the real path of each folder of installed packages, by the path that an agent gives."""
    root = installation or ignored.repo.root
    moved = (
        ignored.list_copied_venvs(installation) | ignored.find_stores(installation) if installation else {}
    )
    environments = {path: root / path for path in await ignored.list_installed(root)}
    if active := os.environ.get("VIRTUAL_ENV"):
        environments.setdefault(
            normalize_path(ignored.repo.root, active), moved.get(Path(active), Path(active))
        )
    folders = dict(each for name, path in environments.items() for each in _list_package_folders(name, path))
    for store, (manifest, sources) in Toolchains(clean_environment()).store_places.items():
        place = moved.get(store, store) / sources
        if sources and (root / manifest).exists() and place.is_dir():
            folders[str(store / sources)] = place.resolve()
    return folders


def _list_package_folders(name: str, environment: Path) -> Iterator[tuple[str, Path]]:
    """Yield the name and the real path of each folder of packages in an environment."""
    if not is_environment(environment):
        return
    if environment.resolve().name == "node_modules":
        yield name, environment.resolve()
    for packages in environment.glob("lib/*/site-packages"):
        if packages.resolve() == environment.resolve() / packages.relative_to(environment):
            yield f"{name}/{packages.relative_to(environment)}", packages.resolve()


@dataclass(frozen=True)
class InstalledFiles:
    """A read-only view of a file or folder among installed packages, with the paths that an agent gives."""

    repo: Repo
    root: Path
    folders: Mapping[str, Path]
    """The real path of each folder of packages, by its name."""
    start: str
    """The path that was asked for. `paths` lists only what is under it."""

    async def paths(self) -> Sequence[str]:
        top = self._resolve(self.start)

        def walk() -> Iterator[str]:
            for parent, folders, files in os.walk(top):
                folders[:] = [name for name in folders if name not in _TOOL_STATE]
                links = (f"{name}/" for name in folders if Path(parent, name).is_symlink())
                yield from (f"{self.start}{parent.removeprefix(str(top))}/{n}" for n in (*files, *links))

        return await self.repo.thread(sorted, walk())

    async def read(self, path: str) -> bytes:
        place = self._resolve(path)
        if not is_plain_file(place):
            raise trees.not_a_file_error(path)
        trees.require_small(path, place.stat().st_size)
        data = await self.repo.thread(place.read_bytes)
        require_no_secrets(place.name, data)
        return data

    async def grep(self, regex: str, path: str = "", glob: str = "") -> GrepHits:
        path, place = normalize_path(self.root, path), self._resolve(path)
        folder, name = (place, "") if place.is_dir() else (place.parent, place.name)
        env = {"GIT_DIR": os.devnull}
        hits = await grep(
            self.repo, regex, name, "" if name else glob, source="--no-index", cwd=folder, env=env
        )
        shown = (each for each in hits.printed if _TOOL_STATE.isdisjoint(each.split("/")))
        return GrepHits({path if name else f"{path}/{each}": hits.printed[each] for each in shown})

    def _resolve(self, given: str) -> Path:
        require_well_formed(given)
        path = normalize_path(self.root, given)
        for name, folder in self.folders.items():
            if f"{path}/".startswith(f"{name}/"):
                place = Path(os.path.realpath(f"{folder}{path.removeprefix(name)}"))
                inside = (
                    place.relative_to(each) for each in self.folders.values() if place.is_relative_to(each)
                )
                if not any(_TOOL_STATE.isdisjoint(each.parts) for each in inside):
                    raise TreeError(
                        f"{given} is not in an installed package. A workspace's are in the repository."
                    )
                if place.exists():
                    return place
                raise trees.missing_error(given)
        raise TreeError(f"{given} is not among the installed packages: {', '.join(list(self.folders)[:10])}.")
