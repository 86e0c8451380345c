"""Finds the code that can be left out when a file is parsed again after edits.

A statement has no bearing on how another parses, unless it is its neighbour or surrounds it.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import cache

from ast_grep_py import SgNode

from bot.syntax.nodes import get_span, is_comment
from bot.syntax.source import Span, TextEdit

_BLOCK_KIND = re.compile(r"(block|body|declaration_list|statement_list|compound_statement)$")
MIN_LENGTH = 200
"""Shorter code is parsed sooner than it is searched."""
PYTHON_SCOPE_WORDS = ("global", "nonlocal", "async")
"""With one of these in a function, whether a statement compiles can depend on the function's others."""


def leave_out_unedited(root: SgNode, grammar: str, edits: Sequence[TextEdit]) -> list[TextEdit]:
    """Return edits that remove code on which the given edits have no bearing. Those must not overlap."""
    ordered = sorted(edits)
    ends = [edit.end for edit in ordered]
    is_python = grammar == "python"
    if is_python and any(_has_scope_word(edit.text) for edit in edits):
        return []

    def is_edited(span: Span) -> bool:
        index = bisect_left(ends, span[0])
        return index < len(ordered) and ordered[index].start <= span[1]

    cuts: list[TextEdit] = []
    stack = [root]
    while stack:
        parent = stack.pop()
        nodes = [node for node in parent.named_children() if not is_comment(node)]
        spans = list(map(get_span, nodes))
        edited = list(map(is_edited, spans))
        kept = _choose_kept(edited) if _is_block(parent.kind()) else range(len(nodes))
        cuts += _cut_between(spans, kept)
        for index in kept:
            node, (start, end) = nodes[index], spans[index]
            if end - start < MIN_LENGTH:
                continue
            if not edited[index]:
                cuts += _empty_last_block(node, is_python)
            elif not (is_python and node.kind() == "function_definition" and _has_scope_word(node.text())):
                stack.append(node)
    return cuts


@cache
def _is_block(kind: str) -> bool:
    return bool(_BLOCK_KIND.search(kind))


def _choose_kept(edited: list[bool]) -> list[int]:
    """Return the indexes of the edited statements, of their neighbours and of the last one."""
    return [at for at in range(len(edited)) if any(edited[max(at - 1, 0) : at + 2]) or at == len(edited) - 1]


def _cut_between(spans: list[Span], kept: Sequence[int]) -> Iterator[TextEdit]:
    """Yield an edit for each run of statements that are not kept. It ends where the next one starts."""
    for before, index in zip([-1, *kept], kept, strict=False):
        if index > before + 1:
            yield TextEdit(spans[before + 1][0], spans[index][0], "")


def _has_scope_word(code: str) -> bool:
    return any(word in code for word in PYTHON_SCOPE_WORDS)


def _empty_last_block(node: SgNode, is_python: bool) -> list[TextEdit]:
    """Return the edit that empties the block with which a node ends, if it has one."""
    while children := node.named_children():
        node = children[-1]
        if _is_block(node.kind()) and (first := node.child(0)):
            if is_python:
                return [TextEdit(*get_span(node), "pass")]
            if first.kind() == "{":
                return [TextEdit(*get_span(node), "{}")]
    return []
