"""Looks up the code outside a diff that decides whether the diff is right."""

import asyncio
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from bot.agent.tools.symbols import Symbol, find_symbols
from bot.core.secrets.patterns import is_secret_path
from bot.core.testfiles import is_test
from bot.core.text.wording import counted
from bot.git.errors import TreeError
from bot.review.diff.names import is_distinctive, list_words, remove_comment, remove_strings
from bot.review.diff.passages import Passage, render_excerpt
from bot.syntax.file_kinds import is_program
from bot.syntax.languages import detect_grammar
from bot.syntax.source import UNDECODED
from bot.workspace.trees import GrepHit, Tree

# One search serves the whole diff, so it is bounded. Finders can search for the rest.
MAX_NAMES = 300
MAX_COMPARISONS = 1_000_000
"""Each unit goes through a name's lines, so a very large diff does without its most common names."""
SHOWN_USES, SHOWN_DEFINITIONS, DEFINITION_LINES = 5, 8, 30
CALLER_LINES = 5
"""The lines shown on each side of a call, for a changed function that has few callers."""
FEW_USES = 2
COMMON_WORD_LINES = 25
"""A plain word that is on more lines than this is taken to mean different things in different files."""
MIN_CHARACTERS = 1800
"""The room for each of definitions, uses and callers. A large unit gets a quarter of its own size."""
_SEARCHABLE = re.compile(r"(?!__|test|Test)[\w.:/-]{3,64}", re.ASCII)
_TRANSLATION = re.compile(r"(^|/)(locales?|i18n|l10n|translations?)/")
_EXAMPLE = re.compile(r"(^|/)(docs?|examples?|samples?|bench(marks?)?)/")
_FAMILIES = {"typescript": "javascript", "tsx": "javascript", "cpp": "c", "kotlin": "java", "scala": "java"}

Mentions = Mapping[str, Sequence[GrepHit]]
Shown = set[tuple[str, int]]


@dataclass(frozen=True)
class RelatedCode:
    """A definition, or the uses of some names, formatted for a prompt."""

    names: tuple[str, ...]
    text: str


async def find_mentions(tree: Tree, passages: Sequence[Passage]) -> Mentions:
    """Search the code for the passages' names. Only names that were searched for are keys of the result."""
    ordered = [
        *(name for each in passages for name in (*each.symbols, *each.names.removed)),
        *(name for each in passages for name in (*each.names.used, *each.names.added)),
    ]
    names = set(islice(filter(_SEARCHABLE.fullmatch, dict.fromkeys(ordered)), MAX_NAMES))
    for wanted in names, set(filter(is_distinctive, names)):
        try:
            pattern = "|".join(map(re.escape, sorted(wanted)))
            hits = await tree.grep(rf"(?<!\w)(?:{pattern})(?!\w)") if wanted else ()
        except TreeError:  # Too many lines match.
            continue
        found = await asyncio.to_thread(_group_by_name, wanted, hits)
        return {name: lines for name, lines in found.items() if len(lines) * len(passages) <= MAX_COMPARISONS}
    return {}


