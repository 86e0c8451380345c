"""The three ways to start a command: under bubblewrap, under nono, or with no sandbox."""

import asyncio
import os
import shlex
import shutil
import tempfile
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from bot.core.secret_patterns import is_secret_path
from bot.core.secrets import clean_environment
from bot.git.files.disk import erase
from bot.git.repo import Repo
from bot.sandbox import access
from bot.sandbox.backends.mounts import MountBuilder
from bot.sandbox.backends.nono import NonoPolicy
from bot.sandbox.backends.permissions import PolicyBuilder
from bot.sandbox.backends.working_copy import WorkingCopy
from bot.sandbox.ignored import copies, placement
from bot.sandbox.ignored.classify import find_secret_paths, is_environment, is_offered, looks_secret
from bot.sandbox.ignored.provider import IgnoredFiles, ProvidedFiles
from bot.sandbox.toolchains import Toolchains
from bot.workspace.git_folder import GitFolder

_MOST_ARGUMENT_BYTES = 100_000
Invocation = tuple[list[str], dict[str, str]]
"""The arguments and the environment of a process."""


@dataclass(frozen=True, kw_only=True)
class Launch:
    """One command, and all that it is to be given."""

    repo: Repo
    ignored_files: IgnoredFiles
    lent: ProvidedFiles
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
    """The values of the variables that the user hands over. The paths in them may be read."""
    template: str
    """The command as the user wrote it. The paths in it may be read."""

    @property
    def guards_ignored_files(self) -> bool:
        """Whether the folder may hold ignored files that the command must not read or change."""
        return self.agent or self.folder == self.repo.root


@asynccontextmanager
async def in_bubblewrap(launch: Launch) -> AsyncIterator[Invocation]:
    """Mounts the folder at the checkout's path, among only what the command may see."""
    repo, folder, lent, root = launch.repo, launch.folder, launch.lent, launch.repo.root
    originals, own = await launch.ignored_files.originals(), await _guarded_files(launch)

    def build() -> list[str]:
        argv = _shell(launch.command, launch.scratch)
        toolchains, overlays = Toolchains(clean_environment()), launch.ignored_files.overlays
        cell = MountBuilder(repo, toolchains, launch.agent, overlays, launch.scratch, lent.private)
        cell.add_system()
        cell.add_toolchains(folder, _environments(launch, own))
        for venv, copy in lent.venvs.items():
            cell.view.bind(copy, cell.view.follow(venv), writable=True)
        for path in lent.in_place:
            if (folder / path).resolve() == folder / path:
                (folder / path).mkdir(parents=True, exist_ok=True)
                cell.lend((root / path).resolve(), root / path)
        if launch.guards_ignored_files:
            cell.guard(folder, [path for path in own if path not in lent.in_place])
        for path in originals.submodules:
            cell.mask(folder / path / ".git", root / path / ".git")
        if (work := GitFolder.at(repo, folder)) and originals.settings:
            cell.add_git(work, originals.settings)
        cell.hide_ours(folder, originals.settings)
        cell.add_tree(folder, writable=launch.writable)
        for place in filter(None, (launch.outbox, launch.scratch / "script")):
            if place.exists():
                cell.view.bind(place, place, writable=True)
        cell.hand_over(launch.passed, launch.template)
        return cell.view.command(argv, cwd=root, network=launch.network)

    yield await asyncio.to_thread(build), launch.variables | dict.fromkeys(("TMPDIR", "TMP", "TEMP"), "/tmp")


