"""Phrases that messages, prompts and reports share."""

import json
from collections.abc import Callable, Iterable, Sequence
from difflib import get_close_matches
from textwrap import indent
from typing import TypeVar

T = TypeVar("T")


def counted(number: int, noun: str, plural: str = "") -> str:
    """Format a number with its noun, as in "1 file" or "1,200 files"."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def join_first(items: Sequence[T], most: int, show: Callable[[T], str] = str) -> str:
    """Join up to `most` items with commas, and say how many more there are."""
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(show, items[:most])) + more


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """Return a sentence that suggests the closest of `known`, or "" if none is close."""
    nearest = get_close_matches(word, list(known), n=1, cutoff=0.5)
    return f' Did you mean "{nearest[0]}"?' if nearest else ""


def format_value(value: object) -> str:
    """Return a string as it is, and any other value as indented JSON."""
    return value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)


def quote_lines(text: str) -> str:
    """Prefix every line of a model's text with a bar, so that none can pass for our own output."""
    return indent(text, "  | ", lambda _: True)
