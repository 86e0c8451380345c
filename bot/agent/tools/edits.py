"""Changes a file's text and none of its other bytes."""

import codecs
import re
from dataclasses import dataclass
from difflib import SequenceMatcher, get_close_matches

from bot.workspace.trees import require_small

BYTE_ORDER_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
LINE_END = r"(?:\r\n|(?<!\r)\n)"
MAX_LINES_COMPARED = 5000


class EditError(Exception):
    """An edit could not be made. The message tells the model why."""


@dataclass(frozen=True)
class DecodedFile:
    """A file decoded so that it encodes back to the same bytes."""

    mark: bytes
    encoding: str
    content: str

    @classmethod
    def decode(cls, data: bytes) -> "DecodedFile":
        """Decode by the byte order mark, or as UTF-8. Latin-1 is the fallback, since it keeps any byte."""
        mark = next((mark for mark in BYTE_ORDER_MARKS if data.startswith(mark)), b"")
        encoding, body = BYTE_ORDER_MARKS.get(mark, "utf-8"), data[len(mark) :]
        try:
            return cls(mark, encoding, body.decode(encoding))
        except UnicodeDecodeError:
            return cls(mark, "latin-1", body.decode("latin-1"))

    def encode(self, content: str) -> bytes:
        """Encode new content with this file's encoding and byte order mark."""
        try:
            return self.mark + content.encode(self.encoding)
        except UnicodeEncodeError as error:
            raise EditError(
                f"The file is not UTF-8 and cannot hold {content[error.start]!r}. Use an escape or ASCII."
            ) from None


def split_lines(content: str) -> list[str]:
    """Split at LF or CRLF and drop the line ends. As in git, a lone CR does not end a line."""
    return re.split(LINE_END, content)


def replace_text(data: bytes, old: str, new: str, *, every: bool = False) -> tuple[bytes, int]:
    """Replace `old` with `new` in a file's bytes, and return the new bytes and the number of matches.

    `old` must occur exactly once unless `every` is set. The file keeps its encoding and line ends.
    """
    if not old:
        raise EditError("old_string is empty. To create a file, use write_file.")
    if split_lines(old) == split_lines(new):
        raise EditError("old_string and new_string are the same.")
    text = DecodedFile.decode(data)
    content = text.content
    pattern = re.compile(LINE_END.join(map(re.escape, split_lines(old))))
    first = pattern.search(content)
    if first is None:
        raise EditError(f"old_string was not found.{_describe_nearest_lines(content, old)}")
    if not every and pattern.search(content, first.start() + 1):
        count = sum(1 for _ in re.finditer(f"(?={pattern.pattern})", content))
        raise EditError(f"old_string matches {count} times. Add the lines around it, or set replace_all.")
    if every:
        require_small("The result", len(data) + len(pattern.findall(content)) * (len(new) - len(old)))

    def replacement(match: re.Match[str]) -> str:
        return (
            _copy_line_ends(new, match[0], _find_line_end_near(content, match.end())) if "\n" in new else new
        )

    result, count = pattern.subn(replacement, content)
    return text.encode(result), count


def replace_content(data: bytes, content: str) -> bytes:
    """Return `content` as bytes, with the encoding, byte order mark and line ends of the old `data`."""
    text = DecodedFile.decode(data)
    if text.mark:
        content = content.removeprefix("\ufeff")
    return text.encode(_copy_line_ends(content, text.content, "\n") if "\n" in text.content else content)


def _find_line_end_near(content: str, position: int) -> str:
    at = content.find("\n", position)
    at = at if at >= 0 else content.rfind("\n")
    return "\r\n" if at > 0 and content[at - 1] == "\r" else "\n"


def _copy_line_ends(new: str, old: str, default: str) -> str:
    """Give each line of `new` the line end of the corresponding line of `old`."""
    lines = split_lines(new)
    ends: list[str] = re.findall(LINE_END, old) or [default]
    if len(set(ends)) == 1:
        return ends[0].join(lines)
    chosen: list[str] = []
    for _, start, stop, first, last in SequenceMatcher(None, split_lines(old), lines).get_opcodes():
        furthest = min(max(start, stop - 1), len(ends) - 1)
        chosen += (ends[min(start + offset, furthest)] for offset in range(last - first))
    return "".join(line + end for line, end in zip(lines, [*chosen[:-1], ""], strict=True))


def _describe_nearest_lines(content: str, old: str) -> str:
    """Return a hint that shows the lines most like `old`, for an edit that did not match."""
    lines, wanted = split_lines(content), split_lines(old)
    key = max(wanted, key=lambda line: len(line.strip()))
    short = [line.strip()[:200] for line in lines]
    target = key.strip()[:200]
    close = [target] if target in short else get_close_matches(target, short[:MAX_LINES_COMPARED], n=1)
    if not close:
        return " Nothing in the file is like it."
    start = max(0, short.index(close[0]) - wanted.index(key))
    shown = enumerate(lines[start : start + min(len(wanted), 40)], start + 1)
    return " The nearest lines are:\n" + "\n".join(f"{number}\t{line}" for number, line in shown)
