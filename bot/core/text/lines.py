"""Compares two versions of a file as collections of lines."""

from collections import Counter
from collections.abc import Sequence
from itertools import compress
from operator import ne
from typing import TypeVar

Line = TypeVar("Line", bound=str | bytes)


def count_changed_lines(old: Sequence[Line], new: Sequence[Line]) -> tuple[Counter[Line], Counter[Line]]:
    """Return the lines that were removed and those that were added. A line that only moved is neither."""
    # Most lines keep their number, and comparing those is faster than counting them.
    differs = list(map(ne, old, new))
    before = Counter([*compress(old, differs), *old[len(differs) :]])
    after = Counter([*compress(new, differs), *new[len(differs) :]])
    return before - after, after - before