@asynccontextmanager
async def in_nono(launch: Launch) -> AsyncIterator[Invocation]:
    """Runs in the folder, or in a copy of it if it holds files that must be hidden."""
    repo, lent = launch.repo, launch.lent
    settings, own = (await launch.ignored_files.originals()).settings, await _guarded_files(launch)
    borrowed = {path: repo.root / path for path in lent.in_place}
    async with AsyncExitStack() as stack:
        tree = launch.folder
        if launch.guards_ignored_files:
            # A link is not followed, since an agent could have made it.
            plain = (path for path in own if (tree / path).resolve() == tree / path)
            borrowed |= {path: tree / path for path in plain if is_offered(tree / path, agent=launch.agent)}
            tree = await stack.enter_async_context(_working_copy(launch, own, borrowed))
        # Not in our cache: the path of a Unix socket, which tools make here, can be only 104 bytes long.
        temporary = Path(tempfile.mkdtemp(prefix="wf-bot-")).resolve()
        stack.push_async_callback(asyncio.to_thread, erase, temporary)
        policy = NonoPolicy(tree, launch.network, readable={tree, launch.scratch / "script"})
        permissions = PolicyBuilder(repo, Toolchains(clean_environment()), launch.agent, policy)
        if (work := GitFolder.at(repo, launch.folder)) and settings:
            stack.enter_context(permissions.read_only_git(work, settings, launch.scratch / "git"))

        def build() -> list[str]:
            redirected = placement.redirected(launch.variables, tree, {repo.root: tree, **lent.venvs})
            policy.variables |= dict(redirected.items() - launch.variables.items())
            policy.writable.update(
                filter(None, [tree if launch.writable else None, launch.outbox]), lent.venvs.values()
            )
            permissions.add_system(settings)
            permissions.add_toolchains(_environments(launch, own))
            permissions.lend(borrowed.values())
            permissions.show(access.paths_in_command(launch.template, permissions.toolchains))
            for path in access.paths_in_variables(launch.passed):
                policy.readable.add(path)
                if path.is_file():
                    policy.hidden.discard(path)
            permissions.add_home(lent.private.resolve(), tree, temporary)
            return policy.command(_shell(_redirected_command(launch, tree), launch.scratch), launch.scratch)

        yield await asyncio.to_thread(build), launch.variables


@asynccontextmanager
async def uncontained(launch: Launch) -> AsyncIterator[Invocation]:
    root, variables = launch.repo.root, launch.variables
    if launch.folder != root:
        variables = placement.redirected(variables, launch.folder, {root: launch.folder, **launch.lent.venvs})
    yield _shell(launch.command, launch.scratch), variables


@asynccontextmanager
async def _working_copy(launch: Launch, ignored: list[str], borrowed: dict[str, Path]) -> AsyncIterator[Path]:
    """Copies the folder without its ignored files, links those in `borrowed`, and writes changes back."""

    def make() -> WorkingCopy:
        copy = WorkingCopy(launch.folder, launch.scratch.resolve() / "tree", {*ignored, *borrowed})
        for path, source in borrowed.items():
            place = copy.path / path
            if place.resolve() == place and place.parent.is_dir() and not place.exists():
                copies.link_into(source, place)
        return copy

    copy = await asyncio.to_thread(make)
    yield copy.path
    if launch.writable:
        await asyncio.to_thread(copy.write_back)


async def _guarded_files(launch: Launch) -> list[str]:
    """Lists what the folder itself holds that is ignored or looks secret."""
    folder = launch.folder
    work = GitFolder.at(launch.repo, folder)
    if work is None:
        return await asyncio.to_thread(list, find_secret_paths(folder))
    ignored, others = await work.status()
    # An agent may have edited .gitignore, so what was ignored or looks secret stays guarded.
    earlier = (
        path for path in (await launch.ignored_files.originals()).ignored if os.path.lexists(folder / path)
    )
    untracked = (path for path in others if looks_secret(Path(path).name))
    tracked = filter(is_secret_path, await work.listed("--cached")) if launch.agent else ()
    return sorted({*ignored, *earlier, *untracked, *tracked})


def _environments(launch: Launch, own: list[str]) -> list[Path]:
    lent = [(launch.repo.root / path).resolve() for path in launch.lent.in_place]
    return list(filter(is_environment, [*lent, *(launch.folder / path for path in own)]))


def _redirected_command(launch: Launch, tree: Path) -> str:
    """Makes the paths into the checkout that the user's command names lead into the tree."""
    if launch.agent or shlex.quote(str(tree)) != str(tree):
        return launch.command
    cache = launch.repo.location.cache_dir  # It may lie within the checkout, and it holds the outbox.
    return copies.replace_paths(launch.command, {launch.repo.root: tree, cache: cache, **launch.lent.venvs})


def _shell(command: str, scratch: Path) -> list[str]:
    if "\0" in command:
        command = "echo 'a command cannot hold a NUL character'; exit 2"
    if len(data := os.fsencode(command)) > _MOST_ARGUMENT_BYTES:  # Linux takes 128 KiB an argument
        (scratch / "script").write_bytes(data)
        command = f". {shlex.quote(str(scratch / 'script'))}"
    return [shutil.which("bash", path=os.defpath) or "/bin/sh", "-c", command]
