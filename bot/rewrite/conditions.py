"""What code rules and text rules share: the parsed file, a match, and a rule's conditions."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ast_grep_py import SgNode

from bot.core.data.recipes import Rule
from bot.rewrite.imports.names import NameBindings
from bot.rewrite.imports.read import Import, list_imports, parse_imports
from bot.rewrite.layout import UnsafeRewrite
from bot.rewrite.replacements import Replacement
from bot.syntax.nodes import parse
from bot.syntax.patterns import compile_regex
from bot.syntax.source import Source, Span


@dataclass
class ParsedFile:
    """A file with its syntax tree, name bindings and imports, each computed on first use."""

    source: Source
    grammar: str

    @cached_property
    def root(self) -> SgNode:
        return parse(self.source.text, self.grammar)

    @cached_property
    def names(self) -> NameBindings:
        return NameBindings(self.root, self.grammar)

    @cached_property
    def imports(self) -> list[Import]:
        return list_imports(self.root, self.grammar)


class RuleMatch(NamedTuple):
    """A place that a rule matches, with a function that builds its replacement."""

    span: Span
    conditions: Conditions
    captured: list[Span]
    replacement: Callable[[], Replacement]
    """Raises UnsafeRewrite."""


class Conditions:
    """A rule's `where`, `shapes`, `requires` and `imports`. Raises ValueError for bad ones."""

    def __init__(self, rule: Rule, grammar: str, variables: list[str]) -> None:
        self.where = {name.lstrip("$"): compile_regex(regex) for name, regex in rule.where.items()}
        if unknown := sorted(self.where.keys() - variables):
            raise ValueError(
                f"`where` names {unknown[0]}, and the pattern captures {', '.join(variables) or 'nothing'}"
            )
        self._is_ascii = rule.rewrite.isascii()
        self.shapes = frozenset(rule.shapes)
        self.requires = parse_imports(rule.requires, grammar)
        self.imports = parse_imports(rule.imports, grammar)

    def are_met(self, file: ParsedFile) -> bool:
        """Return whether the file has every import that the rule `requires`."""
        return all(needed in file.imports for needed in self.requires)

    def allows(self, shape: str) -> bool:
        """Return whether the rule applies to sites of this shape."""
        return not self.shapes or shape in self.shapes

    def check(self, file: ParsedFile) -> None:
        """Raise UnsafeRewrite if the file's encoding or names conflict with the rewrite or its imports."""
        if not (self._is_ascii or file.source.is_utf8):
            raise UnsafeRewrite("the rewrite is not ASCII, and the file is not UTF-8")
        for needed in self.imports:
            if needed.name and needed not in file.imports:
                rivals = [each for each in file.imports if each.name == needed.name]
                if (
                    any(map(needed.clashes, rivals))
                    if rivals
                    else file.names.find_bindings(needed.name).get(None)
                ):
                    raise UnsafeRewrite(
                        f"the result needs to import `{needed.name}`, and the file has another of that name"
                    )
