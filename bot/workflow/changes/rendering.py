"""Renders sites and changes as text for a model's prompt."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import replace

from bot.core.data.changes import By, Change, Entry, File
from bot.core.data.sites import Site, Unit
from bot.core.secrets.patterns import SECRET_FILE
from bot.core.secrets.redaction import redact_for_model
from bot.git.content.diffs import diff
from bot.git.content.secret_files import find_secret_files, omit_secret_files
from bot.git.repo import Repo
from bot.sites.units import format_excerpt, group_into_units
from bot.syntax.file_kinds import is_lock_file
from bot.syntax.matching.shapes import is_near_miss
from bot.workflow.changes.condensing import build_line_mapper, condense_diff

MAX_SITE_LENGTH = 120
MAX_LOCK_FILE_LINES = 200
MAX_SITES_IN_SMALL_CHANGE = {By.AGENT: 20, By.RULE: 3}


def is_large(change: Change) -> bool:
    """Tell whether a change has so many sites that its diff is shown condensed and without context."""
    return len(change.sites) > MAX_SITES_IN_SMALL_CHANGE[change.by]


NEAR_MISS = "a near miss: it only resembles the pattern, so leave it unless the goal covers it"


async def render_diff(repo: Repo, change: Change) -> str:
    """Return the change's diff, without secret files and with secrets hidden."""
    # Only what was secret before is left out, so that an author cannot hide a new file by its name.
    secret = await find_secret_files(repo, ((entry.path, entry.old) for entry in change.entries))
    shown, notes = omit_secret_files(change.entries, secret)
    return notes + redact_for_model(await diff(repo, shown, context=0 if is_large(change) else 3))


async def condense_if_large(change: Change, its_diff: str) -> str:
    """Return the diff, condensed if the change is large. The prompt `condensed` explains that format."""
    return await asyncio.to_thread(condense_diff, its_diff) if is_large(change) else its_diff


async def render_edits_for_model(repo: Repo, change: Change) -> str:
    """Return the diff as a model reads it: condensed if it is large, and with lock files shortened."""
    locks = [entry for entry in change.entries if is_lock_file(entry.path)]
    text = await render_diff(
        repo, replace(change, entries=tuple(e for e in change.entries if e not in locks))
    )
    parts = [await condense_if_large(change, text)]
    for entry in locks:
        lines = (await diff(repo, [entry], context=1)).split("\n")[:-1]
        parts += (f"{line}\n" for line in lines[:MAX_LOCK_FILE_LINES])
        if (more := len(lines) - MAX_LOCK_FILE_LINES) > 0:
            parts.append(
                f"({more:,} more lines of this lock file's diff are not shown. You can read the file.)\n"
            )
    return "".join(parts)


async def render_sites_with_code(
    repo: Repo, base: str, sites: Sequence[Site], reasons: Mapping[str, str], entries: Sequence[Entry] = ()
) -> str:
    """List each file's sites and the reasons for leaving any, with the code around them after `entries`."""
    edited = {entry.path: entry for entry in entries}
    return "\n\n".join(
        [
            await _render_unit(repo, base, unit, reasons, edited.get(unit.path))
            for unit in group_into_units(sites)
        ]
    )


async def _render_unit(
    repo: Repo, base: str, unit: Unit, reasons: Mapping[str, str], entry: Entry | None
) -> str:
    file = entry.new if entry else (await repo.files(base)).get(unit.path)
    moved = build_line_mapper(await diff(repo, [entry], context=0) if entry else "")
    sites = [replace(site, line=moved(site.line), end_line=moved(site.end_line)) for site in unit.sites]
    listed = "\n".join(
        _render_site(site, now.line, reasons.get(site.id))
        for site, now in zip(unit.sites, sites, strict=True)
    )
    return f"{listed}\n{await _render_code(repo, unit.path, file, sites)}"


async def render_file_start(repo: Repo, path: str, file: File, lines: int) -> str:
    """Return about the first `lines` lines of a file, in the form of the code around sites."""
    return await _render_code(repo, path, file, [Site(path, path, 1, lines, "")])


async def _render_code(repo: Repo, path: str, file: File | None, sites: Sequence[Site]) -> str:
    code = "(no such file)"
    if await find_secret_files(repo, [(path, file)]):
        code = f"(It {SECRET_FILE}, so it is not shown.)"
    elif file:
        code = await asyncio.to_thread(format_excerpt, path, await repo.read(file.blob), sites)
    return f'<code path="{path}">\n{code}\n</code>'


def summarize_site(site: Site) -> str:
    """Return a site's text as one short line, with secrets hidden."""
    text = " ".join(redact_for_model(site.text).split()) or "(the whole file)"
    return text if len(text) <= MAX_SITE_LENGTH else f"{text[:MAX_SITE_LENGTH]}…"


def _render_site(site: Site, line: int, reason: str | None) -> str:
    now = f" (now line {line})" if site.text and line != site.line else ""
    parts = [
        summarize_site(site) if site.text or not site.note else "",
        NEAR_MISS if is_near_miss(site) else site.note,
        reason and f"left: {reason}",
    ]
    return f"- {site.id}{now}: {' | '.join(part for part in parts if part)}"
