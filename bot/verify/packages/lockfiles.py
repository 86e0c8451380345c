"""Finds the lock files that a change makes stale, and the dependencies that no check would install."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import PurePosixPath

from bot.core.data.changes import Entry, File
from bot.git.content.objects import PLAIN_MODES
from bot.git.repo import Repo
from bot.verify.gates import LOCK_FILES_GATE
from bot.verify.packages.dependencies import Declaration, look_up, parse_manifest, read_declarations
from bot.verify.packages.manifests import needs_installing

_INSTALLS = re.compile(r"\b(install|sync|tox|nox|hatch|npm ci|(uv|pixi) run)\b")
_RELEASE = re.compile(r"\^?(\d+(?:\.\d+){0,2})")


@dataclass(frozen=True)
class ManifestEdit:
    """How a manifest's dependencies changed, with the lock file in its folder or one above."""

    added: set[Declaration]
    removed: set[Declaration]
    lock: str
    """The lock file's text after the change."""
    lock_changed: bool


@dataclass(frozen=True)
class LockFormat:
    """One kind of lock file: the manifests that it locks, and how to tell whether it is up to date."""

    manifests: tuple[str, ...]
    update: str
    """The command that brings the lock file up to date."""
    is_current: Callable[[ManifestEdit], bool]
    more_sections: tuple[str, ...] = ()
    """What it records of a manifest apart from dependencies."""


def _is_node_lock_current(edit: ManifestEdit) -> bool:
    """Say whether an npm, pnpm or Bun lock file has each added range.

    They record a range as it is written, except for overrides and in npm's first format.
    """
    ranges = (each for each in edit.added if each.keys[0].lower().endswith("dependencies"))
    exact = not re.search(r'"lockfileVersion": *1\b', edit.lock)
    return edit.lock_changed and all(
        each.keys[-1] in edit.lock and (not exact or each.value in edit.lock) for each in ranges
    )


def _is_yarn_lock_current(edit: ManifestEdit) -> bool:
    """Say whether yarn.lock has each added range. It records no sections, and Yarn 1's no peers."""
    first = "yarn lockfile v1" in edit.lock
    added, removed = (
        {(each.keys[-1], each.value) for each in side if not (first and each.keys[0] == "peerDependencies")}
        for side in (edit.added, edit.removed)
    )
    return added == removed or _is_node_lock_current(edit)


def _is_python_lock_current(edit: ManifestEdit) -> bool:
    """Say whether the lock file changed and names each added package, in lower case and with hyphens."""
    lists = ("dependencies", "optional-dependencies")
    requirements = (each.value for each in edit.added if each.keys[0] == "project" and each.keys[1] in lists)
    names = (re.sub(r"[_.]+", "-", re.split(r"[^\w.-]", each)[0]).lower() for each in requirements)
    return edit.lock_changed and all(f'name = "{name}"' in edit.lock for name in names)


def _is_cargo_lock_current(edit: ManifestEdit) -> bool:
    """Say whether Cargo.lock changed, or each new range allows the version that it already locks."""
    if edit.lock_changed:
        return True
    packages = look_up(parse_manifest("Cargo.lock", edit.lock), "package") or ()

    def allows_locked(range_: Declaration) -> bool:
        *section, name = range_.keys[:-1] if range_.keys[-1] == "version" else range_.keys
        locked = [package["version"] for package in packages if package.get("name") == name]
        is_range = bool(section) and section[-1].endswith("dependencies")
        return is_range and len(locked) == 1 and _caret_allows(range_.value, locked[0])

    same_keys = {each.keys for each in edit.added} == {each.keys for each in edit.removed}
    return same_keys and all(map(allows_locked, edit.added))


def _caret_allows(range_: str, version: str) -> bool:
    """Say whether a caret range allows a version: no older, and the same up to its first nonzero number."""
    least, locked = _RELEASE.fullmatch(range_), _RELEASE.match(version)
    if not (least and locked):
        return False
    wanted, found = ([int(part) for part in each[1].split(".")] for each in (least, locked))
    fixed = next((index + 1 for index, part in enumerate(wanted) if part), len(wanted))
    return found[:fixed] == wanted[:fixed] and found >= wanted


def _is_go_sum_current(edit: ManifestEdit) -> bool:
    """Say whether go.sum has the checksum of each added version. It may hold more."""
    # A module that `replace` points at a folder has this version, and no checksum.
    fetched = (each for each in edit.added if not re.fullmatch(r"v0\.0\.0(-0001.*)?", each.value))
    return all(f"{each.keys[0]} {each.value}/go.mod " in edit.lock for each in fetched)


