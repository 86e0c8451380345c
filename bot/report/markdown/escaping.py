"""Escapes text from models and repositories for GitHub's Markdown.

Nothing that passes through here pings anyone, closes an issue, loads an image, holds HTML or one of our
markers, gives a command to the Actions runner, shows a secret, or breaks the table or fence around it.
"""

import re
from collections.abc import Iterable, Sequence

from bot.core.text.plain_text import COMMAND, LIVE_IN_PLAIN, REFERENCE, break_matches, clean, line
from bot.core.text.wording import counted

BODY_LIMIT = 65_536
TITLE_LIMIT = 256

LIVE_IN_CODE = re.compile(rf"{COMMAND}|<(?=!--)", re.MULTILINE)
LIVE_IN_SPAN = re.compile(rf"{REFERENCE}|#(?=#\[)|<(?=!--)", re.IGNORECASE)
LINK = re.compile(r":(?=//)|www(?=\.)", re.IGNORECASE)
SYNTAX = re.compile(r"[\\`*\[\]~$]|(?<![^\W_])_|_(?![^\W_])|^[-+=#:]|#$")
ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "|": "&vert;"})
SPAN = re.compile(r"(?<!`)`([^`]+)`(?!`)")


def escape_line(words: str, limit: int | None = None) -> str:
    """Escape untrusted text as one line of Markdown. Text in backticks is still shown as code."""
    parts = SPAN.split(line(words, limit))
    shown = "".join(code_span(part) if index % 2 else _escape_prose(part) for index, part in enumerate(parts))
    return re.sub(r"^(\d+)([.)])", r"\1\\\2", shown)


def escape_paragraphs(words: str, limit: int = 4000) -> str:
    """Escape untrusted text as Markdown, keeping its paragraphs and bullets."""
    words = clean(words).strip()
    cut = words if len(words) <= limit else words[: limit - 1] + "…"
    shown = []
    for each in cut.split("\n"):
        bullet = re.match(r"\s*[-*+] +(?=\S)", each)
        shown.append(f"- {escape_line(each[bullet.end() :])}" if bullet else escape_line(each))
    return "\n".join(shown)


def code_span(words: str, limit: int | None = None) -> str:
    """Format untrusted text, such as a path, as inline code on one line."""
    shown = break_matches(LIVE_IN_SPAN, line(words, limit)) or " "
    ticks = _choose_backticks(shown, least=1)
    return f"{ticks} {shown} {ticks}" if "`" in shown else f"{ticks}{shown}{ticks}"


def code_block(source: str, lang: str = "") -> str:
    """Format untrusted text as a fenced code block that it cannot break out of."""
    shown = break_matches(LIVE_IN_CODE, clean(source))
    ticks = _choose_backticks(shown, least=3)
    return f"{ticks}{lang}\n{shown}\n{ticks}"


def format_table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Format a Markdown table. The cells must already be escaped."""
    lines = [head, ["---"] * len(head), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in lines)


def format_bullets(items: Sequence[str], most: int, noun: str) -> str:
    """Format the first `most` items as a list, and count the rest in a last bullet."""
    more = [f"… and {counted(len(items) - most, 'more ' + noun)}"] if len(items) > most else []
    return "\n".join(f"- {item}" for item in [*items[:most], *more])


def join_within_limit(blocks: Sequence[str], limit: int, rest: str) -> str:
    """Join Markdown blocks into at most `limit` bytes.

    Blocks that do not fit are left out whole, so that no table or code block is cut open. A last line counts
    them and ends with `rest`, which says where to find them.
    """
    blocks = [block for block in blocks if block]
    if count_bytes(whole := "\n\n".join(blocks)) <= limit:
        return whole

    def notice(missing: int) -> str:
        return f"_Left out for length: {counted(missing, 'section')}._ {rest}"

    room = limit - count_bytes(notice(len(blocks)))
    kept = []
    for block in blocks:
        if (needed := count_bytes(block) + 2) <= room:
            kept.append(block)
            room -= needed
    return "\n\n".join([*kept, notice(len(blocks) - len(kept))])


def count_bytes(markdown: str) -> int:
    """Return the length in UTF-8 bytes, which is never less than the length that GitHub counts."""
    return len(markdown.encode())


def _escape_prose(words: str) -> str:
    inert = break_matches(LINK, break_matches(LIVE_IN_PLAIN, words))
    return SYNTAX.sub(lambda found: "\\" + found[0], inert).translate(ENTITIES)


def _choose_backticks(source: str, least: int) -> str:
    """Return at least `least` backticks, and more than any run of them in `source`."""
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", source))])
