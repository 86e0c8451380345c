"""Ties a claim to the code that it quotes, since models miscount lines."""

import re
from bisect import bisect_right
from itertools import accumulate

from bot.core.ids import digest
from bot.core.secrets.redaction import REDACTED, redact_for_model
from bot.syntax.languages import find_syntax_error
from bot.syntax.source import Source, TextEdit, get_indent


def remove_whitespace(code: str) -> str:
    return "".join(code.split())


class QuotedFile:
    """One version of a file, searched without regard to white space and with its secrets hidden."""

    def __init__(self, path: str, blob: str, data: bytes) -> None:
        self.path, self.blob, self.source = path, blob, Source(data)
        self._lines = self.source.display().split("\n")
        pieces = [remove_whitespace(line) for line in redact_for_model(self.source.display()).split("\n")]
        self._squashed = "".join(pieces)
        self._ends = list(accumulate(map(len, pieces)))

    def text(self, lines: range) -> str:
        return "\n".join(self._lines[lines.start - 1 : lines.stop - 1])

    def find(self, quote: str, near: int) -> range | None:
        """Return the lines of the quote's occurrence that is closest to line `near`, or None."""
        return min(self._find_occurrences(quote), key=lambda lines: abs(lines.start - near), default=None)

    def identity(self, category: str, lines: range) -> str:
        """Compute a finding's id. Code that occurs more than once in the file is told apart by its order."""
        code = self.text(lines)
        earlier = sum(found.start < lines.start for found in self._find_occurrences(code))
        return digest(self.path, category, remove_whitespace(code), earlier)

    def replacement(self, lines: range, quote: str, suggestion: str) -> str | None:
        """Return the whole lines with the suggestion in place of the quote, or None if that is not usable."""
        code = self.text(lines)
        quote, new = (text.replace("\r\n", "\n").strip("\n") for text in (quote, suggestion))
        if remove_whitespace(quote) != remove_whitespace(code):
            new = code.replace(quote.strip(), new.strip()) if code.count(quote.strip()) == 1 else code
        elif (given := get_indent(quote)) == get_indent(new) != get_indent(code):
            # Either the first line alone has the wrong indentation, or all of them do.
            first_only = "\n" in quote and quote in code
            new = re.sub(rf"(?m)^{given}(?=.)", get_indent(code), new, count=int(first_only))
        if new == code or "\ufffd" in code or new.count(REDACTED) > code.count(REDACTED):
            return None
        start, end = self.source.line_span(lines[0])[0], self.source.line_span(lines[-1])[1]
        edited = self.source.apply_edits([TextEdit(start, end, new)])
        return None if find_syntax_error(self.path, edited.data) else new

    def _find_occurrences(self, quote: str) -> list[range]:
        wanted, found = remove_whitespace(redact_for_model(quote)), []
        start = self._squashed.find(wanted) if wanted else -1
        while start >= 0:
            first, last = (bisect_right(self._ends, at) + 1 for at in (start, start + len(wanted) - 1))
            found.append(range(first, last + 1))
            start = self._squashed.find(wanted, start + len(wanted))
        return found