async def find_related_code(tree: Tree, unit: Sequence[Passage], mentions: Mentions) -> list[RelatedCode]:
    """Return the definitions that a unit's changed lines rely on, and the uses of what they change."""
    room = max(MIN_CHARACTERS, sum(len(passage.text) for passage in unit) // 4)
    shown = {(each.path, int(row)) for each in unit for row in re.findall(r"(?m)^\d+", each.text)}
    code = sorted(unit, key=lambda passage: is_test(passage.path))
    # Helpers of changed tests are worth their room only when nothing but tests changed.
    callers = [each for each in code if not is_test(each.path)] or code
    definitions = _take_within(await _list_definitions(tree, callers, mentions, shown), room)
    uses = [*_list_uses(code, mentions, shown), *_list_shared_constants(callers, mentions, shown)]
    calls = await _list_only_callers(tree, callers, mentions, shown)
    return [*definitions, *_take_within(uses, room), *_take_within(calls, room)]


def _group_by_name(names: set[str], hits: Iterable[GrepHit]) -> Mentions:
    found: dict[str, list[GrepHit]] = {name: [] for name in names}
    for hit in hits:
        if is_program(hit.path) and not (_TRANSLATION.search(hit.path) or UNDECODED.search(hit.path)):
            for name in names.intersection(list_words(remove_comment(hit.text))):
                if not is_secret_path(hit.path):
                    found[name].append(hit)
    return found


async def _list_definitions(
    tree: Tree, unit: Sequence[Passage], mentions: Mentions, shown: Shown
) -> list[RelatedCode]:
    """Find what the changed lines call, where it is clear which definition that is."""
    paths: dict[str, str] = {}
    for passage in unit:
        paths = dict.fromkeys(passage.names.used, passage.path) | paths
    related: list[RelatedCode] = []
    for name in sorted(paths, key=lambda name: not is_distinctive(name))[: 4 * SHOWN_DEFINITIONS]:
        path = paths[name]
        hits = [
            hit
            for hit in mentions.get(name, ())
            if _is_same_language(hit.path, path) and (is_test(path) or not is_test(hit.path))
        ]
        found = await find_symbols(tree, name, sorted(hits, key=lambda hit: _distance(hit.path, path)))
        for symbol in _choose_nearest(found, path):
            lines = range(symbol.line, symbol.line + min(len(symbol.code), DEFINITION_LINES))
            if 2 * sum((symbol.path, line) in shown for line in lines) <= len(lines):
                related.append(RelatedCode((name,), symbol.format(DEFINITION_LINES)))
        if len(related) >= SHOWN_DEFINITIONS:
            break
    return related


def _choose_nearest(found: Sequence[Symbol], path: str) -> list[Symbol]:
    """Return the definitions nearest to a file, or none if there are too many to tell which it means."""
    least = min((_distance(each.path, path) for each in found), default=0)
    nearest = [each for each in found if _distance(each.path, path) == least]
    return nearest if len(nearest) <= 2 else []


def _list_uses(unit: Sequence[Passage], mentions: Mentions, shown: Shown) -> Iterator[RelatedCode]:
    """Yield the lines elsewhere that use what the unit removes, changes or adds, or say that none does."""
    kinds: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for each in unit:
        own = () if is_test(each.path) else each.names.added
        for kind, names in ("removed here", each.names.removed), ("changed", each.symbols), ("new here", own):
            kinds[kind] = dict.fromkeys(names, each.path) | kinds[kind]
    seen = set()
    for kind, paths in kinds.items():
        unused = []
        for name, path in paths.items():
            if name in seen or name not in mentions:
                continue
            seen.add(name)
            hits = [hit for hit in mentions[name] if (hit.path, hit.line) not in shown]
            if not hits:
                unused.append(name)
            elif kind == "changed" or len(hits) <= COMMON_WORD_LINES:
                yield from _describe_uses(name, kind, path, hits)
        if unused:
            listed = ", ".join(f"`{name}`" for name in unused[:20])
            yield RelatedCode(
                tuple(unused), f"No code but that shown mentions these names ({kind}): {listed}"
            )


def _describe_uses(name: str, kind: str, path: str, hits: Sequence[GrepHit]) -> Iterator[RelatedCode]:
    """Yield a list of a name's uses, with calls before other mentions and code before tests."""
    call = re.compile(rf"(?<!\w){re.escape(name)}\(")
    if not is_distinctive(name):
        common = sum(not _is_secondary(hit) for hit in hits) > COMMON_WORD_LINES and not name[0].isupper()
        hits = [
            hit
            for hit in hits
            if _is_same_language(hit.path, path)
            and name in list_words(remove_strings(remove_comment(hit.text)))
            and (not common or (hit.path == path and call.search(hit.text)))
        ]
        if any(call.search(hit.text) for hit in hits):  # Then a bare word is likely to be something else.
            hits = [hit for hit in hits if call.search(hit.text) or f".{name}" in hit.text]
    ranked = sorted(
        hits, key=lambda it: (_is_secondary(it), not call.search(it.text), _distance(it.path, path))
    )
    most = min(SHOWN_USES, sum(not _is_secondary(hit) for hit in hits) + 1)
    rows = [f"{hit.path}:{hit.line}: {hit.text.strip()[:160]}" for hit in ranked[:most]]
    if rest := ranked[most:]:
        rows.append(
            f"… and {counted(len(rest), 'more line')}, {sum(is_test(it.path) for it in rest)} in tests"
        )
    if rows:
        yield RelatedCode((name,), "\n".join([f"Uses of `{name}` ({kind}):", *rows]))


def _list_shared_constants(
    unit: Sequence[Passage], mentions: Mentions, shown: Shown
) -> Iterator[RelatedCode]:
    """Yield the other uses of rare constants on the changed lines. They lead to code that must agree."""
    listed = {name for each in unit for name in (*each.names.added, *each.names.removed)}
    paths = {name: each.path for each in unit for name in each.names.used if name.isupper()}
    for name, path in paths.items():
        hits = [it for it in mentions.get(name, ()) if not (_is_secondary(it) or (it.path, it.line) in shown)]
        if name not in listed and is_distinctive(name) and len(hits) <= FEW_USES:
            yield from _describe_uses(name, "used here", path, hits)


async def _list_only_callers(
    tree: Tree, unit: Sequence[Passage], mentions: Mentions, shown: Shown
) -> list[RelatedCode]:
    """Show the code around the calls of a changed function that has few, since they decide its input."""
    related = []
    paths = {name: each.path for each in unit for name in each.symbols if is_distinctive(name)}
    for name, path in islice(paths.items(), SHOWN_DEFINITIONS):
        calls = [
            hit
            for hit in mentions.get(name, ())
            if re.search(rf"^\s.*(?<!\w){re.escape(name)}\(", hit.text)
            and _is_same_language(hit.path, path)
            and not (_is_secondary(hit) or (hit.path, hit.line) in shown)
        ]
        for hit in calls if len(calls) <= FEW_USES else ():
            with suppress(TreeError):  # It is too large, or holds secrets.
                data = await tree.read(hit.path)
                text = render_excerpt(hit.path, data, hit.line, hit.line, CALLER_LINES)
                related.append(RelatedCode((name,), text))
    return related


def _is_secondary(hit: GrepHit) -> bool:
    """Tell whether a line is in a test or an example."""
    return is_test(hit.path) or bool(_EXAMPLE.search(hit.path))


def _take_within(related: Iterable[RelatedCode], room: int) -> list[RelatedCode]:
    taken = []
    for each in related:
        if len(each.text) <= room:
            taken.append(each)
            room -= len(each.text)
    return taken


def _distance(path: str, other: str) -> int:
    """Return 0 for the same file, 1 for the same folder and otherwise 2."""
    return (path != other) + (posixpath.dirname(path) != posixpath.dirname(other))


def _is_same_language(path: str, other: str) -> bool:
    ours, theirs = (detect_grammar(each) or "" for each in (path, other))
    return _FAMILIES.get(ours, ours) == _FAMILIES.get(theirs, theirs)
