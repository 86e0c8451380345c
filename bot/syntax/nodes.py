"""Questions about syntax trees that hold in any grammar."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

from bot.syntax.source import UNDECODED, Span

if TYPE_CHECKING:
    from ast_grep_py import SgNode

DEFINITION = re.compile(
    r"(function|method|class|constructor|interface|struct|enum|trait|mod|namespace|object)"
    r"_(definition|declaration|item|specifier)$|^(singleton_)?(method|class|module)$|^type_spec$"
)
FUNCTION_VALUES = frozenset({"arrow_function", "function_expression", "func_literal", "lambda"})


def parse(text: str, grammar: str) -> SgNode:
    from ast_grep_py import SgRoot

    # One letter for each byte that is not UTF-8 keeps the offsets.
    return SgRoot(UNDECODED.sub("þ", text), grammar).root()


def get_span(node: SgNode) -> Span:
    edit = node.replace("")  # It changes nothing. `range` would also count columns, from the line's start.
    return edit.start_pos, edit.end_pos


def is_comment(node: SgNode) -> bool:
    return "comment" in node.kind()


def find_first_error(root: SgNode) -> SgNode | None:
    return next(find_errors(root), None)


def find_errors(root: SgNode) -> Iterator[SgNode]:
    # A token that the parser had to make up is an empty leaf, not an ERROR.
    for node in root.find_all(any=[{"kind": "ERROR"}, {"regex": "^$"}]):
        made_up = not node.is_named() or "identifier" in node.kind()
        if node.kind() == "ERROR" or made_up:
            yield node


def walk_leaves(node: SgNode, whole: Callable[[SgNode], bool] = is_comment) -> Iterator[SgNode]:
    """The leaves in order, where a node that is `whole` counts as a leaf."""
    stack = [node]
    while stack:
        node = stack.pop()
        if node.is_leaf() or whole(node):
            yield node
        else:
            stack += reversed(node.children())


def find_nodes_at(root: SgNode, spans: Iterable[Span]) -> dict[Span, list[SgNode]]:
    """The outermost node, or run of siblings, that fills each span exactly. One walk serves all spans."""
    found = {}
    stack = [(root, list(spans))]
    while stack:
        node, wanted = stack.pop()
        children = node.children()
        extents = [get_span(child) for child in children]
        starts, ends = [start for start, _ in extents], [end for _, end in extents]
        deeper = defaultdict(list)
        for span in wanted:
            first, last = bisect_right(ends, span[0]), bisect_left(starts, span[1]) - 1
            if first <= last and (starts[first], ends[last]) == span:
                found[span] = children[first : last + 1]
            elif first == last:
                deeper[first].append(span)
        stack += [(children[index], inside) for index, inside in deeper.items()]
    return found


def list_same_span_nodes(node: SgNode) -> list[SgNode]:
    """A node and the descendants that have the same text, from the outside in."""
    found = [node]
    while (child := found[-1].child(0)) and get_span(child) == get_span(node):
        found.append(child)
    return found


def find_enclosing_symbol(node: SgNode) -> str:
    """The dotted names of the definitions around a node."""
    return ".".join(name for outer in reversed(node.ancestors()) if (name := get_defined_name(outer)))


def get_defined_name(node: SgNode) -> str:
    owner: SgNode | None = node
    if node.kind() in FUNCTION_VALUES:
        owner = node.parent()
    elif not DEFINITION.search(node.kind()):
        return ""
    name = owner and (owner.field("name") or owner.field("declarator"))
    while name and (inner := name.field("declarator")):
        name = inner
    return name.text() if name else ""


def list_definitions(root: SgNode, wanted: Callable[[Span], bool] | None = None) -> list[tuple[Span, str]]:
    """Every definition with its dotted name, outer ones first. What is not `wanted` is not entered."""
    found = []
    stack = [(root, "")]
    while stack:
        node, symbol = stack.pop()
        if wanted and not wanted(get_span(node)):
            continue
        if name := get_defined_name(node):
            symbol = f"{symbol}.{name}".removeprefix(".")
            found.append((get_span(node), symbol))
        stack += [(child, symbol) for child in node.named_children() if not child.is_leaf()]
    return found


def needs_parentheses(operand: SgNode) -> bool:
    """Whether an operand needs parentheses although tree-sitter reads it without."""
    if operand.text().startswith("{") and _opens_a_body(operand):
        return True
    parent = operand.parent()
    if parent and parent.kind() == "await" and operand.kind() == "binary_operator":
        return True
    outer = parent and parent.field("operator")
    if parent is None or outer is None:
        return False
    inner = operand.field("operator")
    if outer.text() == "**" and parent.child(0) == operand:
        return "unary" in operand.kind() or "await" in operand.kind()
    return inner is not None and {outer.text(), inner.text()} in ({"??", "||"}, {"??", "&&"}, {"&", "^"})


def _opens_a_body(node: SgNode) -> bool:
    """JavaScript takes a brace at the start of a statement, or after `=>`, for a block."""
    first = next(walk_leaves(node)).parent()
    if first is None or first.kind() != "object":
        return False
    while (parent := node.parent()) and get_span(parent)[0] == get_span(node)[0]:
        node = parent
        if node.kind() == "expression_statement":
            return True
    return node.kind() == "expression_statement" or (parent is not None and parent.kind() == "arrow_function")
