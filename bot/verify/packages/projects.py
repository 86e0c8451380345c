"""Finds the projects whose dependencies differ between two trees, and the package manager of each."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import PurePosixPath

from bot.core.data.changes import Entry, File
from bot.git.repo import Repo
from bot.sandbox.ignored.classify import is_environment
from bot.verify.packages.dependencies import (
    Declarations,
    Ecosystem,
    Requirement,
    find_ecosystem,
    find_sections,
    look_up,
    parse_manifest,
    read_before_and_after,
    read_text,
)
from bot.verify.packages.manifests import is_requirements_file
from bot.verify.packages.package_managers import LOCKING, NPM_UNLOCKED, PIP, PNPM_UNLOCKED, PackageManager

Manifests = Mapping[str, File]
"""A tree's files for which `is_manifest` is true, by path."""
_MEMBERS = {
    "package.json": "workspaces workspaces.packages",
    "pnpm-workspace.yaml": "packages",
    "pyproject.toml": "tool.uv.workspace.members",
    "Cargo.toml": "workspace.members",
}


@dataclass(frozen=True)
class Project:
    """A folder with one package manager, and how its dependencies changed."""

    folder: PurePosixPath
    manager: PackageManager
    before: Declarations
    after: Declarations
    """What its changed manifests declare, together."""
    old_lock: str
    lock: str
    """The text of its lock file, in the first tree and in the second."""

    @property
    def lock_path(self) -> str:
        return str(self.folder / self.manager.lock_file)

    @property
    def added(self) -> list[Requirement]:
        """The requirements that are new or changed."""
        return sorted(self.after.requirements - self.before.requirements)


async def find_changed_projects(repo: Repo, old: Manifests, new: Manifests) -> list[Project]:
    """Return the projects whose dependencies, settings or lock file differ. Other edits do not count."""
    edits: dict[tuple[PurePosixPath, PackageManager], list[tuple[Declarations, Declarations]]] = {}
    for path in sorted({path for path, _ in old.items() ^ new.items()}):
        before, after = await read_before_and_after(repo, Entry(path, old.get(path), new.get(path)))
        if before != after or not find_ecosystem(path):
            for owner in await _find_owners(repo, PurePosixPath(path), old, new):
                edits.setdefault(owner, []).append((before, after))
    projects = []
    for (folder, manager), sides in edits.items():
        before, after = (
            Declarations(frozenset(each for side in sides for each in side[index].requirements))
            for index in (0, 1)
        )
        old_lock, lock = [
            await read_text(repo, tree.get(str(folder / manager.lock_file))) for tree in (old, new)
        ]
        projects.append(Project(folder, manager, before, after, old_lock, lock))
    return projects


async def _find_owners(
    repo: Repo, path: PurePosixPath, old: Manifests, new: Manifests
) -> list[tuple[PurePosixPath, PackageManager]]:
    """Find the folder and the package managers that a file belongs to. A fixture's manifest has none."""
    for folder in path.parents:
        managers = [
            each for each in LOCKING if path.name in each.files and await _is_used(repo, each, folder, new)
        ]
        if managers and await _is_member(repo, path, folder, managers[0], {**old, **new}):
            pinned = await _read_pinned_manager(repo, folder, new)
            return [(folder, each) for each in [m for m in managers if m.name == pinned] or managers]
    if path.name in NPM_UNLOCKED.files:
        for folder in reversed(path.parents):
            root = str(folder / "package.json")
            if (
                root in new
                and _is_installed(repo, folder)
                and await _is_member(repo, path, folder, NPM_UNLOCKED, new)
            ):
                uses_pnpm = (repo.root / folder / "node_modules/.modules.yaml").exists()
                return [(folder, PNPM_UNLOCKED if uses_pnpm else NPM_UNLOCKED)]
    elif path.name in PIP.files or is_requirements_file(str(path)):
        folder = path.parent.parent if path.parent.name == "requirements" else path.parent
        if _is_installed(repo, folder):
            return [(folder, PIP)]
    return []


async def _is_used(repo: Repo, manager: PackageManager, folder: PurePosixPath, files: Manifests) -> bool:
    """Return whether the folder has this package manager's lock file, or go.mod for Go."""
    file = files.get(str(folder / ("go.mod" if manager.ecosystem is Ecosystem.GO else manager.lock_file)))
    return file is not None and (not manager.header or manager.header in await read_text(repo, file))


async def _read_pinned_manager(repo: Repo, folder: PurePosixPath, files: Manifests) -> str:
    document = parse_manifest("package.json", await read_text(repo, files.get(str(folder / "package.json"))))
    return str(look_up(document, "packageManager")).partition("@")[0]


def _is_installed(repo: Repo, folder: PurePosixPath) -> bool:
    """Say whether a folder with no lock file is the repository's top, or has an environment of its own."""
    places = (repo.root / folder / name for name in ("node_modules", ".venv", "venv"))
    return not folder.name or any(place.is_dir() and is_environment(place) for place in places)


async def _is_member(
    repo: Repo, path: PurePosixPath, root: PurePosixPath, manager: PackageManager, files: Manifests
) -> bool:
    """Say whether a manifest is at the top of a workspace, or is one of its members."""
    if path.parent == root:
        return True
    folder = path.parent.relative_to(root)
    for name in _MEMBERS.keys() & set(manager.files):
        document = parse_manifest(name, await read_text(repo, files.get(str(root / name))))
        if any(_matches_glob(folder, glob) for glob in _list_member_globs(document, name)):
            return True
    if manager.ecosystem is Ecosystem.NODE:
        return False
    # Cargo, uv and Poetry also lock the dependencies of a package that is required by its path.
    lock = await read_text(repo, files.get(str(root / manager.lock_file)))
    package = look_up(
        parse_manifest(path.name, await read_text(repo, files.get(str(path)))), "package", "name"
    )
    return f'= "{folder}"' in lock or f'name = "{package}"' in lock


def _list_member_globs(document: object, name: str) -> Iterator[PurePosixPath]:
    for _, globs in find_sections(document, _MEMBERS[name]):
        if isinstance(globs, list):
            yield from (PurePosixPath(str(glob)) for glob in globs)


def _matches_glob(folder: PurePosixPath, glob: PurePosixPath) -> bool:
    return fnmatch(str(folder), str(glob)) and ("**" in glob.parts or len(glob.parts) == len(folder.parts))
