"""Parses a piece of code that is not a whole file, by setting it in the surroundings that it needs."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from bot.syntax.languages import find_python_error
from bot.syntax.nodes import find_first_error, find_nodes_at, parse
from bot.syntax.source import Span

if TYPE_CHECKING:
    from ast_grep_py import SgNode

Wrapper = tuple[str, str]
"""The text before and after a fragment."""

BARE = ("", "")
STATEMENT = ("", ";")
MEMBER = ("class C {\n", "\n}")
SCRIPT = (BARE, MEMBER, ("_ = {", "}"))
TYPED = (*SCRIPT, ("let _: ", ""))
C_LIKE = (("void _() {\n", ";}"), ("void _() {\n", "\n}"), BARE, ("", "\n"))
IN_CLASS = (("class C { void f() {\n", ";}}"), ("class C { void f() {\n", "\n}}"), BARE, MEMBER)
SETTINGS: dict[str, tuple[Wrapper, ...]] = {
    "python": (BARE, ("", "\ndef _(): pass")),
    "javascript": SCRIPT,
    "typescript": TYPED,
    "tsx": TYPED,
    # At the top of a file, Go reads `fmt.Println(x)` as a conversion to a type.
    "go": (("func _() {\n", "\n}"), ("", "\n"), ("var _ ", "\n")),
    "c": C_LIKE,
    "cpp": C_LIKE,
    "java": IN_CLASS,
    "csharp": IN_CLASS,
    "dart": C_LIKE,
    "solidity": (("function _() {\n", ";}"), BARE),
}


@dataclass(frozen=True)
class Fragment:
    root: SgNode
    nodes: list[SgNode]
    """What fills the fragment: one node, or several statements."""
    setting: Wrapper

    def at(self, spans: list[Span]) -> dict[Span, list[SgNode]]:
        """`nodes_at`, with offsets that count from the start of the fragment."""
        shift = len(self.setting[0])
        found = find_nodes_at(self.root, [(start + shift, end + shift) for start, end in spans])
        return {(start - shift, end - shift): nodes for (start, end), nodes in found.items()}


def parse_fragment(code: str, grammar: str, setting: Wrapper | None = None) -> Fragment | None:
    """None when the code is valid in no setting."""
    for before, after in (setting,) if setting else SETTINGS.get(grammar, (BARE, STATEMENT, ("", "\n"))):
        text = before + code + after
        if grammar == "python" and find_python_error(text):
            continue
        root = parse(text, grammar)
        span = len(before), len(before) + len(code)
        if find_first_error(root) is None and (nodes := find_nodes_at(root, [span]).get(span)):
            return Fragment(root, nodes, (before, after))
    return None
