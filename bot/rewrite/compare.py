"""Compares a rule's result with an approved edit, ignoring layout.

Layout is spacing, line breaks, redundant parentheses, trailing commas and semicolons, the kind of quotes,
where a comment stands, and how imports are ordered and grouped.
"""

from collections import Counter
from collections.abc import Iterator, Sequence

from ast_grep_py import SgNode

from bot.rewrite.imports.read import list_imports
from bot.syntax.languages import detect_grammar
from bot.syntax.nodes import is_comment, parse, walk_leaves
from bot.syntax.source import Source

LAYOUT = frozenset({",", ";", "\n", "line_continuation"})


def matches_approved_edit(
    path: str, before: bytes, made: bytes, approved: bytes, undone: Sequence[str] = ()
) -> bool:
    """Return whether `made`, a rule's result for the file `before`, equals `approved` apart from layout.

    `undone` has the text of each site that `approved` changes and the rule did not. These may differ.
    """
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
    if not undone and _count_comments(roots[1]) != _count_comments(roots[2]):
        return False
    ignored = {each.statement for found in imports[1:] for each in found}
    return all(
        _is_at_undone_site(node, old, undone) for node in _find_differences(roots[1], roots[2], ignored)
    )


def _is_at_undone_site(node: SgNode, old: str, undone: Sequence[str]) -> bool:
    """Return whether a node is in or around an undone site, in code that the rule did not touch."""
    around = (each.text() for each in (node, *node.ancestors()))
    holder = next((text for text in around if any(site in text for site in undone)), None)
    return holder is not None and holder in old


def _count_comments(root: SgNode) -> Counter[str]:
    return Counter(" ".join(node.text().split()) for node in walk_leaves(root) if is_comment(node))


def _find_differences(ours: SgNode, theirs: SgNode, ignored: set[SgNode]) -> Iterator[SgNode]:
    """Yield the smallest nodes of `ours` that differ from `theirs`. Nodes in `ignored` are not compared."""
    stack = [(ours, theirs)]
    while stack:
        one, other = map(_strip_parentheses, stack.pop())
        if one.text() == other.text():
            continue
        mine, yours = _list_significant_children(one, ignored), _list_significant_children(other, ignored)
        if mine is None or yours is None:
            if one.text().replace("'", '"') != other.text().replace("'", '"'):
                yield one
        elif one.kind() == other.kind() and len(mine) == len(yours):
            stack += zip(mine, yours, strict=True)
        else:
            yield one


def _strip_parentheses(node: SgNode) -> SgNode:
    """Return the expression inside any parentheses. The tree's structure still shows the grouping."""
    while node.kind() == "parenthesized_expression":
        inside = [child for child in node.named_children() if not is_comment(child)]
        if len(inside) != 1:
            break
        node = inside[0]
    return node


def _list_significant_children(node: SgNode, ignored: set[SgNode]) -> list[SgNode] | None:
    """Return the children that are not layout, or None if the node has text outside its children."""
    children = node.children()
    if "".join(node.text().split()) != "".join(word for child in children for word in child.text().split()):
        return None
    kept = [
        child for child in children if not (child.kind() in LAYOUT or is_comment(child) or child in ignored)
    ]
    return kept if children else None
