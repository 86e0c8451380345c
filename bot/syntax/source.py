"""Decodes a file for searching, and applies edits to it without changing any other byte."""

import re
from bisect import bisect_left, bisect_right
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterable
from functools import cached_property, lru_cache
from itertools import accumulate, chain, count
from operator import add, itemgetter
from typing import NamedTuple

Span = tuple[int, int]
UNDECODED = re.compile("[\udc80-\udcff]")
UTF16_ENCODINGS = {BOM_UTF16_LE: "utf-16-le", BOM_UTF16_BE: "utf-16-be"}


class TextEdit(NamedTuple):
    """The replacement of the characters from `start` to `end` by `text`."""

    start: int
    end: int
    text: str


class Source:
    """A file's bytes, and its text with LF line ends and no byte order mark.

    Offsets count the characters of `text`. Lines count from 1.
    """

    def __init__(self, data: bytes) -> None:
        self.data = data
        self.is_utf16 = is_utf16(data)
        self._bom = data[:2] if self.is_utf16 else BOM_UTF8 if data.startswith(BOM_UTF8) else b""
        self._encoding = UTF16_ENCODINGS.get(self._bom, "utf-8")
        self._raw_text = data.removeprefix(self._bom).decode(self._encoding, "surrogateescape")
        self.text = self._raw_text.replace("\r\n", "\n")

    @cached_property
    def _line_starts(self) -> list[int]:
        lengths = map(len, self.text.split("\n")[:-1])
        return [0, *map(add, accumulate(lengths), count(1))]

    @cached_property
    def _crlf_offsets(self) -> list[int]:
        """The offset of each LF that was saved as CRLF."""
        return [found.start() - index for index, found in enumerate(re.finditer("\r\n", self._raw_text))]

    @cached_property
    def line_count(self) -> int:
        return self.line_at(max(len(self.text) - 1, 0))

    @cached_property
    def is_utf8(self) -> bool:
        return not UNDECODED.search(self.text)

    def line_at(self, offset: int) -> int:
        """Return the number of the line that contains an offset."""
        return bisect_right(self._line_starts, offset)

    def line_span(self, line: int) -> Span:
        """Return the start and end offsets of a line, without its line break."""
        end = self._line_starts[line] - 1 if line < len(self._line_starts) else len(self.text)
        return self._line_starts[line - 1], end

    def get_line_range(self, span: Span) -> range:
        """Return the numbers of the lines that a span touches."""
        return range(self.line_at(span[0]), self.line_at(span[1] - 1) + 1)

    def line_start(self, offset: int) -> int:
        """Return the offset at which the line that contains `offset` starts."""
        return self._line_starts[self.line_at(offset) - 1]

    def line_end(self, offset: int) -> int:
        """Return the offset at which the line that contains `offset` ends, before its line break."""
        return self.line_span(self.line_at(offset))[1]

    def indent_at(self, offset: int) -> str:
        """Return the indentation of the line that contains an offset."""
        return get_indent(self.text, self.line_start(offset))

    def display(self, start: int = 0, end: int | None = None) -> str:
        """Return part of the text for people or models to read. Bytes that are not UTF-8 become U+FFFD."""
        text = self.text[start:end]
        return text if text.isascii() else UNDECODED.sub("\ufffd", text)

    def display_line(self, line: int) -> str:
        """Return one line for people or models to read, without its line break."""
        return self.display(*self.line_span(line))

    def apply_edits(self, edits: Iterable[TextEdit]) -> "Source":
        """Return a new Source with the edits, which must not overlap. Line ends follow the edited line."""
        parts, position, crlf = [], 0, self._crlf_offsets
        for start, end, text in sorted(edits, key=itemgetter(0, 1)):
            if crlf:
                text = text.replace("\n", self._get_newline_at(start))
                start, end = start + bisect_left(crlf, start), end + bisect_left(crlf, end)
            parts += [self._raw_text[position:start], text]
            position = end
        parts.append(self._raw_text[position:])
        return Source(self._bom + "".join(parts).encode(self._encoding, "surrogateescape"))

    def _get_newline_at(self, offset: int) -> str:
        end = min(self.line_end(offset), self._line_starts[-1] - 1)
        return (
            "\r\n" if bisect_left(self._crlf_offsets, end) < bisect_right(self._crlf_offsets, end) else "\n"
        )


@lru_cache(2)  # The search and the rules read the same file in turn.
def read_source(data: bytes) -> Source:
    """Decode a file, or return the Source of a recent one, which has its lines counted already."""
    return Source(data)


def utf16_to_utf8(data: bytes) -> bytes:
    """Return UTF-16 text as UTF-8, so that its bytes can be searched. Other data is returned unchanged."""
    return Source(data).text.encode() if is_utf16(data) else data


def is_utf16(data: bytes) -> bool:
    """Return whether data is UTF-16 text that starts with a byte order mark."""
    try:
        return data[:2] in UTF16_ENCODINGS and "\0" not in data.decode("utf-16")
    except UnicodeDecodeError:
        return False


@lru_cache(256)
def compile_words(*words: str) -> re.Pattern[str]:
    """Compile a search for whole words. Each starts with its letters, which `re` finds the fastest."""
    forms = (rf"{word}(?<![\w$]{word})(?![\w$])" for word in map(re.escape, words))
    return re.compile(f"(?:{'|'.join(forms)})")


def split_around(text: str, outer: Span, inner: Iterable[Span]) -> list[str]:
    """Return the pieces of a span's text that lie before, between and after the sorted spans inside it."""
    edges = [outer[0], *chain.from_iterable(inner), outer[1]]
    return [text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]


def get_indent(text: str, start: int = 0) -> str:
    """Return the spaces and tabs at `start`."""
    end = start
    while text[end : end + 1] in (" ", "\t"):
        end += 1
    return text[start:end]
