"""The three ways to start a command: under bubblewrap, under nono, or with no sandbox."""

import asyncio
import os
import shlex
import shutil
import tempfile
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

from bot.core.secrets.redaction import clean_environment
from bot.git.files.disk import erase
from bot.git.repo import Repo
from bot.sandbox import access, git_access
from bot.sandbox.backends.mounts import MountBuilder
from bot.sandbox.backends.nono import NonoPolicy
from bot.sandbox.backends.permissions import PolicyBuilder
from bot.sandbox.backends.working_copy import WorkingCopy
from bot.sandbox.git_snapshot import build_snapshot
from bot.sandbox.ignored import copies, placement
from bot.sandbox.ignored.classify import is_environment, looks_secret, may_use
from bot.sandbox.ignored.provider import IgnoredFiles, ProvidedFiles
from bot.sandbox.secret_paths import SecretPaths, walk_secret_paths
from bot.sandbox.toolchains import Toolchains
from bot.workspace.git_folder import GitFolder

_MAX_ARGUMENT_BYTES = 100_000
Invocation = tuple[list[str], dict[str, str]]
"""The arguments and the environment of a process."""


@dataclass(frozen=True, kw_only=True)
class Launch:
    """A command to start, with its folder, environment and permissions."""

    repo: Repo
    ignored_files: IgnoredFiles
    provided: ProvidedFiles
    command: str
    folder: Path
    variables: dict[str, str]
    scratch: Path
    """Lasts for this command, which cannot write to it."""
    outbox: Path | None
    agent: bool
    network: bool
    writable: bool
    passed: list[str]
    """The values of the variables that the user passes on. The paths in them may be read."""
    template: str
    """The command as the user wrote it. The paths in it may be read."""

    @property
    def guards_ignored_files(self) -> bool:
        """Whether the folder may hold ignored files that the command must not read or change."""
        return self.agent or self.folder == self.repo.root

    @property
    def unreviewed(self) -> bool:
        """Whether a model's code runs that no reviewer has approved. What it prints goes to the model."""
        return not self.network


@dataclass(frozen=True)
class _FolderView:
    """What a command sees of its folder."""

    ignored: list[str]
    """The folder's own files that are ignored, or untracked with a name that looks secret."""
    hidden: dict[str, Path] = field(default_factory=dict)
    """The other paths that it must not read, each with its place on the host."""
    git: git_access.GitView | None = None


@asynccontextmanager
async def in_bubblewrap(launch: Launch) -> AsyncIterator[Invocation]:
    """Yield an invocation that runs under bubblewrap, with the folder at the checkout's path."""
    repo, folder, provided, root = launch.repo, launch.folder, launch.provided, launch.repo.root
    snapshot, view = await launch.ignored_files.snapshot(), await _view_folder(launch)

    def build() -> list[str]:
        argv = _build_shell_argv(launch.command, launch.scratch)
        toolchains = Toolchains(clean_environment() | snapshot.variables)
        mounts = MountBuilder(
            repo, toolchains, launch.agent, provided.overlays, launch.scratch, provided.private
        )
        mounts.add_system(unreviewed=launch.unreviewed)
        mounts.add_toolchains(folder, _list_environments(launch, view.ignored))
        for place, copy in (provided.venvs | provided.stores).items():
            mounts.table.bind(copy, mounts.table.follow(place), writable=not launch.agent)
        for path, source in provided.in_place.items():
            if (folder / path).resolve() == folder / path:
                (folder / path).mkdir(parents=True, exist_ok=True)
                mounts.expose(source.resolve(), root / path)
        guarded = view.ignored if launch.guards_ignored_files else []
        mounts.guard(folder, [path for path in guarded if path not in provided.in_place], view.hidden)
        for path in snapshot.submodules:
            mounts.mask(folder / path / ".git", root / path / ".git")
        if view.git:
            mounts.add_git(folder, view.git, own_index=not launch.guards_ignored_files)
        mounts.add_command_paths(launch.template)
        mounts.hide_sensitive_paths(folder, snapshot.settings)
        mounts.add_tree(folder, writable=launch.writable)
        for place in filter(None, (launch.outbox, launch.scratch / "script")):
            if place.exists():
                mounts.table.bind(place, place, writable=True)
        mounts.add_passed_paths(launch.passed)
        return mounts.table.command(argv, cwd=root, network=launch.network)

    yield await asyncio.to_thread(build), launch.variables | dict.fromkeys(("TMPDIR", "TMP", "TEMP"), "/tmp")


