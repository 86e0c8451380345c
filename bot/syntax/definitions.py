"""The functions, classes and types that a file defines, by line."""

import re
from bisect import bisect_left
from collections.abc import Collection
from dataclasses import dataclass

from bot.syntax.languages import detect_grammar
from bot.syntax.nodes import list_definitions, parse
from bot.syntax.source import Source, Span

MAX_HEADER_LINES = 15
_CONTAINER = re.compile(r"\b(class|interface|trait|mod|module|namespace|object)\s+\w")
_STARTS_BODY = re.compile(r"(\{|:|=>)\s*((#|//|/\*).*)?$")


@dataclass(frozen=True)
class Definition:
    """A function, class or type in a file."""

    name: str
    """Dotted, such as `Class.method`."""
    lines: range
    header: range
    """The lines up to the start of its body."""
    is_function: bool


def find_definitions_at(path: str, source: Source, lines: Collection[int]) -> list[Definition]:
    """Return the definitions that contain one of the lines, outer ones first."""
    grammar, marks = detect_grammar(path), sorted(lines)

    def holds(span: Span) -> bool:
        covered = source.get_line_range(span)
        return bisect_left(marks, covered.start) < bisect_left(marks, covered.stop)

    found = list_definitions(parse(source.text, grammar), holds) if grammar and marks else []
    ranges = ((name, source.get_line_range(span)) for span, name in found)
    return [_describe(source, name, covered) for name, covered in ranges]


def _describe(source: Source, name: str, lines: range) -> Definition:
    header = find_header(source, lines)
    opening = " ".join(map(source.display_line, header)).partition("(")[0]
    return Definition(name, lines, header, is_function=not _CONTAINER.search(opening))


def find_header(source: Source, lines: range) -> range:
    """Return the lines of a definition that give its name, parameters and return type."""
    depth = 0
    for line in lines[:MAX_HEADER_LINES]:
        text = source.display_line(line)
        depth += text.count("(") - text.count(")")
        if depth <= 0 and _STARTS_BODY.search(text):
            return range(lines.start, line + 1)
    return lines[:1]
