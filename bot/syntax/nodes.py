"""Parses code with ast-grep, and searches the syntax trees of any grammar."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple

from ast_grep_py import SgNode, SgRoot

from bot.syntax.source import UNDECODED, Span

DEFINITION = re.compile(
    r"(function|method|class|constructor|interface|struct|enum|trait|mod|namespace|object)"
    r"_(definition|declaration|item|specifier)$|^(singleton_)?(method|class|module)$|^type_spec$"
)
BLOCK = re.compile(
    r"statements$|(statement|declaration)_list|block$|body$|_unit$"
    r"|^(program|module|source_file|compound_statement)$"
)
CALLS = frozenset({"call", "call_expression", "invocation_expression", "method_invocation"})
EXPRESSION_KINDS = {
    "generic_type": "subscript",
    "union_type": "binary_operator",
    "member_type": "attribute",
    "macro_invocation": "call_expression",
}
"""The kinds that code has only in Python's annotations, or until a Rust macro is read as a call."""
CHAIN = re.compile(r"(member|call|subscript|non_null)_expression")
AWAITED_BRACKET = re.compile(r"await\s*[(\[]")
NOT_A_VALUE = re.compile(
    "(keyword|named|block|forward)_argument|splat|spread|variadic_(argument|unpacking)|pack_expansion|^vararg$"
)
CHARACTERS_PER_SEARCH = 500
"""Searching this much code takes about as long as starting another search."""
FUNCTION_VALUES = frozenset({"arrow_function", "function_expression", "func_literal", "lambda"})
NAMING_FIELDS = {"assignment_expression": "left", "pair": "key"}
"""Where JavaScript names a function that it assigns to a property, by the kind of the function's parent."""
LOOSE_OPERANDS = {
    "binary_expression": ("arrow_function", "yield_expression", "as_expression", "satisfies_expression"),
    "unary_expression": ("arrow_function", "yield_expression"),
    "await_expression": ("arrow_function", "yield_expression"),
    "as_expression": ("arrow_function", "binary_expression", "ternary_expression"),
    "satisfies_expression": ("arrow_function", "binary_expression", "ternary_expression"),
    "non_null_expression": ("binary_expression", "ternary_expression", "await_expression", "as_expression"),
}
"""By a parent's kind, the operands that TypeScript refuses or groups otherwise if they are bare."""


Captures = dict[str, list[SgNode]]


class NodeMatch(NamedTuple):
    """A node that a pattern matches, with what the search and the rules both need to know of it."""

    node: SgNode
    span: Span
    captures: Captures
    captured: dict[str, Span]
    """The span of each capture that is not empty."""
    ancestors: list[SgNode]


def parse(text: str, grammar: str) -> SgNode:
    """Parse text with a grammar and return the root of its syntax tree."""
    # Each byte that is not UTF-8 becomes one letter, so that offsets stay the same.
    return SgRoot(text if text.isascii() else UNDECODED.sub("þ", text), grammar).root()


def get_span(node: SgNode) -> Span:
    """Return a node's start and end as character offsets."""
    # `replace` only describes an edit. `range` is slow on long lines, because it also counts columns.
    edit = node.replace("")
    return edit.start_pos, edit.end_pos


def is_comment(node: SgNode) -> bool:
    return "comment" in node.kind()


def find_first_error(root: SgNode) -> SgNode | None:
    """Return the first node that marks a syntax error, or None."""
    return next(find_errors(root), None)


def find_errors(root: SgNode) -> Iterator[SgNode]:
    """Yield the nodes that mark syntax errors, including tokens that are missing."""
    # A token that the parser had to make up is an empty leaf, not an ERROR.
    for node in root.find_all(any=[{"kind": "ERROR"}, {"regex": "^$"}]):
        made_up = not node.is_named() or "identifier" in node.kind()
        if node.kind() == "ERROR" or made_up:
            yield node


def find_all_with_word(root: SgNode, word: str, rules: list[Any]) -> list[SgNode]:
    """Return the nodes that match one of ast-grep's rules, all of whose matches contain the word.

    Only the parts of the tree that have the word are searched.
    """
    found, stack = [], [root]
    while stack:
        node = stack.pop()
        text = node.text()
        if not (count := text.count(word)):
            continue
        if len(text) <= count * CHARACTERS_PER_SEARCH or node.matches(any=rules):
            found += node.find_all(any=rules)
        else:
            stack += reversed(node.named_children())
    return found


def walk_leaves(node: SgNode, whole: Callable[[SgNode], bool] = is_comment) -> Iterator[SgNode]:
    """Yield a node's leaves in order. A node for which `whole` is true is yielded without entering it."""
    stack = [node]
    while stack:
        node = stack.pop()
        if node.is_leaf() or whole(node):
            yield node
        else:
            stack += reversed(node.children())


def find_nodes_at(root: SgNode, spans: Iterable[Span]) -> dict[Span, list[SgNode]]:
    """Map each span to the outermost node, or run of siblings, that covers exactly that span.

    Spans with no such nodes are left out. The tree is walked once for all spans.
    """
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
    """Return a node and those of its descendants that cover the same text, outermost first."""
    found = [node]
    while (child := found[-1].child(0)) and get_span(child) == get_span(node):
        found.append(child)
    return found


def get_inner_kind(node: SgNode) -> str:
    """Return the kind of the innermost node with this text, which is the same wherever the code stands."""
    inner = list_same_span_nodes(node)[-1]
    kind = "await_expression" if has_misread_await(inner) else inner.kind()
    return EXPRESSION_KINDS.get(kind, kind)


