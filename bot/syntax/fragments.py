"""Parses a piece of code that is not a whole file, by wrapping it in the code that its grammar needs."""

from dataclasses import dataclass

from ast_grep_py import SgNode

from bot.syntax.languages import GRAMMARS, Wrapper, find_python_error
from bot.syntax.nodes import find_first_error, find_nodes_at, parse
from bot.syntax.source import Span


@dataclass(frozen=True)
class Fragment:
    """A piece of code, parsed inside a wrapper that makes it a valid file."""

    root: SgNode
    nodes: list[SgNode]
    """The fragment's own nodes: one node, or several statements."""
    wrapper: Wrapper

    def find_nodes(self, spans: list[Span]) -> dict[Span, list[SgNode]]:
        """Return the nodes that fill each span, where offsets count from the start of the fragment."""
        shift = len(self.wrapper[0])
        found = find_nodes_at(self.root, [(start + shift, end + shift) for start, end in spans])
        return {(start - shift, end - shift): nodes for (start, end), nodes in found.items()}


def parse_fragment(code: str, grammar: str, wrapper: Wrapper | None = None) -> Fragment | None:
    """Parse code in the given wrapper, or in the first of the grammar's that works. None if none does."""
    for before, after in (wrapper,) if wrapper else GRAMMARS[grammar].wrappers:
        text = before + code + after
        if grammar == "python" and find_python_error(text):
            continue
        root = parse(text, grammar)
        span = len(before), len(before) + len(code)
        if find_first_error(root) is None and (nodes := find_nodes_at(root, [span]).get(span)):
            return Fragment(root, nodes, (before, after))
    return None
