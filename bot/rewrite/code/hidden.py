"""Handles matches whose code has more than their tree shows, such as type arguments or `?.`."""

import re
from typing import NamedTuple

from ast_grep_py import SgNode

from bot.rewrite.layout import (
    UnsafeRewrite,
)
from bot.rewrite.replacements import Replacement
from bot.syntax.matching.patterns import NAME_KIND, Pattern, get_captured_spans, normalize_snippet
from bot.syntax.matching.views import View
from bot.syntax.nodes import (
    Captures,
    get_span,
    is_comment,
    walk_leaves,
)
from bot.syntax.respellings import MACRO_MARK
from bot.syntax.source import Source, Span, TextEdit, split_around
from bot.syntax.trees import SyntaxTree


class CodeMatch(NamedTuple):
    """The fields of a `NodeMatch`, and the file's tree or the view in which it was found."""

    node: SgNode
    span: Span
    captures: Captures
    captured: dict[str, Span]
    ancestors: list[SgNode]
    tree: SyntaxTree
    view: View | None


def list_new_names(pattern: Pattern, rewrite: str) -> tuple[str, ...] | None:
    """Return the dotted name that each name of the pattern becomes, or None if the rewrite does more."""
    origin = get_span(pattern.node)[0]
    names = ((start - origin, end - origin) for start, end in map(get_span, pattern.names))
    between = map(re.escape, split_around(pattern.code, (0, len(pattern.code)), names))
    found = re.fullmatch(r"(\w+(?:(?:\.|::)\w+)*)".join(between), normalize_snippet(rewrite))
    return found.groups() if found and found[0] != pattern.code else None


def find_hidden_text(source: Source, match: CodeMatch, copied: list[Span]) -> str:
    """Return the text of a match that its tree does not show, apart from that in the `copied` spans."""
    start, end = get_span(match.node)
    if source.text[start:end] == match.tree.text[start:end]:
        return ""
    return "".join(
        source.text[offset]
        for offset in range(start, end)
        if source.text[offset] != match.tree.text[offset] or source.text[offset] == " "
        if match.tree.text[offset] != MACRO_MARK and not any(low <= offset < high for low, high in copied)
    ).strip()


def describe_loss(code: str) -> str:
    return f"the code has `{code[:60]}`, which the pattern lacks and the rewrite would lose"


def rename(source: Source, match: CodeMatch, new_names: tuple[str, ...] | None, hidden: str) -> Replacement:
    """Change only the names in a match that has more than the pattern says. Raises UnsafeRewrite."""
    held = get_captured_spans(match.captures)
    leaves = walk_leaves(match.node, lambda node: get_span(node) in held or is_comment(node))
    names = [leaf for leaf in leaves if NAME_KIND.search(leaf.kind()) and get_span(leaf) not in held]
    if new_names is None or len(names) != len(new_names) or any(MACRO_MARK in each.text() for each in names):
        raise UnsafeRewrite(describe_loss(hidden))
    start, end = get_span(match.node)
    text = source.text[start:end]
    for leaf, name in reversed(list(zip(names, new_names, strict=True))):
        low, high = get_span(leaf)
        text = text[: low - start] + name + text[high - start :]
    return Replacement(TextEdit(start, end, text))
