"""A rule whose pattern is code: its replacement for a match, or the reason to doubt it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from bot.core.recipes import Rule
from bot.rewrite.conditions import Conditions, ParsedFile, RuleMatch
from bot.rewrite.filling import FilledTemplate, TemplateFiller
from bot.rewrite.imports.names import find_free_and_bound_names
from bot.rewrite.layout import UnsafeRewrite, delete_own_lines, relocate_comments
from bot.rewrite.replacements import Replacement
from bot.rewrite.templates import Template
from bot.syntax.nodes import get_span, list_same_span_nodes, walk_leaves
from bot.syntax.patterns import Captures, Pattern
from bot.syntax.source import Source, TextEdit

if TYPE_CHECKING:
    from ast_grep_py import SgNode

STATEMENT = re.compile(r"statement$|declaration$|definition$|^(augmented_)?assignment$")
COMPOUND = re.compile(r"^(if|for|for_in|while|try|switch)_statement$|^(function|class)_declaration$")
BODY = re.compile(r"statements$|statement_list|block$|body|program|module|source_file|compound_statement")
EFFECT = re.compile(r"call|invocation|await|yield|new_expression|update_expression|named_expression")


class CodeRule:
    def __init__(self, rule: Rule, pattern: Pattern, grammar: str) -> None:
        self.pattern = pattern
        self.conditions = Conditions(rule, grammar, list(pattern.variables))
        try:
            self.template = Template(rule.rewrite, pattern, grammar) if rule.rewrite.strip() else None
        except ValueError as error:
            raise ValueError(f"the rewrite `{rule.rewrite}` is not valid: {error}") from None
        self._spelled = find_free_and_bound_names([pattern.node])[0]
        self._written, self._bound = find_free_and_bound_names(
            self.template.fragment.nodes if self.template else []
        )
        used = [hole.name for hole in self.template.holes] if self.template else []
        self._repeated = {
            name for name in used if used.count(name) > len(re.findall(rf"\${name}\b", rule.pattern))
        }
        self.peers: list[CodeRule] = [self]
        """The rules that a second run would try on this one's output."""

    def matches(self, reading: ParsedFile) -> Iterator[RuleMatch]:
        if self.pattern.may_match(reading.source.text):
            for node, captures in self._found(reading.root):
                captured = [(get_span(run[0])[0], get_span(run[-1])[1]) for run in captures.values() if run]
                yield RuleMatch(
                    get_span(node),
                    self.conditions,
                    captured,
                    partial(self._replacement, reading, node, captures),
                )

    def _found(self, root: SgNode) -> Iterator[tuple[SgNode, Captures]]:
        for node in self.pattern.find(root):
            captures = self.pattern.captures(node)
            texts = {name: "".join(each.text() for each in captures[name]) for name in self.conditions.where}
            if all(regex.fullmatch(texts[name]) for name, regex in self.conditions.where.items()):
                yield node, captures

    def _replacement(self, reading: ParsedFile, node: SgNode, captures: Captures) -> Replacement:
        self._check_names(reading, node, captures)
        if surplus := self.pattern.find_extra_tokens(node, captures):
            raise UnsafeRewrite(
                f"the code has `{' '.join(surplus)[:60]}`, which the pattern lacks and the rewrite would lose"
            )
        source, parent = reading.source, node.parent()
        statement = parent if parent and parent.kind() == "expression_statement" else node
        if self.template is None:
            return _deletion(source, statement)
        filling = TemplateFiller(self.template, source, get_span(node), captures)
        filled = filling.result()
        self._check_output(reading, filled)
        nodes = self.template.fragment.nodes
        kind = "" if len(nodes) > 1 else list_same_span_nodes(filled.fragment.nodes[0])[-1].kind()
        is_statement = not kind or bool(STATEMENT.search(kind))
        if is_statement and not (STATEMENT.search(statement.kind()) or _in_body(statement)):
            raise UnsafeRewrite("the rewrite is a statement, and this code is part of an expression")
        replaced, text = statement if is_statement else node, filled.text
        if replaced.text().endswith(";") and not text.endswith(";") and not COMPOUND.search(kind):
            text, kind = f"{text};", kind if is_statement else ""
        span = get_span(replaced)
        comments = tuple(relocate_comments(source, replaced, span, filling.spans))
        return Replacement(TextEdit(*span, text), kind, bool(kind) and not is_statement, comments)

    def _check_names(self, reading: ParsedFile, node: SgNode, captures: Captures) -> None:
        for name in sorted(self._spelled | self._written):
            if reading.names.is_shadowed(name, node, introduced=name not in self._spelled):
                raise UnsafeRewrite(f"`{name}` is shadowed here, so it may not be what the rule means")
        for name, nodes in captures.items():
            if self._bound and (taken := self._bound & find_free_and_bound_names(nodes)[0]):
                raise UnsafeRewrite(f"the rewrite binds `{min(taken)}`, which ${name} uses")
            if name in self._repeated and any(
                _has_effect(piece) for each in nodes for piece in walk_leaves(each, _has_effect)
            ):
                raise UnsafeRewrite(f"the rewrite would evaluate ${name} more than once")

    def _check_output(self, reading: ParsedFile, filled: FilledTemplate) -> None:
        shift = len(filled.fragment.setting[0])
        for rule in self.peers:
            if rule.pattern.may_match(filled.text) and rule.conditions.are_met(reading):
                for node, _ in rule._found(filled.fragment.root):
                    start, end = (offset - shift for offset in get_span(node))
                    if start >= 0 and not any(low <= start and end <= high for low, high in filled.holes):
                        raise UnsafeRewrite(
                            "the rule matches its own output"
                            if rule is self
                            else "another rule matches the output"
                        )


def _has_effect(node: SgNode) -> bool:
    return bool(EFFECT.search(node.kind()))


def _in_body(node: SgNode) -> bool:
    parent = node.parent()
    return parent is not None and bool(BODY.search(parent.kind()))


def _deletion(source: Source, statement: SgNode) -> Replacement:
    edit = delete_own_lines(source, get_span(statement))
    if (
        edit is None
        or not _in_body(statement)
        or relocate_comments(source, statement, get_span(statement), [])
    ):
        raise UnsafeRewrite(
            "an empty rewrite removes only a statement that has its lines to itself, with no comment"
        )
    return Replacement(edit)
