"""Keeps the trees of a run consistent with their manifests: locks them, and says what to install."""

import asyncio
import re
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from bot.core.data.changes import Change, Entry, File, combine_entries
from bot.core.data.packages import NewPackage
from bot.core.data.recipes import Recipe
from bot.core.errors import Refused
from bot.core.ids import digest
from bot.core.process import ProcessResult
from bot.git.content.commits import write_tree_with
from bot.git.content.diffs import entries_between
from bot.git.refs import keep_blobs
from bot.git.repo import Repo
from bot.journal.checkpoints import Checkpoint
from bot.journal.journal import Journal
from bot.journal.records import EventKind
from bot.verify.gates import LOCK_FILES_GATE
from bot.verify.packages import scripts
from bot.verify.packages.dependencies import read_before_and_after
from bot.verify.packages.manifests import is_manifest
from bot.verify.packages.package_managers import GO, PIP
from bot.verify.packages.projects import Manifests, Project, find_changed_projects
from bot.verify.packages.registries import Registries
from bot.verify.packages.sources import gate_lock_files
from bot.workspace.git_folder import is_under_any

Entries = Sequence[Entry]
RunTool = Callable[[str, str, Entries, bool], Awaitable[tuple[ProcessResult, tuple[Entry, ...]]]]
"""Runs a script on a commit with entries, and is told whether the script installs anything.

Returns its result, and what then differs from the commit.
"""

NOT_FOUND = 127
"""The shell's exit code for a program that it cannot find."""
_CHECK_INSTALLS = re.compile(r"\b(install|sync|tox|nox|hatch|(uv|pixi) run)\b")
_LOCKED = Checkpoint("locked {}", tuple[Entry, ...])
"""By a tree's manifests, what locking changed. A resume must publish the lock files that were checked."""
_DESCRIBED = Checkpoint("package {}", NewPackage)


class LockFailed(Exception):
    """A package manager could not lock a tree. The message says how it ended, and `done` has its output."""

    def __init__(self, message: str, done: ProcessResult) -> None:
        super().__init__(message)
        self.done = done


