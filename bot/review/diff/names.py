"""Picks out the names and strings of a change that are worth looking up in the rest of the code."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

_WORD = re.compile(r"(?<!\w)[A-Za-z_]\w{2,60}(?!\w)", re.ASCII)
_CALL = re.compile(r"(?<!\w)([A-Za-z_]\w{2,60})\(", re.ASCII)
_STRING = re.compile(r"""(["'`])((?:\\.|(?!\1)[^\\])*)\1""")
_KEY = re.compile(r"-{0,2}[A-Za-z_][\w.:/-]{2,60}\w", re.ASCII)
_COMMENT = re.compile(r"(^|\s)(//|/\*|#(?!\s*(define|if|elif)\b|\w)).*|^\s*\*(\s.*|/|)$")
_DISTINCTIVE = re.compile(r"(?!__).*([a-z][A-Z]|[A-Za-z0-9](__|[_.:/-])[A-Za-z0-9])|_[a-z]|--|[A-Z]{4}")
_COMMON = re.compile(
    r"__.*|add|append|assert|bool|catch|close|copy|defined|delete|dict|elif|error|filter|find|float|for|format"
    r"|func|function|get|getattr|hasattr|int|isinstance|items|join|keys|len|list|make|map|max|min|new|not|open"
    r"|pop|print|push|range|read|replace|require|return|set|sizeof|slice|split|str|string|super|switch|test"
    r"|tuple|type|update|values|while|write|NULL"
)
"""Keywords, built-in functions and methods of built-in types, whose matches are nearly all unrelated."""
_LINE_LENGTH = 500


@dataclass(frozen=True)
class ChangedNames:
    """The names and strings on a file's changed lines."""

    used: tuple[str, ...] = ()
    """The functions that they call, and the constants that they read."""
    added: tuple[str, ...] = ()
    """What the file did not mention before."""
    removed: tuple[str, ...] = ()
    """What the file no longer mentions."""


def find_changed_names(added: Iterable[str], removed: Iterable[str], old: str, new: str) -> ChangedNames:
    """Find the names in the added and removed lines of a file whose text went from `old` to `new`."""
    plus, minus = ("\n".join(map(remove_comment, lines)) for lines in (added, removed))
    code = remove_strings(f"{plus}\n{minus}")
    used = [*_CALL.findall(code), *(word for word in _WORD.findall(code) if word.isupper())]
    return ChangedNames(
        tuple(name for name in dict.fromkeys(used) if not _COMMON.fullmatch(name)),
        _list_absent(plus, old),
        _list_absent(minus, new),
    )


def is_distinctive(name: str) -> bool:
    """Tell whether a name is unlike a plain word, so that its matches are likely to mean the same thing."""
    return bool(_DISTINCTIVE.match(name))


def list_words(code: str) -> list[str]:
    """List the identifiers in code, and the strings that look like a key or an option."""
    strings = (found[2] for line in code.split("\n") for found in _STRING.finditer(line[:_LINE_LENGTH]))
    return [*_WORD.findall(code), *filter(_KEY.fullmatch, strings)]


def remove_comment(line: str) -> str:
    """Return a line without its comment, judging by the line alone."""
    return _COMMENT.sub("", line[:_LINE_LENGTH])


def remove_strings(code: str) -> str:
    return "\n".join(_STRING.sub('""', line) for line in code.split("\n"))


def _list_absent(code: str, other: str) -> tuple[str, ...]:
    """List the distinctive names and strings in `code` that the text `other` lacks."""
    present = set(list_words(other))
    return tuple(w for w in dict.fromkeys(list_words(code)) if w not in present and is_distinctive(w))
