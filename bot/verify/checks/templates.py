"""Fills `{files}` and `{junit}` into a command, so that no file name is read as shell or as an option."""

import os
import re
import shlex
from collections.abc import Iterable, Iterator
from pathlib import Path

FILES = "{files}"
JUNIT = "{junit}"
MAX_LIST_BYTES = 50_000
"""Linux allows 128 KiB for one argument, which the whole command is to its shell."""
_PIECES = re.compile(r"""(["'])(\{(?:files|junit)\})\1|\{(?:files|junit)\}|[\\"']""")


def fill_placeholders(command: str, files: Iterable[str] = (), junit: Path | None = None) -> str:
    """Replace `{files}` and `{junit}` in a command with shell-quoted paths.

    Inside quotes, as in `sh -c 'lint {files}'`, the paths are quoted for the inner shell.
    """
    values = {
        FILES: shlex.join(f"./{path}" if path.startswith(("-", "@", "+")) else path for path in files),
        JUNIT: shlex.quote(str(junit)),
    }
    quote = ""
    escaped = -1

    def piece(found: re.Match[str]) -> str:
        nonlocal quote, escaped
        text = found[0]
        if (placeholder := found[2] or text) in values:
            return escape_for_quote(quote, values[placeholder])
        if found.start() == escaped:
            return text
        if text == "\\":
            escaped = found.end() if quote != "'" else -1
        elif quote in ("", text):
            quote = "" if quote else text
        return text

    return _PIECES.sub(piece, command)


def split_file_list(paths: Iterable[str]) -> Iterator[list[str]]:
    """Split paths into lists that each fit in one command."""
    some: list[str] = []
    size = 0
    for path in paths:
        length = len(os.fsencode(shlex.quote(path))) + 1
        if some and size + length > MAX_LIST_BYTES:
            yield some
            some, size = [], 0
        some.append(path)
        size += length
    yield some


def escape_for_quote(quote: str, words: str) -> str:
    """Escape text that is to stand inside this kind of quote."""
    if quote == "'":
        return words.replace("'", "'\\''")
    return re.sub(r'[\\"$`]', r"\\\g<0>", words) if quote else words
