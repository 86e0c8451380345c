"""A rule's rewrite, as the holes for captured code and the text between them."""

import re
from dataclasses import dataclass

from bot.rewrite.layout import protect_string_newlines
from bot.syntax.fragments import parse_fragment
from bot.syntax.patterns import DOLLAR_MASK, UNNAMED, VARIABLE, Pattern, normalize_snippet

PLACEHOLDER = re.compile(r"(\$\$\$|\$)([A-Z_][A-Z0-9_]*)")


@dataclass(frozen=True)
class Placeholder:
    name: str
    many: bool
    is_node: bool
    """False inside a string or a longer name, where the capture is only text."""


class Template:
    """Raises ValueError for a rewrite that is not valid in the grammar."""

    def __init__(self, text: str, pattern: Pattern, grammar: str) -> None:
        self.grammar = grammar
        code = normalize_snippet(text)
        if UNNAMED.search(code):
            raise ValueError("an unnamed metavariable has no value; give it a name in the pattern too")
        found = [hole for hole in PLACEHOLDER.finditer(code) if hole[2] in pattern.variables]
        for dollars, name in [*VARIABLE.findall(code), *(hole.groups() for hole in found)]:
            if pattern.variables.get(name) != (dollars != "$"):
                known = ", ".join(("$$$" if many else "$") + each for each, many in pattern.variables.items())
                raise ValueError(f"it uses {dollars}{name}, and the pattern captures {known or 'nothing'}")
        fragment = parse_fragment(
            PLACEHOLDER.sub(lambda hole: hole[0].replace("$", DOLLAR_MASK), code), grammar
        )
        if fragment is None:
            raise ValueError("it does not parse as whole expressions or statements")
        self.fragment = fragment
        nodes = fragment.at([hole.span() for hole in found])
        self.holes = [Placeholder(hole[2], hole[1] != "$", hole.span() in nodes) for hole in found]
        code = protect_string_newlines(code, len(fragment.setting[0]), fragment.nodes)
        edges = [0, *(edge for hole in found for edge in hole.span()), len(code)]
        self.texts = [code[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]
        """What stands before each hole, and after the last."""
