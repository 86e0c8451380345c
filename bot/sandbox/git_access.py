"""Finds the parts of git's data and settings that a sandboxed command may read."""

import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from bot.git.content.objects import SUBMODULE
from bot.git.files.paths import split_nul
from bot.git.repo import Repo
from bot.workspace.git_folder import GitFolder

_SAFE_SETTINGS = re.compile(
    r"core\.(repositoryformatversion|filemode|symlinks|ignorecase|autocrlf|eol)"
    r"|extensions\.objectformat"
)


@dataclass(frozen=True)
class GitSettings:
    """The git configuration to give a sandboxed command, and the files to hide from it."""

    safe_config: str
    """A configuration file with only what git needs to read the repository."""
    ref_storage: str
    """What must be added to that file for git to read the repository's own refs."""
    files: tuple[Path, ...]
    """Every file that the real settings come from, any of which may hold a token."""


@dataclass(frozen=True)
class GitView:
    """What a command sees of git."""

    parts: list[Path]
    """The files and folders of its git directory, which it may only read."""
    config: str
    alternates: tuple[Path, ...] = ()

    @property
    def objects(self) -> Path:
        return next(part for part in self.parts if part.name == "objects")


async def read_settings(repo: Repo) -> GitSettings:
    """Read git's configuration, and reduce it to the settings that a sandboxed command may see."""
    fields = split_nul(await repo.git("config", "--list", "--includes", "--show-origin", "-z"))
    lines, ref_storage = ["[diff]\nignoreSubmodules = all\n"], ""
    for name, _, value in (field.partition("\n") for field in fields[1::2]):
        if _SAFE_SETTINGS.fullmatch(name) and value.isalnum():
            lines.append("[{}]\n{} = {}\n".format(*name.split("."), value))
        elif name == "extensions.refstorage" and value.isalnum():
            ref_storage = f"[extensions]\nrefstorage = {value}\n"
    files = {repo.root / origin.removeprefix("file:") for origin in fields[::2] if origin.startswith("file:")}
    return GitSettings("".join(lines), ref_storage, tuple(path.resolve() for path in files))


async def list_submodules(repo: Repo) -> list[str]:
    """List the paths of the checkout's submodules."""
    if not (repo.root / ".gitmodules").is_file():
        return []
    rows = split_nul(await repo.git("ls-files", "--stage", "-z"))
    return [row.partition("\t")[2] for row in rows if row.startswith(SUBMODULE)]


def view_history(folder: GitFolder, settings: GitSettings) -> GitView:
    """Return a view of the whole history, without the repository's settings, hooks and the journal."""
    git_dir, shared = Path(folder.env["GIT_DIR"]), folder.repo.common_dir
    parts = [shared / name for name in ("objects", "refs", "packed-refs", "reftable", "shallow", "info")]
    parts += [git_dir / "HEAD", git_dir / "index", *git_dir.glob("sharedindex.*")]
    config = settings.safe_config + settings.ref_storage
    return GitView([path for path in parts if path.exists()], config, _list_alternates(folder.repo))


def _list_alternates(repo: Repo) -> tuple[Path, ...]:
    """List the alternate object folders of a clone made with `--shared` or `--reference`."""
    listing = repo.common_dir / "objects/info/alternates"
    lines = os.fsdecode(listing.read_bytes()).splitlines() if listing.is_file() else []
    return tuple(Path(line) for line in lines if line.startswith("/"))


def make_own_index(view: GitView, git_dir: Path, objects: Path) -> list[Path]:
    """Give a command's git directory its own index and new objects, and return the parts to add read-only.

    `git checkout REF -- FILE`, `git mv` and `git apply` write to those. `objects` is where the command sees
    the view's.
    """
    (git_dir / "objects/info").mkdir(parents=True)
    (git_dir / "objects/info/alternates").write_bytes(os.fsencode(f"{objects}\n"))
    for index in (part for part in view.parts if part.name == "index"):
        shutil.copy2(index, git_dir / "index")
    return [part for part in view.parts if part.name not in ("index", "objects")]
