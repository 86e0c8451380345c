"""The code that finders are shown, and its packing into units."""

from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from bot.core.testfiles import is_test
from bot.review.diff.files import FileDiff
from bot.syntax.file_kinds import is_program
from bot.syntax.languages import detect_grammar
from bot.syntax.nodes import list_definitions, parse
from bot.syntax.source import Source, Span

UNIT_CHARACTERS = 32_000
UNIT_FILES = 25
CONTEXT_LINES = 10
DEFINITION_LINES = 120
HEAD_LINES = 25
DELETED_LINES = 80
LINE_LENGTH = 2000


@dataclass(frozen=True)
class Passage:
    """A file's code, or as much of it as fits in one unit."""

    path: str
    line: int
    text: str
    symbols: tuple[str, ...] = ()
    """The names that a change alters or removes, whose users it may break."""


def render_file(path: str, data: bytes) -> list[Passage]:
    """Render a whole file with line numbers, as passages that each fit in a unit."""
    texts = Source(data).display().removesuffix("\n").split("\n")
    rows = [(line, _format_row(line, "", text)) for line, text in enumerate(texts, 1)]
    return list(_split_into_passages(path, "", rows, ()))


def render_diff(file: FileDiff, old: bytes, new: bytes) -> list[Passage]:
    """Render a file's changes within their enclosing definitions, numbered as in the new file."""
    added, removed = file.changes()
    source = Source(new)
    touched = added | removed.keys()
    altered = _find_definitions(file.path, source, touched) if file.old else []  # A new file is shown whole.
    before = {name for _, name in _find_definitions(file.old_path, Source(old), file.removed_line_numbers())}
    if file.new is None:
        lines = [text for texts in removed.values() for text in texts]
        rows = [(1, _format_row(None, "-", text)) for text in lines[:DELETED_LINES]]
        return list(
            _split_into_passages(file.path, f"deleted, {len(lines):,} lines", rows, _caller_names(before))
        )
    total = source.line_count if new else 0
    shown = {near for line in touched for near in range(line - CONTEXT_LINES, line + CONTEXT_LINES + 1)}
    shown.update(range(1, HEAD_LINES + 1) if touched and is_program(file.path) else ())  # For the imports.
    for span, _ in altered:
        shown.update(span if len(span) <= DEFINITION_LINES else span[:1])
    names = before | {name for lines, name in altered if lines[0] not in added}
    gone = before - {name for _, name in altered}
    # A class is not altered merely because one of its methods is.
    names -= {name.rpartition(".")[0] for name in names}
    if is_test(file.path):
        names = {name for name in names if "." not in name}
    rows = list(_render_rows(source, total, shown, added, removed))
    return list(_split_into_passages(file.path, _describe_status(file), rows, _caller_names(names | gone)))


def render_excerpt(path: str, data: bytes, line: int, end_line: int) -> str:
    """Render the given lines of a file with the code around them."""
    source = Source(data)
    reach = DEFINITION_LINES // 3
    lines = range(max(1, line - reach), min(source.line_count, end_line + reach) + 1)
    return next(
        _split_into_passages(path, "", [(n, _format_row(n, "", source.display_line(n))) for n in lines], ())
    ).text


def pack_into_units(passages: Iterable[Passage]) -> list[list[Passage]]:
    """Group passages, in order, into units that are small enough for one prompt."""
    units: list[list[Passage]] = []
    room = 0
    for passage in passages:
        if len(passage.text) > room or len(units[-1]) == UNIT_FILES:
            units.append([])
            room = UNIT_CHARACTERS
        units[-1].append(passage)
        room -= len(passage.text)
    return units


def _describe_status(file: FileDiff) -> str:
    facts = [
        "new" if file.old is None else "changed" if file.hunks else "same content",
        f"moved from {file.old_path}" if file.old_path != file.path else "",
        f"mode now {file.new.mode}" if file.old and file.new and file.old.mode != file.new.mode else "",
    ]
    return ", ".join(filter(None, facts))


def _render_rows(
    source: Source, total: int, shown: set[int], added: Collection[int], removed: Mapping[int, list[str]]
) -> Iterator[tuple[int, str]]:
    """Yield the shown lines with their + and - marks, and a note for each gap."""
    previous = 0
    for line in sorted({line for line in shown if 1 <= line <= total} | {total + 1}):
        if line > previous + 1:
            yield line, f"… lines {previous + 1}-{line - 1} not shown"
        yield from ((line, _format_row(None, "-", text)) for text in removed.get(line, ()))
        if line <= total:
            yield line, _format_row(line, "+" if line in added else "", source.display_line(line))
        previous = line


def _split_into_passages(
    path: str, status: str, rows: Sequence[tuple[int, str]], symbols: tuple[str, ...]
) -> Iterator[Passage]:
    """Wrap rows in <file> tags, in as many passages as their size needs."""
    parts: list[list[tuple[int, str]]] = [[]]
    room = UNIT_CHARACTERS
    for row in rows:
        if len(row[1]) >= room:
            parts.append(parts[-1][-CONTEXT_LINES:])  # So that no statement is seen only in halves.
            room = UNIT_CHARACTERS
        parts[-1].append(row)
        room -= len(row[1]) + 1
    for number, part in enumerate(parts, 1):
        facts = ", ".join(filter(None, [status, f"part {number} of {len(parts)}" * (len(parts) > 1)]))
        opening = f'<file path="{path}"' + (f' status="{facts}">' if facts else ">")
        text = "\n".join([opening, *(row for _, row in part), "</file>"])
        yield Passage(path, part[0][0] if part else 1, text, symbols if number == 1 else ())


def _find_definitions(path: str, source: Source, holding: Collection[int]) -> list[tuple[range, str]]:
    """Return the line range and name of each definition that contains one of the lines."""
    grammar, marks = detect_grammar(path), sorted(holding)

    def holds(span: Span) -> bool:
        lines = source.get_line_range(span)
        return bisect_left(marks, lines.start) < bisect_left(marks, lines.stop)

    found = list_definitions(parse(source.text, grammar), holds) if grammar and marks else []
    return [(source.get_line_range(span), name) for span, name in found]


def _caller_names(dotted: Iterable[str]) -> tuple[str, ...]:
    """Reduce dotted names to what callers write. A constructor goes by the name of its class."""
    spelled = (name.removesuffix(".__init__").removesuffix(".constructor") for name in dotted)
    return tuple(sorted({name.rpartition(".")[2] for name in spelled}))


def _format_row(line: int | None, mark: str, text: str) -> str:
    cut = " … cut; read the file for the rest" if len(text) > LINE_LENGTH else ""
    return f"{line or ''}{mark}\t{text[:LINE_LENGTH]}{cut}"
