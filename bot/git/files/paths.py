"""Validates paths for git trees, resolves the paths that a model gives, and handles NUL-separated lists."""

import os
import re
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path

from bot.git.errors import TreeError

MAX_LINKS = 40
MAX_NAME_BYTES = 255
MAX_PATH_BYTES = 1024

# Every spelling that some file system takes for `.git`: macOS skips these code points, and Windows
# has short names, streams, backslashes, and drops trailing dots and spaces.
_SKIPPED = re.compile("[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]")
_GIT = re.compile(r"(?:^|[/\\])(?:\.git|git~1)[. ]*(?:$|[/\\:])", re.IGNORECASE)


def is_in_git_dir(path: str) -> bool:
    """Tell whether any part of the path could mean `.git` on some file system."""
    return bool(_GIT.search(_SKIPPED.sub("", path)))


def is_storable(path: str) -> bool:
    """Tell whether a git tree may safely hold a file at this path."""
    return not ("\0" in path or is_in_git_dir(path) or {"", ".", ".."} & set(path.split("/")))


def parents(path: str) -> list[str]:
    """List the folders that lead to a path, outermost first."""
    return [path[:at] for at, letter in enumerate(path) if letter == "/"]


async def resolve_inside(
    root: Path, given: str, link_target: Callable[[str], Awaitable[str | None]], *, follow: bool = True
) -> str:
    """Resolve a path's links (the last only if `follow`), and refuse one that leaves `root`.

    The result is relative to `root`, which itself is "".
    """
    require_well_formed(given)
    outside = TreeError(f"{given} is outside the working tree. Use a path relative to its root.")
    done: list[str] = []
    pending = [given]
    links = 0
    while pending:
        name = pending.pop()
        if name.startswith("/"):
            if not Path(name).is_relative_to(root):
                raise outside
            done = []
            pending += reversed(Path(name).relative_to(root).parts)
        elif "/" in name:
            pending += reversed(Path(name).parts)
        elif name == "..":
            if not done:
                raise outside
            done.pop()
        elif is_in_git_dir(name):
            raise TreeError(f"{given} is in .git, which is not yours to read or change.")
        elif name not in ("", "."):
            target = await link_target("/".join([*done, name])) if follow or pending else None
            links += target is not None
            (done if target is None else pending).append(target or name)
        if links > MAX_LINKS:
            raise TreeError(f"{given} leads through a loop of symbolic links.")
    return "/".join(done)


def require_well_formed(given: str) -> None:
    """Raise TreeError for a path that no file system could hold."""
    try:
        raw = os.fsencode(given)
    except UnicodeEncodeError:
        raw = b"\0"
    if b"\0" in raw:
        raise TreeError("The path holds a character that no file name can.")
    if len(raw) > MAX_PATH_BYTES or any(len(name) > MAX_NAME_BYTES for name in raw.split(b"/")):
        raise TreeError(f"The path is too long: at most {MAX_PATH_BYTES} bytes, and {MAX_NAME_BYTES} a name.")


def split_nul(output: bytes) -> list[str]:
    """Split `-z` output into fields. Bytes that are not UTF-8 survive as surrogates."""
    return os.fsdecode(output).split("\0")[:-1]


def join_nul(fields: Sequence[str]) -> bytes:
    """Join fields into the input for `-z --stdin`."""
    return os.fsencode("".join(f"{field}\0" for field in fields))
