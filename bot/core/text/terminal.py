"""Formats text and figures for a terminal or a CI log."""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from bot.core.data.usage import Usage
from bot.core.secrets.redaction import redact
from bot.core.text.wording import counted

CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
WORKFLOW_COMMAND = re.compile(r"(?<=:)(?=:)|(?<=##)(?=\[)")
COMMAND_LINE = re.compile(r"^\s*::|##\[", re.MULTILINE)


def printable(text: str) -> str:
    """Redact secrets, and disable terminal control characters and GitHub Actions commands."""
    visible = CONTROL.sub("\ufffd", redact(text).replace("\r\n", "\n"))
    return COMMAND_LINE.sub(lambda found: WORKFLOW_COMMAND.sub(" ", found[0]), visible)


def one_line(text: str, most: int = 300) -> str:
    """Collapse text to one line of at most `most` characters.

    Secrets are redacted only if the text is cut, since half a secret could not be found later.
    """
    line = CONTROL.sub("\ufffd", " ".join((text if len(text) <= most else redact(text)).split()))
    return line if len(line) <= most else f"{line[: most - 1]}…"


def quote_command(command: str) -> str:
    """Put a shell command in quotes for a message. Of several lines, only the first is shown."""
    first, *more = command.strip().splitlines() or [""]
    return f'"{first} …"' if more else f'"{first}"'


def format_duration(seconds: float) -> str:
    """Format seconds as `1.5s`, `2m05s` or `1h02m`."""
    if seconds < 59.95:
        return f"{max(seconds, 0):.1f}s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}m{rest:02}s" if minutes < 60 else f"{minutes // 60}h{minutes % 60:02}m"


def align_columns(rows: Sequence[Sequence[str]]) -> list[str]:
    """Format each row as a line, with the cells padded so that the columns align."""
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def format_list(title: str, lines: Sequence[str], most: int = 10) -> list[str]:
    """Return a title and the first line of up to `most` items, with a count of the rest."""
    if not lines:
        return []
    more = [f"+ {len(lines) - most:,} more (--json lists all)"] if len(lines) > most else []
    return [f"{title}:", *("  " + line.partition("\n")[0] for line in [*lines[:most], *more])]


def folder_arguments(folder: Path) -> tuple[str, ...]:
    """Return `-C FOLDER` for a suggested command, or nothing if that is the current folder."""
    return () if folder == Path.cwd() else ("-C", str(folder))


def format_command(folder: Path, *words: str) -> str:
    """Format a wf-bot command that the user can paste to act on the repository in `folder`."""
    return shlex.join(["wf-bot", *words, *folder_arguments(folder)])


def format_cost(usage: Usage) -> str:
    """Format the cost in dollars, or say that the price is not known."""
    if usage.cost_usd is None:
        return "price not known"
    return f"${usage.cost_usd:.4f}" if 0 < usage.cost_usd < 0.01 else f"${usage.cost_usd:,.2f}"


def format_cache_share(usage: Usage) -> str:
    """Say what share of the input was read from the provider's prompt cache."""
    return f"{usage.cache_read_tokens / max(usage.input_tokens, 1):.0%} of input from the cache"


def format_usage(usage: Usage, *, mention_unknown_price: bool = True) -> str:
    """Format the requests, tokens and cost as one line."""
    cost = [format_cost(usage)] if mention_unknown_price or usage.cost_usd is not None else []
    return " · ".join([counted(usage.requests, "request"), counted(usage.tokens, "token"), *cost])
