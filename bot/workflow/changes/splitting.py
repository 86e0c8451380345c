"""Splits one author's work on several files into a change for each, so that each is judged on its own."""

import asyncio
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from bot.core.data.changes import Change
from bot.git.repo import Repo
from bot.sites.units import group_into_units
from bot.syntax.languages import detect_grammar
from bot.syntax.nodes import list_definitions, parse
from bot.syntax.source import Source
from bot.verify.gates.edits import FileEdit, find_moved_files, read_edits


async def split_by_file(repo: Repo, draft: Change) -> list[Change]:
    """Return a change for each file that has sites. A renamed file's new name goes with it.

    If the draft also edits another file, any of the changes may depend on that, so the draft stays whole.
    It also does if one file's edit uses a definition that another's adds or removes.
    """
    units = group_into_units(draft.sites)
    renamed_from = await find_moved_files(repo, draft.entries)
    entries = defaultdict(list)
    for entry in draft.entries:
        entries[renamed_from.get(entry.path, entry.path)].append(entry)
    if len(units) < 2 or not entries.keys() <= {unit.path for unit in units}:
        return [draft]
    if await asyncio.to_thread(_share_definitions, await read_edits(repo, draft.entries)):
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


def _share_definitions(edits: Sequence[FileEdit]) -> bool:
    """Tell whether an edit adds or removes a mention of a name whose definition another adds or removes."""
    defined = [(_list_defined(each.old_path, each.old), _list_defined(each.path, each.new)) for each in edits]
    changed = {name for old, new in defined for name in old ^ new}
    if not changed:
        return False
    for edit, (old, new) in zip(edits, defined, strict=True):
        before, after = (Counter(re.findall(r"[\w$]+", Source(data).text)) for data in (edit.old, edit.new))
        if any(before[name] != after[name] for name in changed - old - new):
            return True
    return False


def _list_defined(path: str, data: bytes) -> set[str]:
    grammar = detect_grammar(path)
    definitions = list_definitions(parse(Source(data).text, grammar)) if grammar else []
    return {name.rpartition(".")[2] for _, name in definitions}
