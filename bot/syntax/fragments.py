"""Parses a piece of code that is not a whole file, by wrapping it in the code that its grammar needs."""

import re
from dataclasses import dataclass
from functools import cached_property

from ast_grep_py import SgNode

from bot.syntax.languages import GRAMMARS, Wrapper, find_python_error
from bot.syntax.nodes import find_nodes_at, get_inner_kind, list_same_span_nodes
from bot.syntax.source import Span
from bot.syntax.trees import parse_uncached

DOLLAR_MASK = "µ"
"""Replaces the `$` of a metavariable, since most grammars allow this letter in a name."""
STATEMENT_LIST = re.compile(rf"(?<=[{{}};])(\s*){DOLLAR_MASK}({DOLLAR_MASK}{{2}}\w+)(?=\s*[}}\w])(?!\w)")


@dataclass(frozen=True)
class Fragment:
    """A piece of code, parsed inside a wrapper that makes it a valid file."""

    root: SgNode
    nodes: list[SgNode]
    """The fragment's own nodes: one node, or several statements."""
    wrapper: Wrapper

    @cached_property
    def kind(self) -> str:
        """The inner kind of its first node."""
        return get_inner_kind(self.nodes[0])

    @cached_property
    def is_union(self) -> bool:
        """Whether its first node has the form `A | B`."""
        return any(each.kind() == "|" for each in list_same_span_nodes(self.nodes[0])[-1].children())

    def find_nodes(self, spans: list[Span]) -> dict[Span, list[SgNode]]:
        """Return the nodes that fill each span, where offsets count from the start of the fragment."""
        shift = len(self.wrapper[0])
        found = find_nodes_at(self.root, [(start + shift, end + shift) for start, end in spans])
        return {(start - shift, end - shift): nodes for (start, end), nodes in found.items()}


def parse_fragment(code: str, grammar: str, wrapper: Wrapper | None = None) -> Fragment | None:
    """Parse code in the given wrapper, or in the first of the grammar's that works. None if none does."""
    known = GRAMMARS[grammar]
    wrappers = (wrapper,) if wrapper else (*known.wrappers, *filter(None, [known.type_wrapper]))
    # Where a statement needs a semicolon, so does the name that stands for a list of them.
    for spelling in dict.fromkeys((code, STATEMENT_LIST.sub(r"\1\2;", code))):
        for before, after in wrappers:
            text = before + spelling + after
            if grammar == "python" and find_python_error(text):
                continue
            tree = parse_uncached(text, grammar)
            span = len(before), len(before) + len(code)
            if tree.error is None and (nodes := find_nodes_at(tree.root, [span]).get(span)):
                return Fragment(tree.root, nodes, (before, after))
    return None