class Packages:
    """Locks trees with their projects' package managers, and describes the packages that they add."""

    def __init__(self, repo: Repo, journal: Journal, recipe: Recipe, run_tool: RunTool) -> None:
        self.base: str | None = None
        """The run's base, once its checks have begun. Its lock files are taken to be up to date."""
        self._repo = repo
        self._journal = journal
        self._recipe = recipe
        self._run_tool = run_tool
        self._manifests: dict[str, dict[str, File]] = {}
        self._projects: dict[tuple[str, str], list[Project]] = {}
        self._busy: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._announced: set[str] = set()
        self._head: str | None = None

    async def compute_key(self, base: str, entries: Entries) -> str:
        """Return a key that is equal for trees with the same manifests, lock files and settings."""
        manifests = await self._list_manifests(base, entries)
        return digest(sorted((ascii(path), file.blob) for path, file in manifests.items()))

    async def changes_dependencies(self, base: str, entries: Entries) -> bool:
        """Say whether the entries change what a package manager would lock or install."""
        has_manifest = any(is_manifest(entry.path) for entry in entries)
        return has_manifest and bool(await self._find_projects(base, base, entries))

    async def lock(self, base: str, entries: Entries, *, unfinished: bool = False) -> tuple[Entry, ...]:
        """Return the further edits that bring a tree's lock files up to date. Raises LockFailed.

        This uses the network, so the tree must be approved. An `unfinished` one has more changes to come.
        """
        origin, projects = self.base or base, await self._find_projects_to_lock(base, entries)
        if not projects:
            return ()
        find_checkpoint = partial(self._find_checkpoint, base, projects=projects, unfinished=unfinished)
        checkpoints, checkpoint = self._journal.checkpoints, await find_checkpoint(entries)
        async with self._busy[checkpoint.key]:
            if (locks := checkpoints.get(checkpoint)) is None:
                tree = await write_tree_with(self._repo, base, entries)
                locks = await self._regenerate(origin, tree, projects, unfinished)
                if self._journal.stored:
                    await keep_blobs(self._repo, self._journal.record.id, locks)
                checkpoints.put(await find_checkpoint(combine_entries(entries, locks)), ())
                checkpoints.put(checkpoint, locks)
        return locks

    async def require_managers(self, base: str, entries: Entries) -> None:
        """Raise Refused if a package manager that must lock this tree is missing. The tree is not run."""
        for project in await self._find_projects_to_lock(base, entries):
            script = f"command -v {project.manager.name} || exit {NOT_FOUND}"
            done, _ = await self._run_tool(script, self.base or base, (), False)
            if done.code == NOT_FOUND:
                raise Refused(f"{_describe_failure(project, done)}.")

    async def recall_locks(self, base: str, entries: Entries) -> tuple[Entry, ...]:
        """Return what `lock` gave for this tree earlier, or nothing. It runs nothing."""
        projects = await self._find_projects_to_lock(base, entries)
        checkpoint = await self._find_checkpoint(base, entries, projects=projects, unfinished=False)
        return (self._journal.checkpoints.get(checkpoint) if projects else None) or ()

    async def build_install_script(self, base: str, entries: Entries, *, sandboxed: bool) -> str:
        """Return the script that installs a locked tree's dependencies. The user's own need none."""
        self._head = self._head or await self._repo.resolve("HEAD")
        checks = self._recipe.checks
        checks_install = bool(checks) and all(map(_CHECK_INSTALLS.search, checks))
        steps: dict[object, str] = {}
        for project in await self._find_projects(self._head, base, entries):
            if project.manager is PIP and checks_install:
                continue
            script = scripts.build_install_script(project, sandboxed=sandboxed)
            if project.manager.lock and LOCK_FILES_GATE in self._recipe.allow:
                script = f"{scripts.build_lock_script(project)} && {script}"
            steps.setdefault((project.folder, project.manager.ecosystem), script)
        return " && ".join(filter(None, steps.values()))

    async def describe_new(self, base: str, entries: Entries) -> tuple[NewPackage, ...]:
        """Return the packages that the entries add to manifests, with their age and repository.

        Nothing of the entries reaches the disk, so they need not be approved.
        """
        packages = {}
        for entry in entries:
            before, after = await read_before_and_after(self._repo, entry)
            for each in sorted(after.requirements):
                if each.name not in before.names and each.section != ("indirect",):
                    packages[each.name, entry.path] = NewPackage(each.name, each.version, entry.path)
        return tuple(await asyncio.gather(*(self._describe(base, each) for each in packages.values())))

    async def _describe(self, base: str, package: NewPackage) -> NewPackage:
        origin = self.base or base

        async def run(script: str) -> str:
            return (await self._run_tool(script, origin, (), False))[0].output

        checkpoints, checkpoint = self._journal.checkpoints, _DESCRIBED.of(digest(package))
        async with self._busy[checkpoint.key]:
            if (described := checkpoints.get(checkpoint)) is None:
                registries = Registries(self._repo, await self._list_manifests(origin, ()), run)
                checkpoints.put(checkpoint, described := await registries.describe(package))
        return described

    async def _regenerate(
        self, origin: str, tree: str, projects: Sequence[Project], unfinished: bool
    ) -> tuple[Entry, ...]:
        edits = await entries_between(self._repo, origin, tree)
        locks: list[Entry] = []
        for project in projects:
            manager = project.manager
            if project.lock_path not in self._announced:
                self._announced.add(project.lock_path)
                self._journal.add_event(EventKind.NOTE, f"Updating {project.lock_path} with {manager.name}")
            script = scripts.build_lock_script(project, unfinished=unfinished)
            done, after = await self._run_tool(script, origin, edits, manager.lock_installs)
            if done.code != 0:
                raise LockFailed(_describe_failure(project, done), done)
            outputs = {str(project.folder / name) for name in (manager.lock_file, *manager.also_writes)}
            undone = (Entry(entry.path, entry.new, entry.old) for entry in edits)
            locks += (each for each in combine_entries(undone, after) if is_under_any(each.path, outputs))
        if failures := await gate_lock_files(self._repo, self._recipe, Change(origin, tuple(locks))):
            raise LockFailed(str(failures[0]), ProcessResult(1, "", 0))
        return combine_entries(locks)

    async def _find_checkpoint(
        self, base: str, entries: Entries, *, projects: Sequence[Project], unfinished: bool
    ) -> Checkpoint[tuple[Entry, ...]]:
        if any(project.manager is GO for project in projects):  # Go locks what the code imports.
            return _LOCKED.of(digest(await write_tree_with(self._repo, base, entries), unfinished))
        return _LOCKED.of(await self.compute_key(base, entries))

    async def _find_projects_to_lock(self, base: str, entries: Entries) -> list[Project]:
        projects = await self._find_projects(self.base or base, base, entries)
        return [each for each in projects if each.manager.lock and LOCK_FILES_GATE not in self._recipe.allow]

    async def _find_projects(self, reference: str, base: str, entries: Entries) -> list[Project]:
        """Return the projects whose dependencies differ between a commit and the base with the entries."""
        old, new = await self._list_manifests(reference, ()), await self._list_manifests(base, entries)
        if old == new:
            return []
        key = reference, await self.compute_key(base, entries)
        if key not in self._projects:
            self._projects[key] = await find_changed_projects(self._repo, old, new)
        return self._projects[key]

    async def _list_manifests(self, base: str, entries: Entries) -> Manifests:
        if base not in self._manifests:
            files = await self._repo.files(base)
            self._manifests[base] = {path: file for path, file in files.items() if is_manifest(path)}
        changed = {entry.path: entry.new for entry in entries if is_manifest(entry.path)}
        return {path: file for path, file in (self._manifests[base] | changed).items() if file}


def _describe_failure(project: Project, done: ProcessResult) -> str:
    name, lock = project.manager.name, project.lock_path
    if done.code == NOT_FOUND:
        return (
            f"{lock} cannot be updated, because {name} is not found. Put it on PATH or install it with "
            f"--setup, or give --allow {LOCK_FILES_GATE} to leave lock files as they are"
        )
    return f"{name} {'timed out updating' if done.code is None else 'could not update'} {lock}"
