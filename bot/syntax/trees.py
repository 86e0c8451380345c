"""Parses a whole file, working around valid syntax that the grammars refuse or misread.

Each workaround respells a few characters and keeps the text's length, so offsets in the tree are offsets
in the file. A workaround must not turn invalid code into valid code.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from ast_grep_py import SgNode

from bot.syntax.nodes import NodeMatch, find_first_error, get_span, parse
from bot.syntax.respellings import RESPELLINGS
from bot.syntax.source import Span

Overwrite = tuple[int, str]
"""An offset, and the text that takes the place of as many characters there."""

SIGNATURE_START = re.compile(r"""(?:[\w\])}'"]|(?<!=)>)(?:\s|//.*|/\*(?s:.*?)\*/)*+(?<=[ \t])(?=<[\w\s])""")
PYTHON_SPREAD = re.compile(r"\*(?<![\w)\]*]\*)\w+(?:[.(\[]| [-+*/|&%])")
SPREAD_OPERANDS = ("call", "attribute", "subscript", "binary_operator")


@dataclass(frozen=True)
class SyntaxTree:
    """A file's syntax tree, with the text that was parsed in the file's place."""

    text: str
    root: SgNode
    matches: dict[str, list[NodeMatch]] = field(default_factory=dict, compare=False)
    """By their code, what the patterns that were tried have matched."""

    @cached_property
    def error(self) -> SgNode | None:
        return find_first_error(self.root)


@lru_cache(8)  # The search, the rules and the gates parse the same text in turn.
def parse_file(text: str, grammar: str) -> SyntaxTree:
    """Parse a file, or return the tree of a recent parse."""
    return parse_uncached(text, grammar)


def parse_uncached(text: str, grammar: str) -> SyntaxTree:
    """Parse code. The tree has an error only if the workarounds do not remove it."""
    tree = build_tree(text, grammar)
    for find_overwrites in _WORKAROUNDS if grammar in RESPELLINGS else ():
        if tree.error and (overwrites := find_overwrites(tree.text, grammar)):
            tree = build_tree(overwrite(tree.text, overwrites), grammar)
    if grammar == "python" and PYTHON_SPREAD.search(text) and (stars := _find_misread_stars(tree.root)):
        tree = build_tree(overwrite(tree.text, stars), grammar)
    return tree


def build_tree(text: str, grammar: str) -> SyntaxTree:
    """Parse text as it is."""
    return SyntaxTree(text, parse(text, grammar))


def overwrite(text: str, overwrites: Iterable[Overwrite]) -> str:
    """Return the text with the overwrites applied. One that starts inside an earlier one is ignored."""
    parts, position = [], 0
    for start, new in sorted(overwrites):
        if start >= position:
            parts += [text[position:start], new]
            position = start + len(new)
    return "".join(parts) + text[position:]


def blank(text: str, span: Span) -> Overwrite:
    """Return the overwrite that turns a span into spaces, apart from its line breaks."""
    return span[0], re.sub(r"[^\n]", " ", text[span[0] : span[1]])


def _find_respellings(text: str, grammar: str) -> list[Overwrite]:
    return [found for each in RESPELLINGS[grammar] for found in each.find_overwrites(text)]


def _find_jsx_ampersands(text: str, grammar: str) -> list[Overwrite]:
    """Respell each `&` in JSX text and attributes, where the grammar takes it for the start of an entity."""
    if grammar not in ("javascript", "tsx") or "&" not in text:
        return []
    # In code, `|` is valid wherever `&` is.
    root = parse(text.replace("&", "|"), grammar)
    nodes = root.find_all(any=[{"kind": "jsx_text"}, {"kind": "string", "inside": {"kind": "jsx_attribute"}}])
    return [(start, text[start:end].replace("&", "|")) for start, end in map(get_span, nodes)]


def _find_unended_signatures(text: str, grammar: str) -> list[Overwrite]:
    """Put a `;` before a call signature that starts with `<`, which the grammar joins to the line above."""
    if grammar not in ("typescript", "tsx"):
        return []
    marks = [(found.end() - 1, ";") for found in SIGNATURE_START.finditer(text) if "\n" in found[0]]
    if not marks:
        return []
    signatures = parse(overwrite(text, marks), grammar).find_all(kind="call_signature")
    starts = {get_span(node)[0] for node in signatures}
    return [mark for mark in marks if mark[0] + 1 in starts]


def _find_go_new_values(text: str, grammar: str) -> list[Overwrite]:
    """Rename each `new` that is given a value, since the grammar expects a type there."""
    if grammar != "go" or "new(" not in text:
        return []
    calls = parse(text.replace("new(", "neW("), grammar).find_all(kind="call_expression", regex=r"^neW\(")
    return [
        (start, "neW")
        for call in calls
        for start, end in [get_span(call)]
        if find_first_error(parse(f"var _ = {text[start:end]}\n", grammar))
    ]


def _find_misread_stars(root: SgNode) -> list[Overwrite]:
    """Blank the `*` of `[*f(x)]`, which the grammar reads as a call of `*f`."""
    spreads = root.find_all(kind="list_splat", inside={"any": [{"kind": kind} for kind in SPREAD_OPERANDS]})
    return [(get_span(node)[0], " ") for node in spreads if node.prev() is None]


_WORKAROUNDS: tuple[Callable[[str, str], list[Overwrite]], ...] = (
    _find_respellings,
    _find_unended_signatures,
    _find_go_new_values,
    _find_jsx_ampersands,
)
