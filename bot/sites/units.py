"""Groups sites into units of work, one for each file, and picks the code that a model is shown."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import takewhile

from ast_grep_py import SgNode

from bot.core.data.sites import Site, Unit
from bot.syntax.definitions import find_header
from bot.syntax.languages import detect_grammar
from bot.syntax.nodes import get_span, list_definitions, parse
from bot.syntax.source import Source

SMALL_FILE_LINES = 80
SMALL_DEFINITION_LINES = 30
MAX_SITE_DEFINITION_LINES = 200
"""A definition whose header is a site is shown whole up to this length, since its body may have to change."""
MIN_LICENCE_LINES = 6
CONTEXT_LINES = 4
MAX_IMPORT_LINES = 60
MAX_WHOLE_FILE_LINES = 1000
MAX_LINE_LENGTH = 500
LICENCE = re.compile(r"copyright|licen[sc]e", re.IGNORECASE)
COMMENT_LINE = re.compile(r"\s*(#( |#|$)|//|/\*|\*|--)")
IMPORT_KIND = re.compile("import|include|^use_|^using_|^package_")


def group_into_units(sites: Iterable[Site]) -> list[Unit]:
    """Group sites into one unit for each file, sorted by path and line."""
    by_path = defaultdict(list)
    for site in sites:
        by_path[site.path].append(site)
    return [Unit(path, tuple(sorted(by_path[path], key=lambda site: site.line))) for path in sorted(by_path)]


def format_excerpt(path: str, data: bytes, sites: Sequence[Site]) -> str:
    """Return a file's imports and the code around its sites, with line numbers. A small file is whole."""
    source = Source(data)
    total = source.line_count
    shown = set(range(1, total + 1)) if total <= SMALL_FILE_LINES else _select_lines(path, source, sites)
    shown.update([line + 1 for line in (0, *shown) if line + 2 in shown])  # A note would be no shorter.
    shown.difference_update(_find_licence_header(source, sites))
    rows, previous = [], 0
    for line in [*sorted(line for line in shown if 1 <= line <= total), total + 1]:
        if line > previous + 1:
            rows.append(f"… lines {previous + 1}-{line - 1} not shown")
        if line <= total:
            text = source.display_line(line)
            rows.append(f"{line}\t{text[:MAX_LINE_LENGTH]}{' … cut' if len(text) > MAX_LINE_LENGTH else ''}")
        previous = line
    return "\n".join(rows)


def _find_licence_header(source: Source, sites: Sequence[Site]) -> range:
    """Return the lines of a long licence notice at the top of a file, unless a site is in it."""
    texts = map(source.display_line, range(1, source.line_count + 1))
    comment = list(takewhile(COMMENT_LINE.match, texts))
    is_notice = len(comment) >= MIN_LICENCE_LINES and LICENCE.search(" ".join(comment[:MIN_LICENCE_LINES]))
    holds_site = any(site.line <= len(comment) for site in sites)
    return range(1, len(comment) + 1) if is_notice and not holds_site else range(0)


def _select_lines(path: str, source: Source, sites: Sequence[Site]) -> set[int]:
    """Return the numbers of the lines to show: imports, sites, and the definitions around the sites."""
    wanted: set[int] = set()
    for site in sites:
        last = min(site.end_line, site.line + MAX_WHOLE_FILE_LINES)
        wanted.update(range(site.line - CONTEXT_LINES, last + CONTEXT_LINES + 1))
    if grammar := detect_grammar(path):
        root = parse(source.text, grammar)
        wanted.update(
            [line for node in _find_import_nodes(root) for line in source.get_line_range(get_span(node))][
                :MAX_IMPORT_LINES
            ]
        )
        starts = {site.line for site in sites}
        for lines in (source.get_line_range(span) for span, _ in list_definitions(root)):
            if not starts.isdisjoint(lines):
                header = find_header(source, lines)
                limit = SMALL_DEFINITION_LINES if starts.isdisjoint(header) else MAX_SITE_DEFINITION_LINES
                wanted.update(lines if len(lines) <= limit else header)
    return wanted


def format_imports(path: str, data: bytes) -> str:
    """Return the text of a file's top-level import statements."""
    grammar = detect_grammar(path)
    return (
        "\n".join(node.text() for node in _find_import_nodes(parse(Source(data).text, grammar)))
        if grammar
        else ""
    )


def _find_import_nodes(root: SgNode) -> list[SgNode]:
    return [node for node in root.children() if _is_import(node.kind(), node.text())]


def _is_import(kind: str, text: str) -> bool:
    """Return whether a statement is an import, a `require`, or a short `try` or `if` around one."""
    if kind in ("try_statement", "if_statement", "lexical_declaration", "variable_declaration"):
        return text.count("\n") < 15 and bool(re.search(r"\bimport |\brequire\(", text))
    return bool(IMPORT_KIND.search(kind))
