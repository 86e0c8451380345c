"""Finds where the functions and classes that a change alters are used."""

import asyncio
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice

from bot.core.testfiles import is_test
from bot.git.errors import TreeError
from bot.review.diff.passages import Passage
from bot.syntax.file_kinds import is_program
from bot.syntax.source import UNDECODED
from bot.workspace.trees import GrepHit, GrepHits, Tree

# One search serves the whole diff, so it is bounded. Finders can search for the rest.
MAX_NAMES = 300
SHOWN_USES = 8
SHOWN_NAMES = 15
SEARCHABLE = re.compile(r"(?!__|test|Test)[A-Za-z_][A-Za-z0-9_]{2,60}")


async def find_symbol_uses(tree: Tree, passages: Iterable[Passage]) -> dict[str, list[GrepHit]]:
    """Search the tree for the names that the passages alter. Return the matching lines by name."""
    named = dict.fromkeys(name for passage in passages for name in passage.symbols)
    names = set(islice(filter(SEARCHABLE.fullmatch, named), MAX_NAMES))
    try:
        hits = await tree.grep(rf"\b(?:{'|'.join(sorted(names))})\b") if names else GrepHits({})
    except TreeError:  # Names this common say nothing.
        return {}
    return await asyncio.to_thread(_rank_uses, names, hits)


def _rank_uses(names: set[str], hits: Iterable[GrepHit]) -> dict[str, list[GrepHit]]:
    """Group matches by name, with calls before other mentions and code before tests."""
    uses = defaultdict(list)
    for hit in hits:
        if is_program(hit.path) and not UNDECODED.search(hit.path):
            for name in names.intersection(re.findall(r"\w+", hit.text)):
                uses[name].append(hit)
    for name, found in uses.items():
        call = re.compile(rf"(?<!def )(?<!func )(?<!fn )(?<!function )\b{name}\(")
        found.sort(key=lambda hit: (not call.search(hit.text), is_test(hit.path)))
    return uses


def format_callers(unit: Sequence[Passage], uses: Mapping[str, Sequence[GrepHit]]) -> str:
    """List, for a prompt, the uses of a unit's names that the unit does not already show."""
    shown = {(passage.path, row) for passage in unit for row in re.findall(r"(?m)^\d+", passage.text)}
    names = dict.fromkeys(name for passage in unit for name in passage.symbols if name in uses)
    lines = []
    for name in islice(names, SHOWN_NAMES):
        unseen = (hit for hit in uses[name] if (hit.path, str(hit.line)) not in shown)
        hits = list(islice(unseen, SHOWN_USES + 1))
        lines += [f"{hit.path}:{hit.line}: {hit.text.strip()[:200]}" for hit in hits[:SHOWN_USES]]
        if len(hits) > SHOWN_USES:
            lines.append(f"… and more: {len(uses[name]):,} lines in all have `{name}`")
    return "\n".join(dict.fromkeys(lines))
