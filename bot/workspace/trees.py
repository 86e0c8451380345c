"""The interface through which an agent reads and edits files, and the errors of its implementations."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

from bot.git.errors import TreeError

MAX_FILE_BYTES = 16 * 2**20
HistoryKind = Literal["log", "show", "diff", "blame"]


@dataclass(frozen=True, slots=True)
class GrepHit:
    """One line that matched a search."""

    path: str
    line: int
    text: str


@dataclass(frozen=True)
class GrepHits:
    """The lines that matched a search. They are parsed lazily, since an agent is shown only the first."""

    printed: Mapping[str, bytes]
    """By path: for each line a NUL, its number, a NUL, its text and a line break."""

    def __len__(self) -> int:
        return sum(rows.count(b"\n") for rows in self.printed.values())

    def __iter__(self) -> Iterator[GrepHit]:
        for path, rows in self.printed.items():
            for row in rows.decode(errors="replace").split("\n")[:-1]:
                _, line, text = row.split("\0", 2)
                yield GrepHit(path, int(line), text.rstrip("\r"))


class ReadableTree(Protocol):
    """The files that an agent reads."""

    @property
    def root(self) -> Path: ...

    async def paths(self) -> Sequence[str]: ...

    async def read(self, path: str) -> bytes: ...

    async def grep(self, regex: str, path: str = "", glob: str = "") -> GrepHits: ...


class Tree(ReadableTree, Protocol):
    """The files that an agent reads and edits.

    A path is relative, or absolute under `root`. One that is outside, leaves through a link, is in `.git`
    or is ignored raises TreeError.
    """

    wrote: bool

    async def write(self, path: str, data: bytes) -> None: ...

    async def delete(self, path: str) -> None: ...

    async def move(self, path: str, new_path: str) -> None: ...

    async def history(self, kind: HistoryKind, ref: str = "", path: str = "") -> str: ...

    async def find_installation(self) -> Path | None:
        """Return the checkout that has this tree's packages installed, or None if the user's has them."""

    def on_disk(self) -> AbstractAsyncContextManager[Path]:
        """Provide the tree as a real folder for a command. What the command changes there is kept."""

    async def close(self) -> None: ...


def require_small(path: str, size: int) -> None:
    """Raise TreeError if a file is too large for an agent to read or write."""
    if size > MAX_FILE_BYTES:
        raise TreeError(f"{path} is {size:,} bytes, over the limit of {MAX_FILE_BYTES >> 20} MiB for a file.")


def missing_error(path: str) -> TreeError:
    return TreeError(f"{path} does not exist.")


def not_a_file_error(path: str) -> TreeError:
    return TreeError(f"{path or 'The root'} is a folder or something else that is not a file.")


def ignored_error(path: str) -> TreeError:
    return TreeError(f"{path} is ignored by git, so it is not yours to read or change.")


def taken_error(path: str) -> TreeError:
    """Return the error for a path at which a file already exists."""
    return TreeError(f"{path} already exists. Delete it first, or choose another name.")
