"""Keeps what people wrote in the body of a pull request or an issue when wf-bot writes it again.

A hidden line holds a checksum of each line that wf-bot wrote. Every other line is a person's.
"""

import re
import zlib
from collections.abc import Callable, Sequence
from difflib import SequenceMatcher

from bot.publish.hidden import format_hidden_line, pack, read_hidden_line
from bot.report.markdown.escaping import BODY_LIMIT, count_bytes

KIND = "lines"
CHECKSUM_BYTES = 4
_HIDDEN = re.compile(r"<!-- wf-bot:\w+ v\d+ \S+ -->\s*")
_FOOTERS = ("<sub>Made by wf-bot", "<sub>wf-bot keeps this issue current")
_TICKED_BOX = re.compile(r"^[-*] \[[xX]\]")
_COMMIT_ID = re.compile(r"\b[0-9a-f]{10}\b")


def write_body(describe: Callable[[int], str], marker: str, old_body: str = "") -> str:
    """Join people's notes from `old_body`, the description and the marker.

    `describe` gives the description within a number of bytes.
    """
    room = BODY_LIMIT - len(marker) - 2
    description = describe(room)
    notes = _find_notes(old_body, description)
    notes += "\n\n" if notes else ""
    if count_bytes(f"{notes}{description}\n\n{_format_checksums(description)}") > room:
        description = describe(room - count_bytes(f"{notes}\n\n{_format_checksums(description)}"))
    return f"{notes}{description}\n\n{_format_checksums(description)}\n\n{marker}"


def _find_notes(body: str, description: str) -> str:
    lines = [line for line in body.splitlines() if not _HIDDEN.fullmatch(line)]
    try:
        data = read_hidden_line(KIND, body)
    except ValueError:
        blocks = _find_lines_around(lines, description)
    else:
        ours = [data[start : start + CHECKSUM_BYTES] for start in range(0, len(data), CHECKSUM_BYTES)]
        # Blank lines have no checksum in the record, so they stay with the notes that they divide.
        edits = SequenceMatcher(None, ours, [_checksum(line) for line in lines], autojunk=False).get_opcodes()
        blocks = [lines[start:end] for kind, _, _, start, end in edits if kind != "equal"]
    return "\n\n".join(filter(str.strip, ("\n".join(block).strip("\n") for block in blocks)))


def _find_lines_around(lines: list[str], description: str) -> Sequence[list[str]]:
    """With no checksums, give what stands above the description's first line and below its footer."""
    first = _COMMIT_ID.sub("", description.partition("\n")[0])  # An audit's heading names its commit.
    start = next((number for number, line in enumerate(lines) if _COMMIT_ID.sub("", line) == first), 0)
    end = next((number for number, line in enumerate(lines, 1) if line.startswith(_FOOTERS)), len(lines))
    return lines[:start], lines[end:]


def _format_checksums(description: str) -> str:
    checksums = (_checksum(line) for line in description.splitlines() if line.strip())
    return format_hidden_line(KIND, pack(b"".join(checksums)))


def _checksum(line: str) -> bytes:
    """Compute a line's checksum. A line stays wf-bot's when someone ticks its box."""
    return zlib.crc32(_TICKED_BOX.sub("- [ ]", line.strip()).encode(errors="replace")).to_bytes(
        CHECKSUM_BYTES
    )
