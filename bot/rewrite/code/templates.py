"""Parses a rule's rewrite into placeholders for captured code and the text between them."""

import re
from dataclasses import dataclass
from functools import cached_property

from ast_grep_py import SgNode

from bot.rewrite.layout import is_string, protect_string_newlines
from bot.syntax.fragments import parse_fragment
from bot.syntax.languages import Wrapper
from bot.syntax.matching.patterns import UNNAMED, VARIABLE, Pattern, mask_metavariables, normalize_snippet
from bot.syntax.matching.spellings import find_plain_strings, swap_quotes
from bot.syntax.nodes import find_innermost_nodes
from bot.syntax.source import split_around

PLACEHOLDER = re.compile(r"(\$\$\$|\$)([A-Z_][A-Z0-9_]*)")
CODE_IN_STRING = re.compile("interpolat|substitution")
QUOTED = re.compile(r"""(?s)[\w$@]{0,2}("{3}|'{3}|["'`]).*\1""")


@dataclass(frozen=True)
class Placeholder:
    """One use of a metavariable in a rewrite. `many` is true for `$$$NAME`, which takes a list."""

    name: str
    many: bool
    is_node: bool
    """False inside a string or a longer name, where the capture is only text."""
    forbidden: tuple[str, ...]
    """What the capture must not hold, since a string around the placeholder would end there or not parse."""


class Template:
    """A rule's rewrite, parsed for one grammar. Raises ValueError if it is not valid there."""

    def __init__(self, text: str, pattern: Pattern, grammar: str, wrapper: Wrapper | None = None) -> None:
        self.grammar = grammar
        self._code = code = normalize_snippet(text)
        self._pattern, self._wrapper = pattern, wrapper
        if UNNAMED.search(code):
            raise ValueError("an unnamed metavariable has no value; give it a name in the pattern too")
        found = [
            placeholder for placeholder in PLACEHOLDER.finditer(code) if placeholder[2] in pattern.variables
        ]
        for dollars, name in [*VARIABLE.findall(code), *(placeholder.groups() for placeholder in found)]:
            if pattern.variables.get(name) != (dollars != "$"):
                known = ", ".join(("$$$" if many else "$") + each for each, many in pattern.variables.items())
                raise ValueError(f"it uses {dollars}{name}, and the pattern captures {known or 'nothing'}")
        fragment = parse_fragment(mask_metavariables(code, grammar, PLACEHOLDER), grammar, wrapper)
        if fragment is None:
            raise ValueError("it does not parse as whole expressions or statements")
        self.fragment = fragment
        nodes = fragment.find_nodes([placeholder.span() for placeholder in found])
        offsets = [len(fragment.wrapper[0]) + placeholder.start() for placeholder in found]
        leaves = find_innermost_nodes(fragment.root, offsets)
        self.placeholders = [
            Placeholder(each[2], each[1] != "$", each.span() in nodes, _list_forbidden(leaves[at], grammar))
            for each, at in zip(found, offsets, strict=True)
        ]
        code = protect_string_newlines(code, len(fragment.wrapper[0]), fragment.nodes)
        self.texts = split_around(code, (0, len(code)), (placeholder.span() for placeholder in found))
        """What stands before each placeholder, and after the last."""

    @cached_property
    def with_other_quotes(self) -> "Template":
        """This template with its strings in the other quotes, for code whose style is not the pattern's."""
        code = swap_quotes(self._code, find_plain_strings(self.fragment, self.grammar))
        return Template(code, self._pattern, self.grammar, self._wrapper)


def _list_forbidden(leaf: SgNode, grammar: str) -> tuple[str, ...]:
    """Return the quotes of the strings around a placeholder, and what else they cannot take."""
    forbidden: list[str] = []
    for node in (leaf, *leaf.ancestors()):
        if is_string(node) and (quoted := QUOTED.fullmatch(node.text())):
            forbidden.append(quoted[1])
        elif CODE_IN_STRING.search(node.kind()):
            if grammar != "python":
                break
            forbidden += ["\\", "\n"]  # Before Python 3.12, the code in an f-string is part of the string.
    return tuple(forbidden)
