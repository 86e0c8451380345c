"""Splits one author's work on several files into a change for each, so that each is judged on its own."""

from collections import defaultdict
from dataclasses import replace

from bot.core.data.changes import Change
from bot.git.repo import Repo
from bot.sites.units import group_into_units
from bot.verify.gates.edits import find_moved_files


async def split_by_file(repo: Repo, draft: Change) -> list[Change]:
    """Return a change for each file that has sites. A renamed file's new name goes with it.

    If the draft also edits another file, any of the changes may depend on that, so the draft stays whole.
    """
    units = group_into_units(draft.sites)
    renamed_from = await find_moved_files(repo, draft.entries)
    entries = defaultdict(list)
    for entry in draft.entries:
        entries[renamed_from.get(entry.path, entry.path)].append(entry)
    if len(units) < 2 or not entries.keys() <= {unit.path for unit in units}:
        return [draft]
    parts = []
    for unit in units:
        paths = {unit.path, *(entry.path for entry in entries[unit.path])}
        site_ids = {site.id for site in unit.sites}
        part = replace(
            draft,
            entries=tuple(entries[unit.path]),
            scope=tuple(path for path in draft.scope if path in paths) or (unit.path,),
            sites=unit.sites,
            left=tuple(left for left in draft.left if left.site in site_ids),
        )
        parts.append(part)
    return parts
