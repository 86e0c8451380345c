"""Finds the bodies of functions and classes that can be left out when a file is parsed again after edits.

What lies in one body has no bearing on how the code outside it parses, and most of a file lies in them.
"""

import re
from bisect import bisect_left
from collections.abc import Sequence

from ast_grep_py import SgNode

from bot.syntax.nodes import get_span
from bot.syntax.source import Span, TextEdit

BRACED_BODY = re.compile(r"(block|body|declaration_list|compound_statement)$")
PYTHON_DEFINITIONS = ("function_definition", "class_definition")
MIN_LENGTH = 200
"""Shorter code is parsed sooner than it is searched."""


def empty_other_bodies(root: SgNode, grammar: str, edited: Sequence[Span]) -> list[TextEdit]:
    """Return edits that empty the bodies that touch none of the spans, which are sorted and apart."""
    ends = [end for _, end in edited]
    edits: list[TextEdit] = []
    stack = [root]
    while stack:
        for node in stack.pop().named_children():
            start, end = get_span(node)
            if end - start < MIN_LENGTH:
                continue
            index = bisect_left(ends, start)
            if index == len(edited) or edited[index][0] > end:
                edits += filter(None, [_empty_last_body(node, grammar)])
            # Python compiles a function with those inside it, which may use its names as `nonlocal`.
            elif not (grammar == "python" and node.kind() == "function_definition"):
                stack.append(node)
    return edits


def _empty_last_body(node: SgNode, grammar: str) -> TextEdit | None:
    """Return the edit that empties the body with which a node ends, if it has one."""
    while children := node.named_children():
        last = children[-1]
        if grammar == "python":
            if node.kind() in PYTHON_DEFINITIONS and last.kind() == "block":
                return TextEdit(*get_span(last), "pass")
        elif BRACED_BODY.search(last.kind()) and (first := last.child(0)) and first.kind() == "{":
            return TextEdit(*get_span(last), "{}")
        node = last
    return None
