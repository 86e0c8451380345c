"""Turns another tool's list of places into sites, and refuses a list that does not fit the commit."""

import asyncio
import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Container, Sequence
from pathlib import Path

from bot.core.data.sites import Site, Skipped
from bot.core.errors import Refused
from bot.core.text.terminal import quote_command
from bot.git.repo import Repo
from bot.sites.listed.commands import Listing, RunTraced, run_site_command
from bot.sites.listed.diagnostics import is_file_name, parse_diagnostics
from bot.sites.listed.reports import Diagnostic
from bot.sites.listed.tracebacks import parse_tracebacks
from bot.sites.matcher import SiteSpan, add_enclosing_symbols, make_sites, make_whole_file_site
from bot.sites.search import FoundSites
from bot.syntax.matching.shapes import compute_text_shape
from bot.syntax.skips import list_skipped, scan_source_files
from bot.syntax.source import Source

ABSOLUTE = re.compile(r"/|[A-Za-z]:/")
INSTALLED = re.compile(
    r"(^|/)(site-packages|dist-packages|node_modules|pkg/mod|\.cargo/registry)/|^/usr/(include|lib|local)/|^/rustc/"
)
FIELD_SEPARATOR = re.compile(r'[:",;\t|=(]')
LINE_WITHOUT_FILE = re.compile(r"\d+:(?!\d)")
"""What `grep -n` prints for a single file."""
ALL_CLEAR = re.compile(r"^(?:All checks passed|Success: no issues|0 errors|Audit done)", re.MULTILINE)
NOT_AN_ERROR = re.compile(r"(?i)\[?\w*warn|in [\w<]")
"""A warning, or a frame of a Python traceback."""
MAX_NOTES = 3
"""How many different errors are kept for a line at which many tests fail."""
FORMATS = "Give path:line lines, file names, SARIF or Checkstyle's XML."


async def read_site_list(repo: Repo, base: str, text: str, origin: str) -> FoundSites:
    """Return the sites in a saved list. Only a list that is empty, or says so, has none."""
    found = await _read_listings(repo, base, [Listing(text)], origin)
    if not (found.sites or found.skipped):
        report = parse_diagnostics(text, origin)
        if report.rest.strip() and not report.structured and not ALL_CLEAR.search(report.rest):
            first = report.rest.strip().partition("\n")[0].strip()[:200]
            raise Refused(f"{origin} names no place that can be read. {FORMATS} It starts with: {first}")
    return found


async def find_sites_by_command(repo: Repo, commit: str, command: str, run: RunTraced) -> FoundSites:
    """Return the sites that a command lists. `run` runs it on the commit."""
    return await _read_listings(repo, commit, await run_site_command(command, run), quote_command(command))


async def find_errors_in_output(repo: Repo, commit: str, output: str) -> tuple[Site, ...]:
    """Return the places in tracked files where a failed check reports an error. The rest is ignored."""
    files = await repo.files(commit)
    try:
        diagnostics = (await asyncio.to_thread(parse_diagnostics, output, "the check")).diagnostics
    except Refused:
        return ()
    by_path = defaultdict(list)
    for found in diagnostics:
        path = _resolve_tracked_path(found.path, "", repo.root, files)
        if path and found.line and found.note and not NOT_AN_ERROR.match(found.note):
            by_path[path].append(found)
    return await _read_error_sites(repo, commit, by_path)


async def find_tracebacks_in_output(repo: Repo, commit: str, output: str) -> tuple[Site, ...]:
    """Return a site for each traceback, at the innermost of its frames that is in a tracked file."""
    files = await repo.files(commit)
    by_name = defaultdict(list)
    for path in files:
        by_name[posixpath.basename(path)].append(path)

    def resolve(name: str) -> str | None:
        tails = [path for path in by_name.get(posixpath.basename(name), ()) if path.endswith(f"/{name}")]
        return _resolve_tracked_path(name, "", repo.root, files) or (tails[0] if len(tails) == 1 else None)

    by_path: defaultdict[str, list[Diagnostic]] = defaultdict(list)
    for traceback in await asyncio.to_thread(parse_tracebacks, output):
        places = ((file, line) for name, line in traceback.frames if line and (file := resolve(name)))
        if (place := next(places, None)) and sum(it.line == place[1] for it in by_path[place[0]]) < MAX_NOTES:
            by_path[place[0]].append(Diagnostic(*place, traceback.message))
    return await _read_error_sites(repo, commit, by_path)


async def _read_error_sites(
    repo: Repo, commit: str, by_path: dict[str, list[Diagnostic]]
) -> tuple[Site, ...]:
    scans = scan_source_files(
        repo, commit, sorted(by_path), lambda path, data: _convert_to_sites(path, Source(data), by_path[path])
    )
    return tuple([site async for _, sites in scans if isinstance(sites, list) for site in sites if site.note])


async def _read_listings(repo: Repo, base: str, listings: Sequence[Listing], origin: str) -> FoundSites:
    """Return the sites that listings name. A line is one site, however many messages name it."""
    files = await repo.files(base)
    by_path, unknown = await asyncio.to_thread(_group_by_file, listings, repo.root, files, origin)

    def find_file_sites(path: str, data: bytes) -> list[Site]:
        source = Source(data)
        # Some tools name the line after the last for a problem at the end of a file.
        if stale := [found.line for found in by_path[path] if found.line > source.line_count + 1]:
            raise Refused(
                f"{origin} names {path}:{stale[0]}, but in the base commit the file ends at line "
                f"{source.line_count}. Make the list again from that commit."
            )
        return _convert_to_sites(path, source, by_path[path])

    sites: list[Site] = []
    reasons = dict.fromkeys(unknown, "not in the base commit")
    async for path, result in scan_source_files(repo, base, sorted(by_path), find_file_sites):
        if isinstance(result, Skipped):
            reasons[path] = result.reason
        else:
            sites += result
    return FoundSites(tuple(sites), list_skipped(reasons))


