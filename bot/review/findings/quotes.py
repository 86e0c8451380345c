"""Ties a claim to the code that it quotes, since models miscount lines."""

import re
from bisect import bisect_right
from itertools import accumulate

from bot.core.data.findings import SuggestionProblem
from bot.core.ids import digest
from bot.core.secrets.redaction import REDACTED, redact_for_model
from bot.syntax.new_errors import find_new_syntax_error
from bot.syntax.source import Source, TextEdit, get_indent


def remove_whitespace(code: str) -> str:
    return "".join(code.split())


class UnusableSuggestion(Exception):
    """Suggested lines cannot be offered in place of the code."""

    def __init__(self, problem: SuggestionProblem) -> None:
        super().__init__(problem)
        self.problem = problem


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

    def replacement(self, lines: range, quote: str, suggestion: str) -> str:
        """Return the whole lines with the suggestion in place of the quote. Raises UnusableSuggestion."""
        code = self.text(lines)
        quote, new = (text.replace("\r\n", "\n").strip("\n") for text in (quote, suggestion))
        if "\ufffd" in code or new.count(REDACTED) > code.count(REDACTED):
            raise UnusableSuggestion(SuggestionProblem.HIDDEN_TEXT)
        whole = remove_whitespace(quote) == remove_whitespace(code)
        start, end = self.source.line_span(lines[0])[0], self.source.line_span(lines[-1])[1]
        for text in _list_indented(code, quote, new) if whole else [_replace_part(code, quote, new)]:
            if text == code:
                raise UnusableSuggestion(SuggestionProblem.UNCHANGED)
            edited = self.source.apply_edits([TextEdit(start, end, text)])
            if not find_new_syntax_error(self.path, self.source.data, edited.data):
                return text
        raise UnusableSuggestion(SuggestionProblem.SYNTAX)

    def _find_occurrences(self, quote: str) -> list[range]:
        wanted, found = remove_whitespace(redact_for_model(quote)), []
        start = self._squashed.find(wanted) if wanted else -1
        while start >= 0:
            first, last = (bisect_right(self._ends, at) + 1 for at in (start, start + len(wanted) - 1))
            found.append(range(first, last + 1))
            start = self._squashed.find(wanted, start + len(wanted))
        return found


def _replace_part(code: str, quote: str, new: str) -> str:
    """Replace a quote that covers only part of its lines, whatever white space it was written with."""
    found = list(re.finditer(r"\s*".join(map(re.escape, remove_whitespace(quote))), code))
    if len(found) != 1:
        raise UnusableSuggestion(SuggestionProblem.UNPLACED)
    before, after = code[: found[0].start()], code[found[0].end() :]
    # Models often quote part of a line, and then suggest all of it.
    if remove_whitespace(new).startswith(remove_whitespace(before)):
        rest = "" if remove_whitespace(new).endswith(remove_whitespace(after)) else after
        return get_indent(code) + new.strip() + rest
    return before + new.strip() + after


def _list_indented(code: str, quote: str, new: str) -> list[str]:
    """List the ways to give a suggestion the indentation of the code, the likeliest first."""
    wanted, given = get_indent(code), get_indent(new)
    only_moves = get_indent(quote) == wanted and remove_whitespace(new) == remove_whitespace(code)
    if given == wanted or only_moves:
        return [new]
    if given not in ("", get_indent(quote)):
        raise UnusableSuggestion(SuggestionProblem.INDENTATION)
    # Either the first line alone has lost its indentation, or all of them have.
    first, every = (re.sub(rf"(?m)^{given}(?=.)", wanted, new, count=count) for count in (1, 0))
    others = [line for line in new.split("\n")[1:] if line.strip()]
    return [first, every] if all(line.startswith(wanted) for line in others) else [every]
