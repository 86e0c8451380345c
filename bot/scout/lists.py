"""Sites that another tool found."""

import asyncio
import posixpath
import re
from collections import defaultdict
from collections.abc import Container
from pathlib import Path

from bot.core.errors import Refused
from bot.core.sites import Site
from bot.git.repo import Repo
from bot.scout.diagnostics import Diagnostic, diagnostics_in
from bot.scout.matcher import Hit, sites_of, whole_file, with_symbols
from bot.scout.shapes import text_shape
from bot.scout.sites import Scouted
from bot.scout.skips import as_skipped, examined
from bot.scout.source import Source

ABSOLUTE = re.compile(r"/|[A-Za-z]:/")
FILE_NAME = re.compile(r"\S*[^\s\d]\.[A-Za-z]\w*")
INSTALLED = re.compile(r"/(site-packages|dist-packages|node_modules|pkg/mod)/|^/usr/(include|lib|local)/")


async def listed_sites(repo: Repo, base: str, text: str, origin: str) -> Scouted:
    """A line is one site, however many messages name it."""
    files = await repo.files(base)
    by_path = defaultdict(list)
    unknown = {}
    for found in await asyncio.to_thread(diagnostics_in, text, origin):
        if path := _tracked(found.path, repo.root, files):
            by_path[path].append(found)
        elif FILE_NAME.fullmatch(found.path):
            unknown[found.path] = "not in the base commit"
    if unknown and not by_path and not any(map(INSTALLED.search, unknown)):
        raise Refused(
            f"none of the files that {origin} names, such as {next(iter(unknown))}, is in the base commit. "
            "Give paths from the repository's root."
        )

    def sites_in(path: str, data: bytes) -> list[Site]:
        source = Source(data)
        # Some tools name the line after the last for a problem at the end of a file.
        if stale := [found.line for found in by_path[path] if found.line > source.line_count + 1]:
            raise Refused(
                f"{origin} names {path}:{stale[0]}, but in the base commit the file ends at line "
                f"{source.line_count}. Make the list again from that commit."
            )
        return _sites(path, source, by_path[path])

    sites: list[Site] = []
    reasons = unknown
    async for path, result in examined(repo, base, sorted(by_path), sites_in):
        if isinstance(result, str):
            reasons[path] = result
        else:
            sites += result
    return Scouted(tuple(sites), as_skipped(reasons))


def _tracked(name: str, root: Path, files: Container[str]) -> str | None:
    if name in files:
        return name
    path = posixpath.normpath(name.replace("\\", "/")).removeprefix(f"{root.as_posix()}/")
    if path in files:
        return path
    if not ABSOLUTE.match(path) or INSTALLED.search(path):
        return None
    # The list may come from another machine, where the repository is in another folder.
    parts = path.split("/")
    return next((tail for start in range(len(parts)) if (tail := "/".join(parts[start:])) in files), None)


def _sites(path: str, source: Source, diagnostics: list[Diagnostic]) -> list[Site]:
    if any(found.line == 0 for found in diagnostics):
        notes = (f"line {found.line}: {found.note}" if found.line else found.note for found in diagnostics)
        return [whole_file(path, source, "\n".join(notes))]
    by_line = defaultdict(list)
    for found in diagnostics:
        by_line[min(found.line, source.line_count)].append(found)
    hits = []
    for line, here in by_line.items():
        start = source.line_span(line)[0]
        last = min(max(line, *(found.end_line for found in here)), source.line_count)
        span = start + len(source.indent_at(start)), source.line_span(last)[1]
        code = source.shown(*span)
        # What grep prints after a place is the line itself, not a message.
        note = "\n".join(dict.fromkeys(found.note for found in here if found.note not in ("", code.strip())))
        hits.append(Hit(span, text_shape(note or re.sub(r"\b\w+\b(?![.(])", "_", code)), note=note))
    return sites_of(path, source, with_symbols(path, source, hits))
