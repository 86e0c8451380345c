"""A file's bytes as text to search, and the way back from edits of that text to bytes."""

import re
from bisect import bisect_left, bisect_right
from codecs import BOM_UTF8
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

Span = tuple[int, int]
UNDECODED = re.compile("[\udc80-\udcff]")


class TextEdit(NamedTuple):
    start: int
    end: int
    text: str


class Source:
    """`text` has no byte order mark and ends its lines with LF. Offsets count its characters."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self._mark = BOM_UTF8 if data.startswith(BOM_UTF8) else b""
        self._saved = data.removeprefix(BOM_UTF8).decode(errors="surrogateescape")
        self.text = self._saved.replace("\r\n", "\n")

    @cached_property
    def _starts(self) -> list[int]:
        return [0, *(found.end() for found in re.finditer("\n", self.text))]

    @cached_property
    def _returns(self) -> list[int]:
        """The offset of each LF that was saved as CRLF."""
        return [found.start() - count for count, found in enumerate(re.finditer("\r\n", self._saved))]

    @property
    def line_count(self) -> int:
        return self.line_at(max(len(self.text) - 1, 0))

    @cached_property
    def is_utf8(self) -> bool:
        return not UNDECODED.search(self.text)

    def line_at(self, offset: int) -> int:
        return bisect_right(self._starts, offset)

    def line_span(self, line: int) -> Span:
        """Without the line end."""
        end = self._starts[line] - 1 if line < len(self._starts) else len(self.text)
        return self._starts[line - 1], end

    def get_line_range(self, span: Span) -> range:
        return range(self.line_at(span[0]), self.line_at(span[1] - 1) + 1)

    def line_start(self, offset: int) -> int:
        return self._starts[self.line_at(offset) - 1]

    def line_end(self, offset: int) -> int:
        return self.line_span(self.line_at(offset))[1]

    def indent_at(self, offset: int) -> str:
        return get_indent(self.text, self.line_start(offset))

    def shown(self, start: int = 0, end: int | None = None) -> str:
        """Valid Unicode, for people and models."""
        return UNDECODED.sub("\ufffd", self.text[start:end])

    def display_line(self, line: int) -> str:
        return self.shown(*self.line_span(line))

    def edited(self, edits: Iterable[TextEdit]) -> "Source":
        """Applies edits that do not overlap. New lines end as the edited line does."""
        parts, position = [], 0
        for edit in sorted(edits, key=lambda edit: edit[:2]):
            start, end = (offset + bisect_left(self._returns, offset) for offset in edit[:2])
            parts += [self._saved[position:start], edit.text.replace("\n", self._newline(edit.start))]
            position = end
        parts.append(self._saved[position:])
        return Source(self._mark + "".join(parts).encode(errors="surrogateescape"))

    def _newline(self, offset: int) -> str:
        end = min(self.line_end(offset), self._starts[-1] - 1)
        return "\r\n" if bisect_left(self._returns, end) < bisect_right(self._returns, end) else "\n"


def get_indent(text: str, start: int = 0) -> str:
    end = start
    while text[end : end + 1] in (" ", "\t"):
        end += 1
    return text[start:end]
