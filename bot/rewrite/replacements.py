"""Puts rules' results into a file, and parses it to see that each keeps its meaning there."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from bot.syntax.languages import detect_grammar
from bot.syntax.new_errors import find_new_syntax_error
from bot.syntax.nodes import find_nodes_at, list_same_span_nodes, needs_parentheses, parse
from bot.syntax.source import Source, Span, TextEdit

if TYPE_CHECKING:
    from ast_grep_py import SgNode

GROUPING = "parenthesized_expression|parenthesized_statements|tuple_expression"
MAX_PARSES = 200
"""Keeps the time for a file in which most results break the syntax from growing with their square."""


@dataclass(frozen=True)
class Replacement:
    edit: TextEdit
    kind: str | None = None
    """The kinds of node that the text may become, between bars. Empty: any. None: it is only text."""
    is_expression: bool = False
    comments: tuple[TextEdit, ...] = ()

    @property
    def edits(self) -> tuple[TextEdit, ...]:
        return (self.edit, *self.comments)

    @property
    def extent(self) -> Span:
        return min(edit.start for edit in self.edits), max(edit.end for edit in self.edits)

    def wrapped(self) -> Replacement:
        return replace(
            self, edit=self.edit._replace(text=f"({self.edit.text})"), kind=GROUPING, is_expression=False
        )


class ReplacementChecker:
    """Tries all replacements in one parse, and halves them only when the file no longer parses."""

    def __init__(self, path: str, source: Source) -> None:
        self.path, self.source = path, source
        self.grammar = detect_grammar(path)
        self.accepted: dict[Span, Replacement] = {}
        self.doubts: dict[Span, str] = {}
        self._parses = 0

    def settle(self, replacements: dict[Span, Replacement]) -> None:
        if not replacements:
            return
        self._parses += 1
        if self._parses > MAX_PARSES:
            self.doubts |= dict.fromkeys(replacements, "too many of the results in this file do not parse")
            return
        result = self.source.edited(edit for each in replacements.values() for edit in each.edits)
        error = find_new_syntax_error(self.path, self.source.data, result.data)
        if error and len(replacements) > 1:
            items = list(replacements.items())
            self.settle(dict(items[: len(items) // 2]))
            self.settle(dict(items[len(items) // 2 :]))
            return
        wrong = set(replacements) if error else self._misplaced(result, replacements)
        for span, each in replacements.items():
            if span not in wrong:
                self.accepted[span] = each
            elif not each.is_expression:
                self.doubts[span] = f"the result {'does not parse' if error else 'means something else'} here"
        self.settle(
            {
                span: each.wrapped()
                for span, each in replacements.items()
                if span in wrong and each.is_expression
            }
        )

    def _misplaced(self, result: Source, replacements: dict[Span, Replacement]) -> set[Span]:
        code = {span: each for span, each in replacements.items() if each.kind is not None}
        if not code or self.grammar is None:
            return set()
        places, shift = {}, 0
        for edit in sorted(edit for each in replacements.values() for edit in each.edits):
            places[edit] = edit.start + shift, edit.start + shift + len(edit.text)
            shift += len(edit.text) - (edit.end - edit.start)
        found = find_nodes_at(parse(result.text, self.grammar), [places[each.edit] for each in code.values()])
        return {span for span, each in code.items() if not _is(found.get(places[each.edit]), each.kind)}


def _is(nodes: list[SgNode] | None, kind: str | None) -> bool:
    if not nodes or not kind:
        return bool(nodes)
    inner = list_same_span_nodes(nodes[0])[-1]
    return (
        len(nodes) == 1
        and (inner.kind() in kind.split("|") or inner.is_leaf())
        and not needs_parentheses(nodes[0])
    )
