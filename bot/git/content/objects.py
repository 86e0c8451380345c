"""Reads git objects through one `git cat-file` process, and writes them as loose files."""

import hashlib
import os
import re
import tempfile
import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, TypeVar

from bot.core.data.changes import File
from bot.core.errors import DiskFull
from bot.git.errors import GitError
from bot.git.processes import Pipe, next_line

T = TypeVar("T")
NAMES_PER_REQUEST = 50
"""Few enough to fit in the smallest pipe, so writing them never blocks while git waits for us to read."""
FOLDER, REGULAR, LINK, SUBMODULE = "40000", "100644", "120000", "160000"
PLAIN_MODES = (REGULAR, "100755")
"""The modes of an ordinary file, executable or not."""

Rows = dict[bytes, bytes]
"""A tree's entries as git stores them, by what it sorts them on: the name, with a slash if it is a folder."""


class ObjectStore:
    """A folder of git objects. Its methods block, and those that read must run on the pipe's thread."""

    def __init__(self, folder: Path, algorithm: str, pipe: Pipe, *, durable: bool = True) -> None:
        self.folder = folder
        self.algorithm = algorithm
        self.pipe = pipe
        self._durable = durable
        size = hashlib.new(algorithm).digest_size
        self._row = re.compile(rb"0*((\d+) ([^\0]+)\0.{%d})" % size, re.DOTALL)

    def env_as_alternate(self) -> dict[str, str]:
        """Return the variable that has git look for objects here too."""
        quoted = str(self.folder).replace("\\", "\\\\").replace('"', '\\"')
        return {"GIT_ALTERNATE_OBJECT_DIRECTORIES": f'"{quoted}"'}

    def read(self, name: str) -> bytes:
        """Return the content of the object with this id or revision name."""
        return self.read_each({name: name}, lambda _, data: data)[0]

    def read_each(self, names: Mapping[str, str], use: Callable[[str, bytes], T]) -> list[T]:
        """Return `use(key, content)` for each key's object. `use` must not read another object."""
        missing = [name for name in names.values() if "\n" in name]
        results: list[T] = []

        def read_answers(keys: list[str], stream: IO[bytes]) -> None:
            for key in keys:
                if (data := _read_content(stream)) is None:
                    missing.append(names[key])
                else:
                    results.append(use(key, data))

        waiting = iter(names)
        while not missing and (keys := list(islice(waiting, NAMES_PER_REQUEST))):
            self.pipe.ask(
                os.fsencode("".join(f"{names[key]}\n" for key in keys)), partial(read_answers, keys)
            )
        if missing:
            raise GitError(f"the repository has no object {missing[0]!r}")
        return results

    def rows(self, tree: str) -> Rows:
        """Read a tree's entries without decoding them."""
        found, folder = self._row.findall(self.read(tree)), FOLDER.encode()
        return {name + b"/" * (mode == folder): row for row, mode, name in found}

    def id_of(self, kind: str, data: bytes) -> str:
        """Compute the id that git gives to an object of this kind and content."""
        return compute_object_id(self.algorithm, kind, data)

    def write(self, kind: str, data: bytes) -> str:
        """Store an object unless it exists, and return its id."""
        name = self.id_of(kind, data)
        path = self.folder / name[:2] / name[2:]
        try:
            os.utime(path)  # a fresh time keeps a concurrent `git gc` from pruning it
        except OSError:
            self._store(path, zlib.compress(_with_header(kind, data), 1))
        return name

    def write_tree(self, listing: Mapping[str, File]) -> str:
        """Store a tree of the named files, and return its id."""
        return self.write_rows(dict(encode_row(name, file) for name, file in listing.items()))

    def write_rows(self, rows: Rows) -> str:
        """Store a tree of already encoded entries, and return its id."""
        return self.write("tree", b"".join(rows[key] for key in sorted(rows)))

    def _store(self, path: Path, content: bytes) -> None:
        try:
            mode = self.folder.stat().st_mode  # carries core.sharedRepository
            with suppress(FileExistsError):
                path.parent.mkdir()
                path.parent.chmod(mode)
            handle, draft = tempfile.mkstemp(prefix="tmp_obj_", dir=path.parent)  # a name that gc clears
            with os.fdopen(handle, "wb") as file:
                os.fchmod(handle, mode & 0o444)
                file.write(content)
                if self._durable:  # Or a power cut could leave an empty object in the user's repository.
                    file.flush()
                    os.fsync(handle)
            Path(draft).replace(path)
        except OSError as error:
            DiskFull.raise_for(error)
            raise GitError(f"cannot write to {self.folder}: {error.strerror}") from error


def compute_object_id(algorithm: str, kind: str, data: bytes) -> str:
    """Compute an object's id in a repository that uses this hash."""
    return hashlib.new(algorithm, _with_header(kind, data), usedforsecurity=False).hexdigest()


def _with_header(kind: str, data: bytes) -> bytes:
    return f"{kind} {len(data)}\0".encode() + data


def encode_row(name: str, file: File) -> tuple[bytes, bytes]:
    """Encode a tree entry as a key and value of `Rows`."""
    key = os.fsencode(name) + b"/" * (file.mode == FOLDER)
    return key, os.fsencode(f"{file.mode} {name}\0") + bytes.fromhex(file.blob)


def _read_content(stream: IO[bytes]) -> bytes | None:
    last = next_line(stream).split()[-1]
    if not last.isdigit():
        return None
    data = stream.read(int(last))
    next_line(stream)
    return data
