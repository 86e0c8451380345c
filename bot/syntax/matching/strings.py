"""Tells a string that holds code, such as a quoted annotation or a dotted name, from prose."""

import re

PROSE = re.compile(r"[\w.,:;!?]{2}(?<!,) +[^\W\d]|\w +\w|[/`\\]|\w-\w")


def is_code_in_string(text: str) -> bool:
    """Return whether a string's text may be code: it has no words side by side, and is no path."""
    return not PROSE.search(text)
