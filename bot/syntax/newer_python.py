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
    (r"(^|[;:])([ \t]*)type[ \t]+(\w+[ \t]*(?:\\\n)*[ \t]*)=", r"\1\2\3:"),
    (r"^lazy[ \t]+(?=import\b|from\b)", ""),
    (r"^([ \t]*except\*?)[ \t]+([\w.]+(?:,[ \t]*[\w.]+)+,?)[ \t]*:", r"\1 (\2):"),
)
INTERPOLATED = re.compile(r"(?i)(?:r?[ft]|[ft]r)[\"']")
TYPE_PARAMETER = re.compile(
    r"\s*(\*{0,2})\s*(\w+)\s*(?::\s*([^=\s][^=]*))?(?:=\s*(\*?\s*[^\s*].*))?", re.DOTALL
)


def lower_python(text: str) -> tuple[str, list[str]]:
    """Return the code in older syntax, and the expressions that it lost, which must be valid as well."""
    expressions: list[str] = []

    def drop_type_parameters(found: re.Match[str]) -> str:
        lost = _list_type_parameter_expressions(re.sub(r"#.*", "", found[2]))
        expressions.extend(lost)
        return found[1] + continue_lines(found[0]) if lost else found[0]

    parts, position = [], 0
    for node in parse(text, "python").find_all(kind="string"):
        start, end = get_span(node)
        if INTERPOLATED.match(node.text()) and _is_well_formed(node) and start >= position:
            expressions += (
                each.text() for field in _walk_fields(node) for each in field.field_children("expression")
            )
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


def _list_type_parameter_expressions(brackets: str) -> list[str]:
    """Return expressions that are all valid only if the type parameters are, or none for bad ones."""
    names: list[str] = []
    expressions: list[str] = []
    for text in _split_at_commas(brackets[1:-1]):
        if not (found := TYPE_PARAMETER.fullmatch(text)) or (found[1] and found[3]):
            return []
        stars, name, bound, default = found.groups()
        names.append(f"{name}=0" if default else name)
        expressions += filter(
            None, [bound, default and (default.strip().removeprefix("*") if stars == "*" else default)]
        )
    # A function's parameters have the same rules for names and for the order of defaults.
    return [f"lambda {', '.join(names)}: 0", *expressions] if names and brackets.endswith("]") else []


def _is_well_formed(string: SgNode) -> bool:
    """Return whether an f-string is valid apart from its expressions. The grammar alone is too lenient."""
    conversions = {node.text() for node in string.find_all(kind="type_conversion")}
    start, end = string.children()[0], string.children()[-1]
    pieces = [
        leaf for node in _walk_fields(string) for leaf in node.children() if leaf.kind() == "string_content"
    ]
    literal = "".join(piece.text() for piece in pieces) + "".join(
        re.sub(r"(?s)\{.*\}", "", node.text())
        for node in _walk_fields(string)
        if node.kind() == "format_specifier"
    )
    literal = re.sub(r"(?s)\\.", "", literal)
    breaks_line = len(end.text()) == 1 and "\n" in literal
    return (
        find_first_error(string) is None
        and conversions <= {"!r", "!s", "!a"}
        and not any(child.kind() == "lambda" for node in _walk_fields(string) for child in node.children())
        and start.text().endswith(end.text())
        and not (breaks_line or end.text() in literal)
    )


def _walk_fields(node: SgNode) -> Iterator[SgNode]:
    """Yield an f-string, its fields in braces, and their format specifications."""
    yield node
    for child in node.children():
        if child.kind() in ("interpolation", "format_expression", "format_specifier"):
            yield from _walk_fields(child)


def _split_at_commas(code: str) -> list[str]:
    """Split a list of type parameters at the commas outside brackets. A last, empty part is dropped."""
    parts, depth = [""], 0
    for character in code:
        depth += (character in "([{") - (character in ")]}")
        if character == "," and not depth:
            parts.append("")
        else:
            parts[-1] += character
    return parts if parts[-1].strip() else parts[:-1]
