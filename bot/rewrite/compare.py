"""Whether a rule's result is the approved one, layout aside.

Layout is spacing, line breaks, redundant parentheses, trailing commas and semicolons, the kind of quotes,
where a comment stands, and how imports are ordered and grouped.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from bot.rewrite.imports.read import list_imports
from bot.syntax.languages import detect_grammar
from bot.syntax.nodes import is_comment, parse, walk_leaves
from bot.syntax.source import Source

if TYPE_CHECKING:
    from ast_grep_py import SgNode

LAYOUT = frozenset({",", ";", "\n", "line_continuation"})


def matches_approved_edit(
    path: str, before: bytes, made: bytes, approved: bytes, undone: Sequence[str] = ()
) -> bool:
    """`undone` has the text of each site that `approved` changes and that the rule passed over."""
    old, ours, theirs = (Source(data).text for data in (before, made, approved))
    grammar = detect_grammar(path)
    if grammar is None:
        return ours.split() == theirs.split()
    roots = [parse(text, grammar) for text in (old, ours, theirs)]
    imports = [list_imports(root, grammar) for root in roots]
    had, has, wanted = map(set, imports)
    # Dropping an import that the author left unused does no harm.
    if not has - had <= wanted or not (undone or (wanted - had <= has and has <= wanted)):
        return False
    if not undone and _comments(roots[1]) != _comments(roots[2]):
        return False
    apart = {each.statement for found in imports[1:] for each in found}
    return all(_passed_over(node, old, undone) for node in _differing(roots[1], roots[2], apart))


def _passed_over(node: SgNode, old: str, undone: Sequence[str]) -> bool:
    """Whether a node is in, or around, an undone site, in code that the rule did not touch."""
    around = (each.text() for each in (node, *node.ancestors()))
    holder = next((text for text in around if any(site in text for site in undone)), None)
    return holder is not None and holder in old


def _comments(root: SgNode) -> Counter[str]:
    return Counter(" ".join(node.text().split()) for node in walk_leaves(root) if is_comment(node))


def _differing(ours: SgNode, theirs: SgNode, apart: set[SgNode]) -> Iterator[SgNode]:
    """The smallest nodes of ours that are not as theirs."""
    stack = [(ours, theirs)]
    while stack:
        one, other = map(_bare, stack.pop())
        if one.text() == other.text():
            continue
        mine, yours = _parts(one, apart), _parts(other, apart)
        if mine is None or yours is None:
            if one.text().replace("'", '"') != other.text().replace("'", '"'):
                yield one
        elif one.kind() == other.kind() and len(mine) == len(yours):
            stack += zip(mine, yours, strict=True)
        else:
            yield one


def _bare(node: SgNode) -> SgNode:
    """The tree keeps the grouping that parentheses gave."""
    while node.kind() == "parenthesized_expression":
        inside = [child for child in node.named_children() if not is_comment(child)]
        if len(inside) != 1:
            break
        node = inside[0]
    return node


def _parts(node: SgNode, apart: set[SgNode]) -> list[SgNode] | None:
    """None for a node with text of its own, such as a string with an escape."""
    children = node.children()
    if "".join(node.text().split()) != "".join(word for child in children for word in child.text().split()):
        return None
    kept = [
        child for child in children if not (child.kind() in LAYOUT or is_comment(child) or child in apart)
    ]
    return kept if children else None
