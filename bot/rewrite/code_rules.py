"""Rules whose pattern is code: finds their matches, and builds a replacement where that is safe."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial

from ast_grep_py import SgNode

from bot.core.data.recipes import Rule
from bot.rewrite.conditions import Conditions, ParsedFile, RuleMatch
from bot.rewrite.filling import FilledTemplate, TemplateFiller
from bot.rewrite.imports.names import find_free_and_bound_names
from bot.rewrite.layout import UnsafeRewrite, delete_own_lines, relocate_comments
from bot.rewrite.replacements import Replacement
from bot.rewrite.templates import Template
from bot.syntax.nodes import get_span, list_same_span_nodes, walk_leaves
from bot.syntax.patterns import Captures, Pattern
from bot.syntax.source import Source, TextEdit

STATEMENT = re.compile(r"statement$|declaration$|definition$|^(augmented_)?assignment$")
COMPOUND = re.compile(r"^(if|for|for_in|while|try|switch)_statement$|^(function|class)_declaration$")
BODY = re.compile(r"statements$|statement_list|block$|body|program|module|source_file|compound_statement")
SIDE_EFFECT = re.compile(r"call|invocation|await|yield|new_expression|update_expression|named_expression")


class CodeRule:
    """A rule with a code pattern, compiled for one grammar. Raises ValueError if it is not valid there."""

    def __init__(self, rule: Rule, pattern: Pattern, grammar: str) -> None:
        self.pattern = pattern
        self.conditions = Conditions(rule, grammar, list(pattern.variables))
        try:
            self.template = Template(rule.rewrite, pattern, grammar) if rule.rewrite.strip() else None
        except ValueError as error:
            raise ValueError(f"the rewrite `{rule.rewrite}` is not valid: {error}") from None
        self._pattern_names = find_free_and_bound_names([pattern.node])[0]
        self._rewrite_names, self._names_bound_by_rewrite = find_free_and_bound_names(
            self.template.fragment.nodes if self.template else []
        )
        used = [placeholder.name for placeholder in self.template.placeholders] if self.template else []
        self._repeated_captures = {
            name for name in used if used.count(name) > len(re.findall(rf"\${name}\b", rule.pattern))
        }
        self.peers: list[CodeRule] = [self]
        """The rules that a second run would try on this one's output."""

    def find_matches(self, file: ParsedFile) -> Iterator[RuleMatch]:
        """Yield the rule's matches in a file. A match's replacement is built only when it is asked for."""
        if self.pattern.may_match(file.source.text):
            for node, captures in self._find_nodes(file.root):
                captured = [(get_span(run[0])[0], get_span(run[-1])[1]) for run in captures.values() if run]
                yield RuleMatch(
                    get_span(node),
                    self.conditions,
                    captured,
                    partial(self._build_replacement, file, node, captures),
                )

    def _find_nodes(self, root: SgNode) -> Iterator[tuple[SgNode, Captures]]:
        """Yield each node that matches the pattern and the `where` conditions, with its captures."""
        for node in self.pattern.find(root):
            captures = self.pattern.get_captures(node)
            texts = {name: "".join(each.text() for each in captures[name]) for name in self.conditions.where}
            if all(regex.fullmatch(texts[name]) for name, regex in self.conditions.where.items()):
                yield node, captures

    def _build_replacement(self, file: ParsedFile, node: SgNode, captures: Captures) -> Replacement:
        """Build the replacement for one match. Raises UnsafeRewrite."""
        self._check_names(file, node, captures)
        if surplus := self.pattern.find_extra_tokens(node, captures):
            raise UnsafeRewrite(
                f"the code has `{' '.join(surplus)[:60]}`, which the pattern lacks and the rewrite would lose"
            )
        source, parent = file.source, node.parent()
        statement = parent if parent and parent.kind() == "expression_statement" else node
        if self.template is None:
            return _build_deletion(source, statement)
        filler = TemplateFiller(self.template, source, get_span(node), captures)
        filled = filler.fill()
        self._check_output(file, filled)
        nodes = self.template.fragment.nodes
        kind = "" if len(nodes) > 1 else list_same_span_nodes(filled.fragment.nodes[0])[-1].kind()
        is_statement = not kind or bool(STATEMENT.search(kind))
        if is_statement and not (STATEMENT.search(statement.kind()) or _is_in_block(statement)):
            raise UnsafeRewrite("the rewrite is a statement, and this code is part of an expression")
        replaced, text = statement if is_statement else node, filled.text
        if replaced.text().endswith(";") and not text.endswith(";") and not COMPOUND.search(kind):
            text, kind = f"{text};", kind if is_statement else ""
        span = get_span(replaced)
        comments = tuple(relocate_comments(source, replaced, span, filler.spans))
        return Replacement(TextEdit(*span, text), kind, bool(kind) and not is_statement, comments)

    def _check_names(self, file: ParsedFile, node: SgNode, captures: Captures) -> None:
        """Raise UnsafeRewrite if a name would change its meaning, or a side effect would be repeated."""
        for name in sorted(self._pattern_names | self._rewrite_names):
            if file.names.is_shadowed(name, node, introduced=name not in self._pattern_names):
                raise UnsafeRewrite(f"`{name}` is shadowed here, so it may not be what the rule means")
        for name, nodes in captures.items():
            if self._names_bound_by_rewrite and (
                taken := self._names_bound_by_rewrite & find_free_and_bound_names(nodes)[0]
            ):
                raise UnsafeRewrite(f"the rewrite binds `{min(taken)}`, which ${name} uses")
            if name in self._repeated_captures and any(
                _may_have_side_effect(piece)
                for each in nodes
                for piece in walk_leaves(each, _may_have_side_effect)
            ):
                raise UnsafeRewrite(f"the rewrite would evaluate ${name} more than once")

    def _check_output(self, file: ParsedFile, filled: FilledTemplate) -> None:
        """Raise UnsafeRewrite if a rule matches the new code, since a second run would change it again."""
        shift = len(filled.fragment.wrapper[0])
        for rule in self.peers:
            if rule.pattern.may_match(filled.text) and rule.conditions.are_met(file):
                for node, _ in rule._find_nodes(filled.fragment.root):
                    start, end = (offset - shift for offset in get_span(node))
                    if start >= 0 and not any(
                        low <= start and end <= high for low, high in filled.placeholders
                    ):
                        raise UnsafeRewrite(
                            "the rule matches its own output"
                            if rule is self
                            else "another rule matches the output"
                        )


def _may_have_side_effect(node: SgNode) -> bool:
    return bool(SIDE_EFFECT.search(node.kind()))


def _is_in_block(node: SgNode) -> bool:
    parent = node.parent()
    return parent is not None and bool(BODY.search(parent.kind()))


def _build_deletion(source: Source, statement: SgNode) -> Replacement:
    """Build the replacement that deletes a statement, for an empty rewrite. Raises UnsafeRewrite."""
    edit = delete_own_lines(source, get_span(statement))
    if (
        edit is None
        or not _is_in_block(statement)
        or relocate_comments(source, statement, get_span(statement), [])
    ):
        raise UnsafeRewrite(
            "an empty rewrite removes only a statement that has its lines to itself, with no comment"
        )
    return Replacement(edit)