def find_innermost_nodes(root: SgNode, offsets: Iterable[int]) -> dict[int, SgNode]:
    """Map each offset to the smallest node that contains it. The tree is walked once for all offsets."""
    found = {}
    stack = [(root, list(offsets))]
    while stack:
        node, wanted = stack.pop()
        children = node.children()
        extents = [get_span(child) for child in children]
        ends = [end for _, end in extents]
        deeper = defaultdict(list)
        for offset in wanted:
            index = bisect_right(ends, offset)
            if index < len(children) and extents[index][0] <= offset:
                deeper[index].append(offset)
            else:
                found[offset] = node
        stack += [(children[index], inside) for index, inside in deeper.items()]
    return found


def find_statement(node: SgNode) -> SgNode:
    """Return the innermost statement or declaration that contains a node."""
    while (parent := node.parent()) and not BLOCK.search(parent.kind()):
        node = parent
    return node


def find_enclosing_symbol(ancestors: list[SgNode]) -> str:
    """Return the dotted name of the definition around a node with these ancestors, such as `Class.method`."""
    return ".".join(filter(None, map(get_defined_name, reversed(ancestors))))


@cache
def _may_define(kind: str) -> bool:
    return kind in FUNCTION_VALUES or bool(DEFINITION.search(kind))


def get_defined_name(node: SgNode) -> str:
    """Return the name of the function, class or type that a node defines, or "" for other nodes."""
    kind = node.kind()
    if not _may_define(kind) or (kind.endswith("_specifier") and not node.field("body")):
        return ""
    owner: SgNode | None = node
    if kind in FUNCTION_VALUES:
        owner = node.parent()
        if owner and (field := NAMING_FIELDS.get(owner.kind())) and (target := owner.field(field)):
            return re.sub(r"^this\.|\.prototype\b|[\"']", "", target.text())
    name = owner and (owner.field("name") or owner.field("declarator"))
    while name and (inner := name.field("declarator")):
        name = inner
    return name.text() if name else ""


def list_definitions(root: SgNode, wanted: Callable[[Span], bool] | None = None) -> list[tuple[Span, str]]:
    """Return the span and dotted name of every definition, outer ones first.

    If `wanted` is given, nodes whose span it rejects are skipped with all that they contain.
    """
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


def is_plain_value(node: SgNode) -> bool:
    """Return whether a node is an ordinary value, and not an argument that is named or spread."""
    kind = node.kind()
    if kind in ("argument", "value_argument"):  # Some grammars wrap every argument.
        return all(child.kind() not in (":", "=") and is_plain_value(child) for child in node.children())
    if kind == "pair" and (parent := node.parent()):
        return parent.kind() != "argument_list"
    if kind == "assignment_expression" and (outer := node.ancestors()):  # In Scala it names an argument.
        return (outer[0].kind(), outer[-1].kind()) != ("arguments", "compilation_unit")
    return not NOT_A_VALUE.search(kind)


def has_misread_await(node: SgNode) -> bool:
    """Return whether code is like `await (a).b`, in which JavaScript's grammar takes `await` for a name."""
    return bool(CHAIN.fullmatch(node.kind()) and AWAITED_BRACKET.match(node.text()))


def needs_parentheses(operand: SgNode) -> bool:
    """Return whether an operand needs parentheses in its language, though tree-sitter accepts it bare."""
    if operand.text().startswith("{") and _is_object_read_as_block(operand):
        return True
    parent = operand.parent()
    if (
        parent
        and has_misread_await(operand)
        and CHAIN.fullmatch(parent.kind())
        and parent.child(0) == operand
    ):
        return True
    if parent and parent.kind() == "await" and operand.kind() == "binary_operator":
        return True
    if parent and operand.kind() in LOOSE_OPERANDS.get(parent.kind(), ()):
        return True
    if _starts_a_comment(operand) or _continues_a_cast(operand):
        return True
    outer = parent and parent.field("operator")
    if parent is None or outer is None:
        return False
    inner = operand.field("operator")
    if outer.text() == "**" and parent.child(0) == operand:
        return "unary" in operand.kind() or "await" in operand.kind()
    return inner is not None and {outer.text(), inner.text()} in ({"??", "||"}, {"??", "&&"}, {"&", "^"})


def _starts_a_comment(operand: SgNode) -> bool:
    """Return whether an operand joins the operator before it to open a comment, as in `a/*p`."""
    before = operand.prev() if operand.text().startswith("*") else None
    return bool(before and before.kind() == "/" and get_span(before)[1] == get_span(operand)[0])


def _continues_a_cast(operand: SgNode) -> bool:
    """Return whether an operand ends with a cast that Rust refuses before the next token: `a as u8 < b`."""
    last = operand
    while last.kind() in ("binary_expression", "unary_expression"):
        last = last.children()[-1]
    if last.kind() != "type_cast_expression":
        return False
    following = next(filter(None, (each.next() for each in (operand, *operand.ancestors()))), None)
    return bool(following and following.kind() in ("<", "<<", ".", "?", "[", "arguments"))


def _is_object_read_as_block(node: SgNode) -> bool:
    """Return whether an object literal starts a statement or follows `=>`, where JavaScript sees a block."""
    first = next(walk_leaves(node)).parent()
    if first is None or first.kind() != "object":
        return False
    while (parent := node.parent()) and get_span(parent)[0] == get_span(node)[0]:
        node = parent
        if node.kind() == "expression_statement":
            return True
    return node.kind() == "expression_statement" or (parent is not None and parent.kind() == "arrow_function")
