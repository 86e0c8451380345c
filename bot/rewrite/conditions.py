"""What code rules and text rules share: the parsed file, a match, and a rule's conditions."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ast_grep_py import SgNode

from bot.core.data.recipes import Rule
from bot.rewrite.imports.names import NameBindings
from bot.rewrite.imports.read import Import, list_imports, list_nested_imports, parse_imports
from bot.rewrite.layout import UnsafeRewrite
from bot.rewrite.replacements import Replacement
from bot.syntax.matching.patterns import compile_regex
from bot.syntax.nodes import CALLS, get_span
from bot.syntax.source import Source, Span
from bot.syntax.trees import SyntaxTree, parse_file

PYTHON_STAR = re.compile(r"import[\s\\]*\*")


@dataclass
class ParsedFile:
    """A file with its syntax tree, name bindings and imports, each computed on first use."""

    source: Source
    grammar: str
    package_names: frozenset[str] = frozenset()
    """Those of the rules' names that the file's Go package declares."""
    kept_imports: frozenset[str] = frozenset()
    """The names of imports that must stay even if the file no longer uses them."""
    uses_views: bool = False
    """Whether rules also search the file's views, which costs a parse for each."""

    @cached_property
    def tree(self) -> SyntaxTree:
        return parse_file(self.source.text, self.grammar)

    @property
    def root(self) -> SgNode:
        return self.tree.root

    @cached_property
    def names(self) -> NameBindings:
        matches = (each for found in self.tree.matches.values() for each in found)
        calls = {each.span[0] for each in matches if each.node.kind() in CALLS}
        return NameBindings(self.root, self.grammar, self.package_names, calls)

    @cached_property
    def imports(self) -> list[Import]:
        return list_imports(self.root, self.grammar)

    @cached_property
    def all_imports(self) -> list[Import]:
        return self.imports + list_nested_imports(self.root, self.grammar)

    @cached_property
    def star_imports(self) -> list[Import]:
        imports = self.all_imports if PYTHON_STAR.search(self.source.text) else self.imports
        return [each for each in imports if each.member == "*"]


class RuleMatch(NamedTuple):
    """A place that a rule matches, with a function that builds its replacement."""

    span: Span
    conditions: Conditions
    captured: Collection[Span]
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

    def check(self, file: ParsedFile, span: Span) -> None:
        """Raise UnsafeRewrite if the file's encoding or names conflict with the rewrite or its imports."""
        if not (self._is_ascii or file.source.is_utf8):
            raise UnsafeRewrite("the rewrite is not ASCII, and the file is not UTF-8")
        for needed in (*self.requires, *self.imports):
            if needed.name:
                _check_import(file, needed, span)


def _check_import(file: ParsedFile, needed: Import, span: Span) -> None:
    """Raise UnsafeRewrite unless the import's name is sure to mean that import at the span."""
    present = next((each for each in file.imports if each == needed), None)
    if any(map(needed.clashes, file.all_imports)) or (
        not present and file.names.is_defined_at_top(needed.name)
    ):
        raise UnsafeRewrite(
            f"the rule needs to import `{needed.name}`, and the code has another of that name"
        )
    start = get_span(present.statement)[0] if present else -1
    # JavaScript runs its import statements first, wherever they are.
    if (
        present
        and start >= span[1]
        and (file.grammar == "python" or "import" not in present.statement.kind())
    ):
        raise UnsafeRewrite(f"`{needed.name}` is imported only further down the file")
    for star in file.star_imports:
        if star.module != needed.module and get_span(star.statement)[0] > start:
            raise UnsafeRewrite(f"`{star.statement.text()}` may bring another `{needed.name}`")
