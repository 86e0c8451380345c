"""Keeps indentation, line breaks and comments when code moves."""

import re

from ast_grep_py import SgNode

from bot.syntax.nodes import get_span, is_comment, walk_leaves
from bot.syntax.source import Source, Span, TextEdit, get_indent

STRING_NEWLINE = "\0"
"""Stands for a line end inside a string, after which nothing may be indented."""
STRING = re.compile(r"^(?!concatenated).*(string|heredoc|text_block)")
DIRECTIVE = re.compile(
    r"noqa|nosec|nolint|nosonar|\b(type|pyright|pylint|pragma|fmt|mypy):|eslint-|@ts-|(istanbul|c8) ignore"
    r"|prettier-ignore|biome-ignore|__PURE__",
    re.IGNORECASE,
)
NEXT_LINE_DIRECTIVE = re.compile(
    r"@ts-(expect-error|ignore)|disable-next|(prettier|biome|deno-lint)-ignore|(istanbul|[cv]8) ignore|\$Flow"
)
CONTINUES_STATEMENT = tuple("([`+-/<*")
"""A JavaScript statement that starts with one of these joins an earlier one that has no semicolon."""


class UnsafeRewrite(Exception):
    """A rule cannot safely rewrite a match. The message gives the reason."""


def protect_string_newlines(text: str, origin: int, nodes: list[SgNode]) -> str:
    """Replace line breaks inside string literals with STRING_NEWLINE, so that they are not indented.

    `text` contains the nodes, and starts at offset `origin` of the parsed text.
    """
    if "\n" not in text:
        return text

    def needs_no_closer_look(node: SgNode) -> bool:
        start, end = get_span(node)
        return text.find("\n", start - origin, end - origin) < 0 or is_string(node)

    letters = list(text)
    for node in nodes:
        for piece in walk_leaves(node, needs_no_closer_look):
            if is_string(piece):
                start, end = (offset - origin for offset in get_span(piece))
                letters[start:end] = text[start:end].replace("\n", STRING_NEWLINE)
    return "".join(letters)


def is_string(node: SgNode) -> bool:
    return bool(STRING.match(node.kind()))


def reindent(text: str, source: Source, start: int, row: str) -> str:
    """Indent the later lines of code that moves from offset `start` to the end of the partial line `row`."""
    first, *later = text.split("\n")
    if not later:
        return text
    old, new = source.indent_at(start), get_indent(row)
    column = start - source.line_start(start)
    depth = min((len(get_indent(line)) for line in later if line.strip()), default=0)
    opens_block = first.rstrip().endswith(tuple("([{:"))
    if depth >= column and not opens_block and "\t" not in old:  # aligned with its first line
        old, new = " " * column, " " * len(row)
    elif row.isspace() and not opens_block and depth > len(old):
        old = next(get_indent(line) for line in later if len(get_indent(line)) == depth and line.strip())
    shifted = (
        new + line.removeprefix(old) if line.strip() and line.startswith(old) else line for line in later
    )
    return "\n".join([first, *shifted])


def relocate_comments(source: Source, match: SgNode, span: Span, kept: list[Span]) -> list[TextEdit]:
    """Return edits that move a match's comments above it or to the end of its line.

    Comments inside the `kept` spans move with their code. Raises UnsafeRewrite if there is no safe place.
    """

    def is_kept(node: SgNode) -> bool:
        start, end = get_span(node)
        return any(low <= start and end <= high for low, high in kept)

    found = walk_leaves(match, lambda node: is_comment(node) or is_kept(node))
    spans = [get_span(node) for node in found if is_comment(node) and not is_kept(node)]
    if not spans:
        return []
    comments = [source.text[start:end].rstrip() for start, end in spans]
    row, row_end = source.line_start(span[0]), source.line_end(span[1])
    ends_line = not source.text[span[1] : row_end].strip(" \t;,")
    follows_code = source.text[source.line_start(spans[0][0]) : spans[0][0]].strip()
    directive = any(map(DIRECTIVE.search, comments))
    if len(comments) == 1 and ends_line and follows_code:
        gap = "  " if comments[0].startswith("#") else " "
        return [TextEdit(row_end, row_end, gap + comments[0])]
    if directive or source.text[row : span[0]].strip() or source.text[row - 2 : row] == "\\\n":
        raise UnsafeRewrite(f"the comment `{source.display(*spans[0])[:60]}` has nowhere to go")
    indent = source.indent_at(row)
    return [TextEdit(row, row, "".join(f"{indent}{comment}\n" for comment in comments))]


def is_under_directive(source: Source, offset: int) -> bool:
    """Return whether the line above has a comment that applies to the next line, whichever that is."""
    line = source.line_at(offset)
    return line > 1 and bool(NEXT_LINE_DIRECTIVE.search(source.display_line(line - 1)))


def find_joining_statement(statement: SgNode) -> SgNode | None:
    """Return the next JavaScript statement, if it could join an earlier one once this one is gone."""
    following = statement.next()
    while following and is_comment(following):
        following = following.next()
    return following if following and following.text().startswith(CONTINUES_STATEMENT) else None


def delete_own_lines(source: Source, span: Span) -> TextEdit | None:
    """Return an edit that deletes a span's lines, or None if other code shares them."""
    start, end = source.line_start(span[0]), source.line_end(span[1])
    if source.text[start : span[0]].strip() or source.text[span[1] : end].strip(" \t;,"):
        return None
    return TextEdit(start, min(end + 1, len(source.text)), "")