_NPM = LockFormat(("package.json",), "npm install", _is_node_lock_current)
FORMATS = {
    "package-lock.json": _NPM,
    "npm-shrinkwrap.json": _NPM,
    "pnpm-lock.yaml": LockFormat(
        ("package.json", "pnpm-workspace.yaml"), "pnpm install", _is_node_lock_current
    ),
    "yarn.lock": LockFormat(("package.json",), "yarn install", _is_yarn_lock_current),
    "bun.lock": LockFormat(("package.json",), "bun install", _is_node_lock_current),
    "uv.lock": LockFormat(
        ("pyproject.toml",),
        "uv lock",
        _is_python_lock_current,
        ("project.name", "project.version", "project.requires-python"),
    ),
    "poetry.lock": LockFormat(
        ("pyproject.toml",), "poetry lock", _is_python_lock_current, ("project.requires-python",)
    ),
    "Pipfile.lock": LockFormat(("Pipfile",), "pipenv lock", _is_python_lock_current),
    "Cargo.lock": LockFormat(
        ("Cargo.toml",),
        "cargo update --workspace",
        _is_cargo_lock_current,
        ("package.name", "package.version", "workspace.package.version"),
    ),
    "go.sum": LockFormat(("go.mod",), "go mod tidy", _is_go_sum_current),
}


async def find_stale_locks(repo: Repo, base: str, entries: Sequence[Entry]) -> list[str]:
    """Return a message for each lock file that no longer fits a manifest that the entries change."""
    messages = []
    before, changed = await repo.files(base), {entry.path: entry.new for entry in entries}
    for entry in entries:
        manifest = PurePosixPath(entry.path)
        for lock, form in _list_possible_locks(manifest):
            if not (file := changed.get(str(lock), before.get(str(lock)))):
                continue
            old, new = await _read_old_and_new(repo, entry, form.more_sections)
            edit = ManifestEdit(new - old, old - new, await _read_text(repo, file), str(lock) in changed)
            root = await _read_text(repo, before.get(str(lock.with_name("package.json"))))
            own = await _read_text(repo, entry.old or entry.new)
            if (
                old != new
                and _is_in_workspace(lock, edit.lock, root, manifest, own)
                and not form.is_current(edit)
            ):
                messages.append(
                    f"{lock} would be stale: {manifest} changes {min(edit.added or edit.removed)}. "
                    f"Make this edit in --prepare, with a command that also updates {lock.name}, "
                    f"such as one that ends in `{form.update}`. "
                    f"If that command leaves it as it is, give --allow {LOCK_FILES_GATE}."
                )
    return messages


async def find_uninstalled(repo: Repo, entries: Sequence[Entry], suites: Sequence[str]) -> list[str]:
    """Return a message for each manifest whose new dependencies the suites would not see without --setup."""
    if not suites or any(_INSTALLS.search(suite) for suite in suites):
        return []
    messages = []
    for entry in (entry for entry in entries if needs_installing(entry.path)):
        old, new = await _read_old_and_new(repo, entry)
        if old != new:
            messages.append(
                f"{entry.path} changes {min(new - old or old - new)}, but the checks would run against the "
                "packages that are installed now. Give --setup with the command that installs them, "
                "or `--setup true` if the checks need none."
            )
    return messages


def _list_possible_locks(manifest: PurePosixPath) -> Iterator[tuple[PurePosixPath, LockFormat]]:
    for name, form in FORMATS.items():
        if manifest.name in form.manifests:
            yield from ((folder / name, form) for folder in manifest.parents)


def _is_in_workspace(
    lock: PurePosixPath, lock_text: str, root_package: str, manifest: PurePosixPath, text: str
) -> bool:
    """Say whether a manifest is in the lock file's workspace. An example's or a fixture's is not."""
    if manifest.parent == lock.parent:
        return True
    folder = str(manifest.parent.relative_to(lock.parent))
    if lock.name == "Cargo.lock":
        name = look_up(parse_manifest(manifest.name, text), "package", "name")
        return f'name = "{name}"' in lock_text
    if (
        re.search(rf'(^ +"?|= "){re.escape(folder)}("|:)', lock_text, re.MULTILINE)
        and lock.name != "yarn.lock"
    ):
        return True
    workspaces = look_up(parse_manifest("package.json", root_package), "workspaces")
    globs = look_up(workspaces, "packages") or workspaces
    return (
        manifest.name == "package.json"
        and isinstance(globs, list)
        and any(_matches_glob(folder, g) for g in globs)
    )


def _matches_glob(folder: str, glob: object) -> bool:
    pattern = PurePosixPath(str(glob))
    return fnmatch(folder, str(pattern)) and (
        "**" in pattern.parts or len(pattern.parts) == folder.count("/") + 1
    )


async def _read_old_and_new(
    repo: Repo, entry: Entry, more_sections: tuple[str, ...] = ()
) -> list[set[Declaration]]:
    name = PurePosixPath(entry.path).name
    texts = [await _read_text(repo, file) for file in (entry.old, entry.new)]
    return [read_declarations(name, text, more_sections) for text in texts]


async def _read_text(repo: Repo, file: File | None) -> str:
    if not file or file.mode not in PLAIN_MODES:
        return ""
    return (await repo.read(file.blob)).decode("utf-8-sig", errors="replace")