@asynccontextmanager
async def in_nono(launch: Launch) -> AsyncIterator[Invocation]:
    """Yield an invocation that runs under nono, in a copy of the folder if it has files to hide."""
    repo, provided = launch.repo, launch.provided
    snapshot, view = await launch.ignored_files.snapshot(), await _view_folder(launch)
    settings, linked = snapshot.settings, dict(provided.in_place)
    async with AsyncExitStack() as stack:
        tree = launch.folder
        if launch.guards_ignored_files:
            # A link is not followed, since an agent could have made it.
            plain = (path for path in view.ignored if (tree / path).resolve() == tree / path)
            linked = {
                path: tree / path for path in plain if may_use(tree / path, agent=launch.agent)
            } | linked
            tree = await stack.enter_async_context(
                _working_copy(launch, [*view.ignored, *view.hidden], linked)
            )
        # Not in our cache: the path of a Unix socket, which tools make here, can be only 104 bytes long.
        temporary = Path(tempfile.mkdtemp(prefix="wf-bot-")).resolve()
        stack.push_async_callback(asyncio.to_thread, erase, temporary)
        policy = NonoPolicy(tree, launch.network, readable={tree, launch.scratch / "script"})
        permissions = PolicyBuilder(
            repo, Toolchains(clean_environment() | snapshot.variables), launch.agent, policy
        )
        if view.git:
            stack.enter_context(
                permissions.read_only_git(
                    view.git, launch.scratch / "git", own_index=not launch.guards_ignored_files
                )
            )

        def build() -> list[str]:
            redirected = placement.redirect_environment(
                launch.variables, tree, {repo.root: tree, **provided.venvs}
            )
            policy.variables |= dict(redirected.items() - launch.variables.items())
            policy.variables["PATH"] = redirected.get("PATH", os.defpath)
            policy.writable.update(filter(None, [tree if launch.writable else None, launch.outbox]))
            (policy.readable if launch.agent else policy.writable).update(provided.venvs.values())
            permissions.add_system(settings)
            permissions.add_toolchains(_list_environments(launch, view.ignored))
            permissions.expose(linked.values())
            policy.hidden.update(view.hidden.values())
            permissions.show(access.find_paths_in_command(launch.template, permissions.toolchains))
            for path in access.find_paths_in_variables(launch.passed):
                policy.readable.add(path)
                policy.sockets.add(path)
                if path.is_file():
                    policy.hidden.discard(path)
            permissions.add_home(provided.private.resolve(), tree, temporary)
            permissions.skip_system_git_settings(launch.scratch / "bin")
            return policy.command(
                _build_shell_argv(_redirect_command(launch, tree), launch.scratch), launch.scratch
            )

        yield await asyncio.to_thread(build), launch.variables


@asynccontextmanager
async def without_sandbox(launch: Launch) -> AsyncIterator[Invocation]:
    """Yield an invocation that runs the command with no sandbox."""
    root, variables = launch.repo.root, launch.variables
    if launch.folder != root:
        variables = placement.redirect_environment(
            variables, launch.folder, {root: launch.folder, **launch.provided.venvs}
        )
    yield _build_shell_argv(launch.command, launch.scratch), variables


@asynccontextmanager
async def _working_copy(launch: Launch, excluded: list[str], linked: dict[str, Path]) -> AsyncIterator[Path]:
    """Yield a copy of the folder without the excluded paths, and write changes back afterwards.

    The paths in `linked` are linked into the copy.
    """

    def make() -> WorkingCopy:
        copy = WorkingCopy(launch.folder, launch.scratch.resolve() / "tree", {*excluded, *linked})
        for path, source in linked.items():
            place = copy.path / path
            if place.resolve() == place and place.parent.is_dir() and not place.exists():
                copies.link_into(source, place)
        return copy

    copy = await asyncio.to_thread(make)
    yield copy.path
    if launch.writable:
        await asyncio.to_thread(copy.write_back)


async def _view_folder(launch: Launch) -> _FolderView:
    """Decide what the command sees of its folder and of git."""
    repo, folder, snapshot = launch.repo, launch.folder, await launch.ignored_files.snapshot()
    work = GitFolder.at(repo, folder)
    if work is None or snapshot.settings is None:
        return _FolderView(await asyncio.to_thread(list, walk_secret_paths(folder)))
    found, untracked = await work.status()
    # An agent may have edited .gitignore, so what was ignored or looks secret stays guarded.
    earlier = [path for path in snapshot.ignored if os.path.lexists(folder / path)]
    ignored = sorted({*found, *earlier, *(path for path in untracked if looks_secret(Path(path).name))})
    if not launch.unreviewed:
        return _FolderView(ignored, git=git_access.view_history(work, snapshot.settings))
    sources = {path: folder / path for path in ignored} | launch.provided.in_place
    usable = {path: source for path, source in sources.items() if may_use(repo.root / path, agent=True)}
    usable |= {path: sources[path] for path in snapshot.submodules if path in sources}
    staged = await work.list_staged()
    hidden = await repo.part(SecretPaths).find(work, staged, untracked, usable)
    if not launch.agent:  # A check has been given more of the user's ignored files than an agent would be.
        given = (path for path in snapshot.ignored if may_use(repo.root / path, agent=False))
        hidden |= {path: sources[path] for path in given if path in sources and path not in usable}
    git = await build_snapshot(work, snapshot.settings, staged, set(hidden), launch.scratch / "snapshot")
    return _FolderView(ignored, hidden, git)


def _list_environments(launch: Launch, guarded: list[str]) -> list[Path]:
    provided = [source.resolve() for source in launch.provided.in_place.values()]
    return list(filter(is_environment, [*provided, *(launch.folder / path for path in guarded)]))


def _redirect_command(launch: Launch, tree: Path) -> str:
    """Return the user's command with its paths into the checkout pointing into `tree`."""
    if launch.agent or shlex.quote(str(tree)) != str(tree):
        return launch.command
    cache = launch.repo.location.cache_dir  # It may lie within the checkout, and it holds the outbox.
    return copies.replace_paths(
        launch.command, {launch.repo.root: tree, cache: cache, **launch.provided.venvs}
    )


def _build_shell_argv(command: str, scratch: Path) -> list[str]:
    if "\0" in command:
        command = "echo 'a command cannot hold a NUL character'; exit 2"
    if len(data := os.fsencode(command)) > _MAX_ARGUMENT_BYTES:  # Linux takes 128 KiB an argument
        (scratch / "script").write_bytes(data)
        command = f". {shlex.quote(str(scratch / 'script'))}"
    return [shutil.which("bash", path=os.defpath) or "/bin/sh", "-c", command]
