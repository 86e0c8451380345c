"""Views of a file, in which a pattern finds code that is written another way or hidden in other text.

A view has the file's length, so a match in it has the same span in the file.
"""

import re
from collections.abc import Iterator
from enum import Enum, auto
from functools import lru_cache
from typing import Any

from ast_grep_py import SgNode

from bot.syntax.nodes import get_span
from bot.syntax.respellings import MACRO_MARK
from bot.syntax.trees import Overwrite, SyntaxTree, blank, build_tree, overwrite, parse_file, parse_uncached


class View(Enum):
    PLAIN = auto()
    """Without the type arguments of calls, `?.`, `!` and the clauses of a generator that is an argument.

    The other views leave these out as well.
    """
    STANDARD_MACROS = auto()
    """With Rust's macros that take ordinary expressions read as calls."""
    ALL_MACROS = auto()
    """With every Rust macro read as a call. What the code means there is not known."""
    DOCTESTS = auto()
    """Only the examples in Python's docstrings and Rust's doc comments."""


def _inside(kind: str, *parents: str) -> dict[str, Any]:
    return {"kind": kind, "inside": {"any": [{"kind": parent} for parent in parents]}}


def _token(regex: str, *parents: str) -> dict[str, Any]:
    return {"regex": f"^(?:{regex})$", "inside": {"any": [{"kind": parent} for parent in parents]}}


_JAVASCRIPT = [_token(r"\?\.", "member_expression", "call_expression", "subscript_expression")]
_TYPESCRIPT = [
    *_JAVASCRIPT,
    _inside("type_arguments", "call_expression", "new_expression"),
    _token("!", "non_null_expression"),
]
_ARGUMENT_GENERATOR = _inside("generator_expression", "call")
OPTIONAL_SYNTAX: dict[str, list[Any]] = {
    "cpp": [_inside("template_argument_list", "template_function", "template_method")],
    "csharp": [
        _token(r"\?", "conditional_access_expression"),
        _token("!", "postfix_unary_expression"),
        {"kind": "type_argument_list"},
    ],
    "go": [_inside("type_arguments", "call_expression")],
    "java": [
        _inside("type_arguments", "method_invocation"),
        {"kind": "type_arguments", "inside": _inside("generic_type", "object_creation_expression")},
    ],
    "javascript": _JAVASCRIPT,
    "kotlin": [
        _token(r"\?\.", "navigation_suffix"),
        _token("!!", "postfix_expression"),
        _inside("type_arguments", "call_suffix"),
    ],
    "php": [_token(r"\?->", "nullsafe_member_call_expression", "nullsafe_member_access_expression")],
    "python": [{"kind": kind, "inside": _ARGUMENT_GENERATOR} for kind in ("for_in_clause", "if_clause")],
    "ruby": [_token(r"&\.", "call")],
    "rust": [_token("::", "generic_function"), _inside("type_arguments", "generic_function")],
    "tsx": _TYPESCRIPT,
    "typescript": _TYPESCRIPT,
}
"""The ast-grep rules for what the plain view leaves out."""
PLAIN_OPERATORS = {"?.": " .", "&.": " .", "?->": " ->"}
STANDARD_MACRO = re.compile(
    r"(debug_)?assert(_eq|_ne)?|e?print(ln)?|write(ln)?|format|panic|unreachable|vec|dbg|(r#)?try"
)
PYTHON_EXAMPLE = re.compile(r"^[ \t]*(?:[rRuU]?(?:\"{3}|'{3}))?>>> .*(?:\n[ \t]*\.\.\. .*)*", re.MULTILINE)
PYTHON_PROMPT = re.compile(r"(?:>>>|\.\.\.) (.*)")
RUST_DOC_LINE = re.compile(r"^[ \t]*//[/!][ \t]*(?:# )?(.*)", re.MULTILINE)
RUST_FENCE = re.compile(r"```[ ,]*(?:(?:rust|no_run|should_panic|edition\d+)[ ,]*)*")


@lru_cache(8)
def build_view(text: str, grammar: str, view: View) -> SyntaxTree | None:
    """Parse a view of a file. None if the file has nothing that the view would show differently."""
    tree = parse_file(text, grammar)
    if view is View.PLAIN:
        return _build_plain_tree(tree, grammar)
    if view is View.DOCTESTS:
        text, overwrites = " " * len(text), list(_find_example_lines(text, grammar))
    else:
        text, overwrites = tree.text, list(_turn_macros_into_calls(tree, view)) if grammar == "rust" else []
    if not overwrites:
        return None
    tree = parse_uncached(overwrite(text, overwrites), grammar)
    return _build_plain_tree(tree, grammar) or tree


def _build_plain_tree(tree: SyntaxTree, grammar: str) -> SyntaxTree | None:
    overwrites = []
    for node in tree.root.find_all(any=OPTIONAL_SYNTAX[grammar]) if grammar in OPTIONAL_SYNTAX else ():
        start, end = get_span(node)
        plain = None if tree.text[end : end + 1] in "([" else PLAIN_OPERATORS.get(node.text())
        overwrites.append((start, plain) if plain else blank(tree.text, (start, end)))
    return build_tree(overwrite(tree.text, overwrites), grammar) if overwrites else None


def _turn_macros_into_calls(tree: SyntaxTree, view: View) -> Iterator[Overwrite]:
    """Respell `name![a; b]` as a call with `(a, b)`, for macros inside other macros too."""
    stack = [node for call in tree.root.find_all(kind="macro_invocation") for node in call.children()[-1:]]
    while stack:
        tokens = stack.pop()
        if name := _get_macro_name(tokens):
            if view is View.STANDARD_MACROS and not STANDARD_MACRO.fullmatch(name):
                continue
            start, end = get_span(tokens)
            yield tree.text.rindex("!", 0, start), MACRO_MARK
            if tree.text[start] == "{":  # Its statements become a block of their own.
                yield start - 1, ";"
            else:
                yield from ((start, "("), (end - 1, ")"))
                yield from ((get_span(each)[0], ",") for each in tokens.children() if each.kind() == ";")
        stack += [child for child in tokens.children() if child.kind() == "token_tree"]


def _get_macro_name(tokens: SgNode) -> str:
    """Return the name of the macro whose arguments these tokens are, or "" for other brackets."""
    mark = tokens.prev()
    name = mark.prev() if mark and mark.text() == "!" else None
    return name.text().rpartition("::")[2] if name and "identifier" in name.kind() else ""


def _find_example_lines(text: str, grammar: str) -> Iterator[Overwrite]:
    """Yield each line of example code, with a line break in place of the character before it."""
    if grammar == "python" and ">>> " in text:
        for example in PYTHON_EXAMPLE.finditer(text):
            for line in PYTHON_PROMPT.finditer(text, *example.span()):
                code = line[1]
                for quotes in ('"""', "'''"):  # The docstring may end on this line.
                    code = code.rpartition(quotes)[0] if code.count(quotes) % 2 else code
                yield line.start(1) - 1, f"\n{code}"
    elif grammar == "rust":
        fence = None
        for line in RUST_DOC_LINE.finditer(text):
            if line[1].startswith("```"):
                fence = None if fence else line[1]
            elif fence and RUST_FENCE.fullmatch(fence):
                yield line.start(1) - 1, f"\n{line[1]}"