def _group_by_file(
    listings: Sequence[Listing], root: Path, files: Collection[str], origin: str
) -> tuple[dict[str, list[Diagnostic]], list[str]]:
    """Return the diagnostics of each tracked file, and the names of the other files."""
    by_path = defaultdict(list)
    unknown: dict[str, bool] = {}
    reports = [(parse_diagnostics(listing.text, origin), listing.folder) for listing in listings]
    for report, folder in reports:
        names = _parse_file_names(report.rest, folder, root, files)
        if report.diagnostics:  # A list may mix names with places, but a tool's log may name any file.
            placed = {found.path for found in report.diagnostics}
            lines = sum(bool(line.strip()) for line in report.rest.split("\n"))
            is_list = len(names) + len(report.diagnostics) == lines
            names = [name for name in names if is_list and name.path not in placed]
        for found in (*report.diagnostics, *names):
            if path := _resolve_tracked_path(found.path, folder, root, files):
                by_path[path].append(found)
            else:
                unknown[found.path] = report.structured or is_file_name(found.path)
    _refuse_partial_paths(unknown, files, origin)
    others = [name for name, is_file in unknown.items() if is_file]
    if by_path:
        return by_path, others
    if ours := [name for name in others if not INSTALLED.search(name)]:
        raise Refused(
            f"none of the files that {origin} names, such as {ours[0]}, is in the base commit. "
            "Give paths from the repository's root."
        )
    for report, folder in reports:
        _refuse_unknown_format(report.rest, folder, root, files, origin)
    return by_path, others


def _parse_file_names(text: str, folder: str, root: Path, files: Container[str]) -> list[Diagnostic]:
    """Read a list of whole files, as `grep -l` prints it."""
    lines = [line.strip() for line in re.split(r"[\n\0]", text)]
    return [
        Diagnostic(line, 0, "")
        for line in lines
        if is_file_name(line) or _resolve_tracked_path(line, folder, root, files)
    ]


def _refuse_partial_paths(names: Collection[str], files: Collection[str], origin: str) -> None:
    """Refuse a path that counts from a subfolder, since several folders may have such a file."""
    tails = {
        re.sub(r"^(?:\.\./)+", "", _normalize_path(name)): name
        for name in names
        if not INSTALLED.search(name)
    }
    for path in files if tails else ():
        parts = path.split("/")
        for start in range(len(parts)):
            if name := tails.get("/".join(parts[start:])):
                raise Refused(
                    f"{origin} names {name}, which is not in the base commit, though {path} is. "
                    "Give paths from the repository's root, or use --sites-from 'cd FOLDER && COMMAND'."
                )


def _refuse_unknown_format(text: str, folder: str, root: Path, files: Container[str], origin: str) -> None:
    """Refuse a text that names a tracked file or a line, although no place could be read from it."""
    for line in text.split("\n"):
        if line.startswith(("> ", "$ ")):  # npm and yarn repeat the command.
            continue
        fields = FIELD_SEPARATOR.split(line.rstrip())
        if LINE_WITHOUT_FILE.match(line) or any(
            _resolve_tracked_path(field, folder, root, files) for field in fields
        ):
            shown = line.strip()[:200]
            raise Refused(f"{origin} names places in a format that cannot be read. {FORMATS} It has: {shown}")


def _normalize_path(name: str) -> str:
    return posixpath.normpath(name.replace("\\", "/"))


def _resolve_tracked_path(name: str, folder: str, root: Path, files: Container[str]) -> str | None:
    """Return the tracked file that a name means, from the folder where it was printed or from the root."""
    path = _normalize_path(name)
    for candidate in (posixpath.normpath(posixpath.join(folder, path)), name, path):
        if (relative := candidate.removeprefix(f"{root.as_posix()}/")) in files:
            return relative
    if not ABSOLUTE.match(path) or INSTALLED.search(path):
        return None
    # The list may come from another machine, where the repository is in another folder.
    parts = path.split("/")
    return next((tail for start in range(len(parts)) if (tail := "/".join(parts[start:])) in files), None)


def _convert_to_sites(path: str, source: Source, diagnostics: list[Diagnostic]) -> list[Site]:
    """Return one site for each line with diagnostics, or a single site if one is about the whole file."""
    if any(found.line == 0 for found in diagnostics):
        notes = (f"line {found.line}: {found.note}" if found.line else found.note for found in diagnostics)
        return [make_whole_file_site(path, source, "\n".join(dict.fromkeys(filter(None, notes))))]
    by_line = defaultdict(list)
    for found in diagnostics:
        by_line[min(found.line, source.line_count)].append(found)
    hits = []
    for line, here in by_line.items():
        start = source.line_span(line)[0]
        last = min(max(line, *(found.end_line for found in here)), source.line_count)
        span = start + len(source.indent_at(start)), source.line_span(last)[1]
        code = source.display(*span)
        # What grep prints after a place is the line itself, not a message.
        note = "\n".join(dict.fromkeys(found.note for found in here if found.note not in ("", code.strip())))
        hits.append(
            SiteSpan(
                span,
                compute_text_shape(note.partition("\n")[0] or re.sub(r"\b\w+\b(?![.(])", "_", code)),
                note=note,
            )
        )
    return make_sites(path, source, add_enclosing_symbols(path, source, hits))
