"""The code that finders are shown, and its packing into units."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from bot.core.testfiles import is_test
from bot.review.diff.files import FileDiff
from bot.review.diff.names import ChangedNames, find_changed_names, list_words
from bot.syntax.definitions import Definition, find_definitions_at
from bot.syntax.file_kinds import is_program, is_prose
from bot.syntax.source import Source

UNIT_CHARACTERS = 32_000
UNIT_FILES = 25
CONTEXT_LINES = 10
DEFINITION_LINES = 150
LINES_PER_CHANGED_LINE, SHORT_DEFINITION_LINES = 10, 70
"""A definition is shown whole if it is short, or if it is not long for how much of it changed."""
MARGIN_LINES = 3
COMMENT_LINES = 3
"""How much is shown of a long comment or docstring that is not near a change."""
HEAD_LINES = 150
DELETED_LINES = 80
LINE_LENGTH = 2000
_IMPORT = re.compile(r'(import|from|use|using)\b|.*\brequire\(|\t(\w+ )?"[\w./-]+"$')
_LEADING_COMMENT = re.compile(r"\s*(?:/\*(?s:.*?)\*/|(?:(?://|#(?!\w)).*\n)+)")
_COMMENT_BLOCK = re.compile(
    r"(?m)^[ \t]*(?:/\*(?s:.{0,8000}?)\*/|(?:(?://|#(?= |$)).*\n[ \t]*)+)"
    r'|(?:(?<=:\n)|(?<=:\r\n))[ \t]+r?"""(?s:.{0,8000}?)"""'
)
_ASSIGNED = re.compile(r"([A-Za-z_]\w{0,60}) ?[-+|:]?=(?!=) ")
_LICENCE = re.compile(r"(?i)copyright|licen[cs]e")


@dataclass(frozen=True)
class Passage:
    """A file's code, or as much of it as fits in one unit."""

    path: str
    line: int
    text: str
    symbols: tuple[str, ...] = ()
    """The names that a change alters or removes, whose users it may break."""
    names: ChangedNames = field(default_factory=ChangedNames)


def render_file(path: str, data: bytes) -> list[Passage]:
    """Render a whole file with line numbers, as passages that each fit in a unit."""
    texts = Source(data).display().removesuffix("\n").split("\n")
    rows = [(line, _format_row(line, "", text)) for line, text in enumerate(texts, 1)]
    return list(_split_into_passages(path, "", rows))


def render_diff(file: FileDiff, old: bytes, new: bytes) -> list[Passage]:
    """Render a file's changes within their enclosing definitions, numbered as in the new file."""
    added, removed = file.changes()
    source, before = Source(new), Source(old)
    touched = added | removed.keys()
    altered = (
        find_definitions_at(file.path, source, touched) if file.old else []
    )  # A new file is shown whole.
    were = find_definitions_at(file.old_path, before, file.removed_line_numbers())
    plus, minus = (
        [*map(source.display_line, sorted(added))],
        [it for texts in removed.values() for it in texts],
    )
    if file.new is None:
        status = f"deleted, {len(minus):,} lines"
        rows = [(1, _format_row(None, "-", text)) for text in minus[:DELETED_LINES]]
    else:
        status, shown = _describe_status(file), _select_lines(file.path, source, touched, altered)
        if is_program(file.path):
            shown -= set(_find_comment_tails(source)) - _widen(touched, MARGIN_LINES)
            shown -= set(_find_licence(source)) - touched
            shown.update(_find_imports(source, set(list_words("\n".join(plus)))))
        rows = list(_render_rows(source, source.line_count if new else 0, shown, added, removed))
    first, *rest = _split_into_passages(file.path, status, rows)
    names = (
        find_changed_names(plus, minus, before.text, source.text) if is_program(file.path) else first.names
    )
    return [replace(first, symbols=_list_altered_names(file.path, were, altered, added), names=names), *rest]


