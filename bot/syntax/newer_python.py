"""Rewrites the syntax of later Python releases into what this Python compiles.

The rewrite keeps line numbers, and keeps each part that may hold an error, so broken code stays broken.
"""

import re
from collections.abc import Iterator

from ast_grep_py import SgNode

from bot.syntax.nodes import find_first_error, get_span, parse

BRACKETS = r"\[(?:[^\[\]]|\[(?:[^\[\]]|\[(?:[^\[\]]|\[[^\[\]]*+\])*+\])*+\])*+\]"
GENERIC = re.compile(rf"^([ \t]*(?:(?:async[ \t]+)?def|class|type)[ \t]+\w+)[ \t]*({BRACKETS})", re.MULTILINE)
STATEMENTS = (
    (r"^([ \t]*)type[ \t]+(?=\w+[ \t]*(?:\\\n)*[ \t]*=(?!=))", r"\1"),
    (r"^lazy[ \t]+(?=import\b|from\b)", ""),
    (r"^([ \t]*except\*?)[ \t]+([\w.]+(?:,[ \t]*[\w.]+)+)[ \t]*:", r"\1 (\2):"),
)
INTERPOLATED = re.compile(r"(?i)(?:r?[ft]|[ft]r)[\"']")
TYPE_PARAMETER = re.compile(r"\s*(?:\*{1,2}\w+|\w+(?:\s*:([^=]+))?)\s*(?:=(.+))?", re.DOTALL)


def lower_python(text: str) -> tuple[str, list[str]]:
    """Return the code in older syntax, and the expressions that it lost, which must be valid as well."""
    expressions: list[str] = []

    def drop_type_parameters(found: re.Match[str]) -> str:
        parameters = [TYPE_PARAMETER.fullmatch(each) for each in _split_at_commas(found[2][1:-1])]
        if not parameters or not all(parameters):
            return found[0]
        expressions.extend(part for each in parameters if each for part in each.groups() if part)
        return found[1] + continue_lines(found[0])

    parts, position = [], 0
    for node in parse(text, "python").find_all(kind="string"):
        start, end = get_span(node)
        if INTERPOLATED.match(node.text()) and _is_well_formed(node) and start >= position:
            expressions += _list_interpolated(node)
            quotes = '"""' if "\n" in node.text() else '"'
            parts += [text[position:start], "r", quotes, "\n" * node.text().count("\n"), quotes, " "]
            position = end
    text = GENERIC.sub(drop_type_parameters, "".join(parts) + text[position:])
    for pattern, template in STATEMENTS:
        text = re.sub(pattern, template, text, flags=re.MULTILINE)
    return text, expressions


def continue_lines(removed: str) -> str:
    """Return one line continuation for each line break in removed text, to keep the line numbers."""
    return "\\\n" * removed.count("\n")


def _is_well_formed(string: SgNode) -> bool:
    conversions = {node.text() for node in string.find_all(kind="type_conversion")}
    return find_first_error(string) is None and conversions <= {"!r", "!s", "!a"}


def _list_interpolated(node: SgNode) -> Iterator[str]:
    """Yield the expressions in a string's braces, those of its format specifications included."""
    for child in node.children():
        if child.kind() in ("interpolation", "format_expression", "format_specifier"):
            yield from (each.text() for each in child.field_children("expression"))
            yield from _list_interpolated(child)


def _split_at_commas(code: str) -> list[str]:
    """Split a list of type parameters at the commas outside brackets. A last, empty part is dropped."""
    parts, depth = [""], 0
    for character in re.sub(r"#.*", "", code):
        depth += (character in "([{") - (character in ")]}")
        if character == "," and not depth:
            parts.append("")
        else:
            parts[-1] += character
    return parts if parts[-1].strip() else parts[:-1]
