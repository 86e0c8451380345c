"""A shortcut for rules that only change names. Their result has the match's structure, and needs no parse."""

from ast_grep_py import SgNode

from bot.rewrite.code.filling import NOT_A_VALUE
from bot.rewrite.code.hidden import CodeMatch
from bot.rewrite.code.templates import Template
from bot.syntax.matching.patterns import VARIABLE, Pattern
from bot.syntax.nodes import get_span, list_same_span_nodes


class Renaming:
    """Rewrites a match by putting its captured text between the pieces of the rewrite."""

    def __init__(self, pattern: Pattern, template: Template) -> None:
        self._template = template
        self._old_texts = VARIABLE.split(pattern.code)[::3]

    def apply(self, text: str, match: CodeMatch) -> str | None:
        """Return the new code, or None unless the match is on one line and spelled as the pattern is."""
        old, new = self._old_texts[0], self._template.texts[0]
        for index, placeholder in enumerate(self._template.placeholders, 1):
            nodes = match.captures[placeholder.name]
            if not nodes or (not placeholder.many and NOT_A_VALUE.search(nodes[0].kind())):
                return None
            captured = text[get_span(nodes[0])[0] : get_span(nodes[-1])[1]]
            old += captured + self._old_texts[index]
            new += captured + self._template.texts[index]
        start, end = get_span(match.node)
        # `|` and `?.` bring hazards of their own.
        is_plain = "\n" not in old and "|" not in old and "?." not in old
        return new if is_plain and old == text[start:end] == match.tree.text[start:end] else None


def has_same_structure(pattern: Pattern, template: Template) -> bool:
    """Tell whether a rewrite parses as its pattern does. It does not if a new name is a keyword, say."""
    nodes = template.fragment.nodes
    return (
        len(nodes) == 1
        and [name for _, name in VARIABLE.findall(pattern.code)] == [p.name for p in template.placeholders]
        and _list_kinds(pattern.node) == _list_kinds(list_same_span_nodes(nodes[0])[-1])
    )


def _list_kinds(node: SgNode) -> list[object]:
    return [node.kind(), *map(_list_kinds, node.children())]
