"""Reads a commit's source files, and skips those that are generated, vendored, binary or secret."""

import re
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import PurePosixPath
from typing import TypeVar

from bot.core.data.sites import Skipped
from bot.core.secrets.patterns import SECRET_FILE, is_secret_file
from bot.core.workers import map_on_cores
from bot.git.content.objects import LINK, SUBMODULE
from bot.git.repo import Repo
from bot.syntax.file_kinds import is_lock_file
from bot.syntax.source import UNDECODED, Source, is_utf16

T = TypeVar("T")
MAX_BYTES = 2 << 20
MAX_LINE_BYTES = 100_000
SKIPPED_MODES = {LINK: "symbolic link", SUBMODULE: "submodule"}
VENDORED = frozenset(
    {"node_modules", "bower_components", "site-packages", "vendor", "_vendor", "vendored"}
    | {"third_party", "third-party", "thirdparty"}
)
GENERATED_NAME = re.compile(r".*(\.min\.(js|css)|\.(js|css)\.map|_pb2(_grpc)?\.pyi?|\.pb\.(go|cc|h))")
GENERATED_HEADER = re.compile(
    rb"^[ \t]*(?:#|//|/?\*|<!--|--)(?:.*@generated\b|.*generated.*do not (?:edit|modify)"
    rb"|.*do not edit.*generated"
    rb"|\W*(?:this (?:file|code) (?:is|was|has been) )?auto(?:matically |-)?generated (?:by|from|file|code))",
    re.IGNORECASE | re.MULTILINE,
)
ATTRIBUTE_VALUES = {"set": True, "true": True, "unset": False, "false": False}


async def find_skip_reasons(repo: Repo, commit: str, paths: Iterable[str]) -> dict[str, str]:
    """Return the reason for each path that should be skipped. Paths not in the commit are left out."""
    scans = scan_source_files(
        repo, commit, paths, lambda path, data: Skipped(path, "binary") if is_utf16(data) else None
    )
    return {path: skipped.reason async for path, skipped in scans if skipped}


async def scan_source_files(
    repo: Repo,
    commit: str,
    paths: Iterable[str],
    examine: Callable[[str, bytes], T],
    *,
    in_parallel: bool = False,
) -> AsyncIterator[tuple[str, T | Skipped]]:
    """Yield each path with the result of `examine(path, data)`, or with `Skipped` if it is not read.

    `examine` runs in a thread or, if `in_parallel`, maybe in other processes, so it must be picklable. Paths
    that are not in the commit are left out.
    """
    files = await repo.files(commit)
    present = [path for path in paths if path in files]
    attributes = await repo.attributes(commit, present, ("linguist-generated", "linguist-vendored"))

    def read_file(path: str) -> tuple[str, bytes] | Skipped:
        generated = ATTRIBUTE_VALUES.get(attributes[path].get("linguist-generated", ""))
        vendored = ATTRIBUTE_VALUES.get(attributes[path].get("linguist-vendored", ""))
        if reason := SKIPPED_MODES.get(files[path].mode) or _find_reason_in_name(
            PurePosixPath(path), generated, vendored
        ):
            return Skipped(path, reason)
        data = repo.objects.read(files[path].blob)
        if is_secret_file(path, Source(data).text.encode() if is_utf16(data) else data):
            return Skipped(path, SECRET_FILE)
        reason = _find_reason_in_content(data, generated)
        return Skipped(path, reason) if reason else (path, data)

    async def read_files(some: Sequence[str]) -> list[tuple[str, bytes] | Skipped]:
        return await repo.objects.pipe.call(list, map(read_file, some))

    work = partial(_examine_unless_skipped, examine)
    async for pair in map_on_cores(work, present, read_files, cores=None if in_parallel else 1):
        yield pair


def _examine_unless_skipped(
    examine: Callable[[str, bytes], T], file: tuple[str, bytes] | Skipped
) -> T | Skipped:
    return file if isinstance(file, Skipped) else examine(*file)


def _find_reason_in_name(path: PurePosixPath, generated: bool | None, vendored: bool | None) -> str | None:
    if UNDECODED.search(str(path)):
        return "name is not UTF-8"
    if vendored or (vendored is None and VENDORED.intersection(path.parts[:-1])):
        return "vendored"
    if generated is None and is_lock_file(path.name):
        return "lock file"
    if generated or (generated is None and GENERATED_NAME.fullmatch(path.name)):
        return "generated"
    return None


def _find_reason_in_content(data: bytes, generated: bool | None) -> str | None:
    if data.startswith(b"version https://git-lfs.github.com/spec/"):
        return "Git LFS pointer"
    if b"\0" in data[:8000] and not is_utf16(data):  # git's own test
        return "binary"
    if len(data) > MAX_BYTES:
        return f"larger than {MAX_BYTES >> 20} MiB"
    # Such a line is minified code or data, and nobody could read its diff.
    if len(data) > MAX_LINE_BYTES and max(map(len, data.split(b"\n"))) > MAX_LINE_BYTES:
        return f"has a line longer than {MAX_LINE_BYTES:,} bytes"
    if generated is None and GENERATED_HEADER.search(data[:1000].removeprefix(b"\xef\xbb\xbf")):
        return "generated"
    return None


def list_skipped(reasons: Mapping[str, str]) -> tuple[Skipped, ...]:
    """Convert a mapping of paths to reasons into `Skipped` records, sorted by path."""
    return tuple(Skipped(UNDECODED.sub("\ufffd", path), reasons[path]) for path in sorted(reasons))
