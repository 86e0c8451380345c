"""Rules whose pattern is code: finds their matches, and builds a replacement where that is safe."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, partial

from ast_grep_py import SgNode

from bot.core.data.recipes import Rule
from bot.rewrite.code.deletion import SCRIPTS, build_deletion, is_in_block
from bot.rewrite.code.direct import build_direct_format, build_pattern_format, read_plain_captures
from bot.rewrite.code.filling import FilledTemplate, Fillings, TemplateFiller
from bot.rewrite.code.hazards import (
    check_await,
    check_base_type,
    check_f_string,
    check_handler,
    check_optional_chain,
    check_quoted_types,
    check_readable,
    check_strings,
    find_feature_test,
)
from bot.rewrite.code.hidden import CodeMatch, describe_loss, find_hidden_text, list_new_names, rename
from bot.rewrite.code.templates import Template
from bot.rewrite.conditions import Conditions, ParsedFile, RuleMatch
from bot.rewrite.imports.names import NameBindings, find_free_and_bound_names
from bot.rewrite.layout import (
    UnsafeRewrite,
    relocate_comments,
)
from bot.rewrite.replacements import Replacement
from bot.syntax.languages import GRAMMARS
from bot.syntax.matching.patterns import Pattern
from bot.syntax.matching.views import View, build_view
from bot.syntax.nodes import (
    Captures,
    NodeMatch,
    get_span,
    is_plain_value,
    walk_leaves,
)
from bot.syntax.source import TextEdit

STATEMENT = re.compile(r"statement$|declaration$|definition$|^(augmented_)?assignment$")
COMPOUND = re.compile(r"^(if|for|for_in|while|try|switch)_statement$|^(function|class)_declaration$")
SIDE_EFFECT = re.compile(r"call|invocation|await|yield|new_expression|update_expression|named_expression")
METHOD_CALL = re.compile(r"(?<![\w$.])([A-Za-z_][\w.]*)\.(\w+)\(")


class CodeRule:
    """A rule with a code pattern, compiled for one grammar. Raises ValueError if it is not valid there."""

    def __init__(self, rule: Rule, pattern: Pattern, grammar: str) -> None:
        self.pattern = pattern
        self.conditions = Conditions(rule, grammar, list(pattern.variables))
        try:
            self.template = Template(rule.rewrite, pattern, grammar) if rule.rewrite.strip() else None
        except ValueError as error:
            raise ValueError(f"the rewrite `{rule.rewrite}` is not valid: {error}") from None
        self._type_template = self.template
        # Python's types are expressions, and its template serves both.
        if self.template and grammar != "python" and (wrapper := GRAMMARS[grammar].type_wrapper):
            with suppress(ValueError):
                self._type_template = Template(rule.rewrite, pattern, grammar, wrapper)
        self._new_names = list_new_names(pattern, rule.rewrite)
        self._pattern_format = build_pattern_format(pattern)
        self._direct_format = self.template and build_direct_format(
            pattern, self.template, only_renames=bool(self._new_names)
        )
        self._fillings: Fillings = {}
        self._new_calls = {
            found.groups() for found in METHOD_CALL.finditer(rule.rewrite) if found[2] not in rule.pattern
        }
        self._pattern_names = find_free_and_bound_names([pattern.node])[0]
        self._rewrite_names, self._names_bound_by_rewrite = find_free_and_bound_names(
            self.template.fragment.nodes if self.template else []
        )
        used = [placeholder.name for placeholder in self.template.placeholders] if self.template else []
        self._repeated_captures = {
            name for name in used if used.count(name) > len(re.findall(rf"\${name}\b", rule.pattern))
        }
        self._value_captures = [
            name
            for name, many in pattern.variables.items()
            if self.template and not many and (name in used or name not in self.conditions.where)
        ]
        """Those that must hold a plain value. A rule may drop a named argument that `where` describes."""
        self.names = self._pattern_names | self._rewrite_names
        """The names whose meaning the rule relies on."""
        self.peers: list[CodeRule] = [self]
        """The rules that a second run would try on this one's output."""

    def find_matches(self, file: ParsedFile) -> Iterator[RuleMatch]:
        """Yield the rule's matches in a file. A match's replacement is built only when it is asked for."""
        if not self.pattern.may_match(file.source.text):
            return
        for view in (None, *(View if file.uses_views else ())):
            tree = build_view(file.source.text, file.grammar, view) if view else file.tree
            for found in filter(self._meets_where, self.pattern.find_in(tree)) if tree else ():
                build = partial(self._build_replacement, file, CodeMatch(*found, tree or file.tree, view))
                yield RuleMatch(found.span, self.conditions, found.captured.values(), build)

    def _meets_where(self, match: NodeMatch) -> bool:
        for name, regex in self.conditions.where.items():
            if not regex.fullmatch("".join(each.text() for each in match.captures[name])):
                return False
        return True

    def _build_replacement(self, file: ParsedFile, match: CodeMatch) -> Replacement:
        """Build the replacement for one match. Raises UnsafeRewrite."""
        node, captures = match.node, match.captures
        self._check_place(file, match)
        self._check_names(file, file.names, node, captures)
        self._check_values(captures)
        plain = read_plain_captures(self._pattern_format, file.source.text, match)
        if plain is not None and (replacement := self._rewrite_directly(file, match, plain)):
            return replacement
        if plain is None and (surplus := self.pattern.find_extra_tokens(node, captures)):
            raise UnsafeRewrite(describe_loss(" ".join(surplus)))
        template = self._type_template if self.pattern.is_type(node) else self.template
        if template is None:
            return build_deletion(file, _widen_to_statement(node), [rule.pattern for rule in self.peers])
        if self.pattern.has_other_quotes(node):
            template = template.with_other_quotes
        filler = TemplateFiller(template, file.source, match.span, captures, self._fillings)
        if hidden := find_hidden_text(file.source, match, filler.spans):
            return rename(file.source, match, self._new_names, hidden)
        if file.grammar == "javascript":
            check_await(node, self.pattern.node)
        filled = filler.fill_as_before()
        if filled is None or self._may_be_matched(filled.text):
            filled = filler.fill()
            self._check_output(file, filled)
        check_strings(template, filled)
        _check_meaning(file, match, filled)
        return self._fit_in_place(match, filler, filled, is_plain=plain is not None)

    def _fit_in_place(
        self, match: CodeMatch, filler: TemplateFiller, filled: FilledTemplate, *, is_plain: bool
    ) -> Replacement:
        """Replace a match or its statement, and keep the semicolon and comments. Raises UnsafeRewrite."""
        node, statement = match.node, _widen_to_statement(match.node)
        kind = "" if len(filler.template.fragment.nodes) > 1 else filled.fragment.kind
        is_statement = not kind or bool(STATEMENT.search(kind))
        if is_statement and not (STATEMENT.search(statement.kind()) or is_in_block(statement)):
            raise UnsafeRewrite("the rewrite is a statement, and this code is part of an expression")
        replaced, text = statement if is_statement else node, filled.text
        if replaced.text().endswith(";") and not text.endswith(";") and not COMPOUND.search(kind):
            text, kind = f"{text};", kind if is_statement else ""
        span = get_span(replaced)
        copies_captures = set(filler.spans).issuperset(match.captured.values())
        loses_nothing = is_plain and span == match.span and copies_captures
        comments = [] if loses_nothing else relocate_comments(filler.source, replaced, span, filler.spans)
        is_union = filled.fragment.is_union and (
            self.pattern.is_type(node) or any(outer.kind() == "type" for outer in match.ancestors)
        )
        return Replacement(
            TextEdit(*span, text),
            kind,
            bool(kind) and not is_statement,
            tuple(comments),
            match.view,
            is_union,
        )

    def _rewrite_directly(
        self, file: ParsedFile, match: CodeMatch, captured: dict[str, str]
    ) -> Replacement | None:
        """Return the replacement if it needs no parse, and no rule could match it."""
        if not self._direct_format or match.view or self.pattern.is_type(match.node):
            return None
        old, text = match.node.text(), self._direct_format.fill(captured)
        # `|` and `?.` bring hazards of their own, and a comment may have to move.
        if "|" in old or "?." in old or "/*" in old or self._may_be_matched(text):
            return None
        if file.grammar == "python":
            check_f_string(match, old, text)
        return Replacement(TextEdit(*match.span, text))

    def _may_be_matched(self, code: str) -> bool:
        return any(rule.pattern.may_match(code) for rule in self.peers)

    def _check_place(self, file: ParsedFile, match: CodeMatch) -> None:
        """Raise UnsafeRewrite if the match is in a place where its meaning is not known."""
        node = match.node
        if match.view is View.ALL_MACROS:
            raise UnsafeRewrite("it is inside a macro, which may give the code another meaning")
        if match.tree.error:
            check_readable(match.tree, node, self.names)
        if match.view is View.DOCTESTS:
            if self.conditions.requires or self.conditions.imports:
                raise UnsafeRewrite("it is in a doctest, which may have imports of its own")
            self._check_names(file, NameBindings(match.tree.root, file.grammar), node, match.captures)
        if self._new_calls:
            check_handler(node, self._new_calls)
        if tested := find_feature_test(file.source.text, self._calls_of_peers):
            raise UnsafeRewrite(
                f"the file tests whether `{tested}` exists, so this may be the fallback for it"
            )

    @cached_property
    def _calls_of_peers(self) -> tuple[tuple[str, ...], ...]:
        """The new calls of all rules on the objects that this one calls. A test of one stands for all."""
        owners = {owner for owner, _ in self._new_calls}
        return tuple(sorted({call for rule in self.peers for call in rule._new_calls if call[0] in owners}))

    def _check_names(self, file: ParsedFile, names: NameBindings, node: SgNode, captures: Captures) -> None:
        """Raise UnsafeRewrite if a name would change its meaning, or a side effect would be repeated."""
        for name in sorted(self.names):
            introduced = name not in self._pattern_names
            if names.is_shadowed(name, node, introduced=introduced):
                raise UnsafeRewrite(f"`{name}` is shadowed here, so it may not be what the rule means")
            if introduced and names.is_built_in(name):
                imports = file.all_imports if names.find_bindings(name) else file.imports + file.star_imports
                for each in imports:
                    if each.member == "*" or (
                        each.name == name and each not in self.conditions.imports + self.conditions.requires
                    ):
                        raise UnsafeRewrite(f"`{each.statement.text()[:60]}` may bring another `{name}`")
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

    def _check_values(self, captures: Captures) -> None:
        """Raise UnsafeRewrite if a metavariable for one value holds a named or spread argument."""
        for name in self._value_captures:
            for node in captures[name]:
                if not is_plain_value(node):
                    raise UnsafeRewrite(f"${name} is `{node.text()[:60]}`, which is not a plain argument")

    def _check_output(self, file: ParsedFile, filled: FilledTemplate) -> None:
        """Raise UnsafeRewrite if a rule matches the new code, since a second run would change it again."""
        shift = len(filled.fragment.wrapper[0])
        for rule in self.peers:
            if rule.pattern.may_match(filled.text) and rule.conditions.are_met(file):
                for found in filter(rule._meets_where, rule.pattern.find(filled.fragment.root)):
                    start, end = (offset - shift for offset in found.span)
                    if start >= 0 and not any(
                        low <= start and end <= high for low, high in filled.placeholders
                    ):
                        raise UnsafeRewrite(
                            "the rule matches its own output"
                            if rule is self
                            else "another rule matches the output"
                        )


def _widen_to_statement(node: SgNode) -> SgNode:
    """Return the statement that holds nothing but this expression, or else the node itself."""
    parent = node.parent()
    if parent is None or parent.kind() != "expression_statement":
        return node
    return node if any(each.kind() == "," for each in parent.children()) else parent


def _check_meaning(file: ParsedFile, match: CodeMatch, filled: FilledTemplate) -> None:
    """Raise UnsafeRewrite if the new code would not mean in its place what it means alone."""
    start, end = match.span
    old = file.source.text[start:end]
    if match.view is View.DOCTESTS and (
        "\n" in old + filled.text
        or any(filled.text.count(each) > old.count(each) for each in ("\\", '"""', "'''"))
    ):
        raise UnsafeRewrite("it is in a doctest, where a rule rewrites only plain code on one line")
    if file.grammar == "python":
        check_f_string(match, old, filled.text)
        check_quoted_types(filled)
    elif file.grammar in SCRIPTS:
        check_optional_chain(file.source, match.node, filled)
        check_base_type(match.node, filled)


def _may_have_side_effect(node: SgNode) -> bool:
    return bool(SIDE_EFFECT.search(node.kind()))