def render_excerpt(path: str, data: bytes, line: int, end_line: int, reach: int = 4 * CONTEXT_LINES) -> str:
    """Render the given lines of a file with the code around them."""
    source = Source(data)
    lines = range(max(1, line - reach), min(source.line_count, end_line + reach) + 1)
    return next(
        _split_into_passages(path, "", [(n, _format_row(n, "", source.display_line(n))) for n in lines])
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
    """Yield the shown lines with their + and - marks, and an ellipsis for each gap."""
    previous = 0
    for line in sorted({line for line in shown if 1 <= line <= total} | {total + 1}):
        if line > previous + 1:
            yield line, "…"
        yield from ((line, _format_row(None, "-", text)) for text in removed.get(line, ()))
        if line <= total:
            yield line, _format_row(line, "+" if line in added else "", source.display_line(line))
        previous = line


def _split_into_passages(path: str, status: str, rows: Sequence[tuple[int, str]]) -> Iterator[Passage]:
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
        yield Passage(path, part[0][0] if part else 1, text)


def _select_lines(path: str, source: Source, touched: set[int], altered: Sequence[Definition]) -> set[int]:
    """Choose the lines to show: the function around each change, and the headers of those around it.

    Of a long function with a small change, of a test and of prose, only the lines near the change are shown.
    """
    shown = {line for each in altered for line in each.header}
    if is_prose(path) or is_test(path):
        return shown | _widen(touched, MARGIN_LINES if is_prose(path) else 2 * MARGIN_LINES)
    inside: set[int] = set()
    whole: set[int] = set()
    for each in altered:
        changed = touched.intersection(each.lines)
        most = min(DEFINITION_LINES, SHORT_DEFINITION_LINES + LINES_PER_CHANGED_LINE * (len(changed) - 1))
        if each.is_function:
            inside |= changed
            if len(each.lines) <= most:
                shown.update(each.lines)
                whole |= changed
            else:
                shown.update(_find_dependent_lines(source, each.lines, changed))
    return shown | _widen(inside - whole, 4 * MARGIN_LINES) | _widen(touched - inside, 2 * MARGIN_LINES)


def _find_dependent_lines(source: Source, function: range, changed: set[int]) -> Iterator[int]:
    """Yield a function's lines that open the blocks around its changes, or use a variable that they set."""
    texts = {line: source.display_line(line)[:LINE_LENGTH] for line in function}
    assigned = {name for line in changed for name in _ASSIGNED.findall(texts[line])}
    users = [line for line, text in texts.items() if assigned.intersection(re.findall(r"\w+", text))]
    yield from users if len(users) <= 2 * CONTEXT_LINES else ()
    depth = 0
    for line in reversed(function):
        indent = len(texts[line]) - len(texts[line].lstrip())
        if line in changed:
            depth = max(depth, indent)
        elif 0 < indent < depth and texts[line].strip():
            depth = indent
            yield line


def _widen(lines: Iterable[int], reach: int) -> set[int]:
    return {near for line in lines for near in range(line - reach, line + reach + 1)}


def _find_comment_tails(source: Source) -> Iterator[int]:
    """Yield the lines of each long comment and docstring, except its first few and its last."""
    for block in _COMMENT_BLOCK.finditer(source.text):
        lines = source.get_line_range((block.start(), block.start() + len(block[0].rstrip())))
        if len(lines) > 2 * COMMENT_LINES:
            yield from lines[COMMENT_LINES:-1]


def _find_licence(source: Source) -> range:
    """Return the lines of the licence comment that a file starts with, if it has one."""
    comment = _LEADING_COMMENT.match(source.text)
    return source.get_line_range(comment.span()) if comment and _LICENCE.search(comment[0]) else range(0)


def _find_imports(source: Source, words: set[str]) -> Iterator[int]:
    """Yield the lines at the top of a file that import one of the words."""
    for line in range(1, min(HEAD_LINES, source.line_count) + 1):
        text = source.display_line(line)[:LINE_LENGTH]
        names = re.findall(r"\w+", re.sub(r"^from \S+", "", text))
        if _IMPORT.match(text) and words.intersection(names) - {"from", "const", "var"}:
            yield line


def _list_altered_names(
    path: str, before: Sequence[Definition], after: Sequence[Definition], added: Collection[int]
) -> tuple[str, ...]:
    """List the definitions that existed before a change and that it alters or removes."""
    old = {each.name for each in before}
    names = old | {each.name for each in after if each.lines[0] not in added}
    # A class is not altered merely because one of its methods is.
    names -= {name.rpartition(".")[0] for name in names}
    if is_test(path):
        names = {name for name in names if "." not in name}
    return _caller_names(names | (old - {each.name for each in after}))


def _caller_names(dotted: Iterable[str]) -> tuple[str, ...]:
    """Reduce dotted names to what callers write. A constructor goes by the name of its class."""
    spelled = (name.removesuffix(".__init__").removesuffix(".constructor") for name in dotted)
    return tuple(sorted({name.rpartition(".")[2] for name in spelled}))


def _format_row(line: int | None, mark: str, text: str) -> str:
    cut = " … cut; read the file for the rest" if len(text) > LINE_LENGTH else ""
    return f"{line or ''}{mark}\t{text[:LINE_LENGTH]}{cut}"
