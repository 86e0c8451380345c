"""Puts replacements into a file, and parses it to check that each keeps its meaning there."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ast_grep_py import SgNode

from bot.syntax.languages import detect_grammar, find_syntax_error
from bot.syntax.matching.views import View, build_view
from bot.syntax.new_errors import find_new_syntax_error
from bot.syntax.nodes import find_nodes_at, get_inner_kind, list_same_span_nodes, needs_parentheses
from bot.syntax.source import Source, Span, TextEdit
from bot.syntax.trees import parse_file

GROUPING = "parenthesized_expression|parenthesized_statements|tuple_expression|parenthesized_type"
MAX_PARSES = 200
"""Keeps the time for a file in which most results break the syntax from growing with their square."""


class Replacement(NamedTuple):
    """The edit that rewrites one match, with the edits that it needs around it."""

    edit: TextEdit
    kind: str | None = None
    """The node kinds that the new text may parse as, joined by `|`. "" allows any; None skips the check."""
    is_expression: bool = False
    other_edits: tuple[TextEdit, ...] = ()
    """They move its comments, or keep the statements around it apart."""
    view: View | None = None
    """The view in which the match was found, and so in which the new text can be seen as code."""
    is_union: bool = False
    """Whether the new text is a union of types, `A | B`, in place of a type."""

    @property
    def edits(self) -> tuple[TextEdit, ...]:
        return (self.edit, *self.other_edits)

    @property
    def extent(self) -> Span:
        """The span from the start of the first edit to the end of the last."""
        if not self.other_edits:
            return self.edit[:2]
        return min(edit.start for edit in self.edits), max(edit.end for edit in self.edits)

    def parenthesize(self) -> Replacement:
        """Return this replacement with its text in parentheses."""
        return self._replace(
            edit=self.edit._replace(text=f"({self.edit.text})"), kind=GROUPING, is_expression=False
        )


class ReplacementChecker:
    """Sorts a file's replacements into `accepted` and `doubts`, by parsing the file with them applied."""

    def __init__(self, path: str, source: Source, left_out: Sequence[TextEdit] = ()) -> None:
        """`left_out` are edits that shorten the file where no replacement is, so that it is parsed sooner."""
        self.path, self.source = path, source
        self.grammar = detect_grammar(path)
        self.accepted: dict[Span, Replacement] = {}
        self.doubts: dict[Span, str] = {}
        self._left_out = left_out
        self.passed_together = True
        """Whether no check has found a wrong replacement, so that the file was parsed with all of them."""
        self._parses = 0

    def check(self, replacements: dict[Span, Replacement]) -> None:
        """Accept each replacement that parses as intended, and record a reason for the others.

        All are tried in one parse, and are halved only if the file no longer parses. An expression that
        fails is tried again in parentheses.
        """
        if not replacements:
            return
        self._parses += 1
        if self._parses > MAX_PARSES:
            self.doubts |= dict.fromkeys(replacements, "too many of the results in this file do not parse")
            return
        edits = [*self._left_out, *(edit for each in replacements.values() for edit in each.edits)]
        result = self.source.apply_edits(edits)
        if self._left_out and find_syntax_error(self.path, result.data):
            self._left_out = ()  # Only the whole file shows whether the error is new.
            self.check(replacements)
            return
        error = find_new_syntax_error(self.path, self.source.data, result.data)
        wrong = set(replacements) if error else self._find_misparsed(result, edits, replacements)
        self.passed_together &= not wrong
        if error and len(replacements) > 1:
            items = list(replacements.items())
            self.check(dict(items[: len(items) // 2]))
            self.check(dict(items[len(items) // 2 :]))
            return
        for span, each in replacements.items():
            if span not in wrong:
                self.accepted[span] = each
            elif not each.is_expression:
                self.doubts[span] = f"the result {'does not parse' if error else 'means something else'} here"
        self.check(
            {
                span: each.parenthesize()
                for span, each in replacements.items()
                if span in wrong and each.is_expression
            }
        )

    def _find_misparsed(
        self, result: Source, edits: list[TextEdit], replacements: dict[Span, Replacement]
    ) -> set[Span]:
        """Return the spans whose new text does not parse as the expected kind of node in `result`."""
        code = {span: each for span, each in replacements.items() if each.kind is not None}
        if not code or self.grammar is None:
            return set()
        places, shift = {}, 0
        for edit in sorted(edits):
            places[edit] = edit.start + shift, edit.start + shift + len(edit.text)
            shift += len(edit.text) - (edit.end - edit.start)
        wrong = set()
        for view in {each.view for each in code.values()}:
            tree = (view and build_view(result.text, self.grammar, view)) or parse_file(
                result.text, self.grammar
            )
            shown = {span: each for span, each in code.items() if each.view is view}
            found = find_nodes_at(tree.root, [places[each.edit] for each in shown.values()])
            wrong |= {
                span
                for span, each in shown.items()
                if not _has_expected_kind(found.get(places[each.edit]), each.kind)
                and not _extends_union(result.text, places[each.edit], each)
            }
        return wrong


def _extends_union(text: str, span: Span, replacement: Replacement) -> bool:
    """Return whether a union of types has become part of a longer one, which needs no parentheses."""
    before, after = text[max(span[0] - 100, 0) : span[0]].rstrip(), text[span[1] : span[1] + 100].lstrip()
    is_beside = before.endswith("|") or after.startswith("|")
    return (
        replacement.is_union and is_beside and not (before.endswith("&") or after.startswith(("&", "[", ".")))
    )


def _has_expected_kind(nodes: list[SgNode] | None, kind: str | None) -> bool:
    if not nodes or not kind:
        return bool(nodes)
    inner = list_same_span_nodes(nodes[0])[-1]
    return (
        len(nodes) == 1
        and (get_inner_kind(inner) in kind.split("|") or inner.is_leaf())
        and not needs_parentheses(nodes[0])
    )
