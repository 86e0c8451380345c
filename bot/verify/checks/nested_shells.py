"""Finds the script in a command such as `sh -c 'a | b'`, and where its characters stand in the check."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from ast_grep_py import SgNode

from bot.verify.checks.templates import escape_for_quote

_RUNS_ELSEWHERE = r"(\S*/)?((docker|podman)(-compose)?|nerdctl|kubectl|ssh|vagrant|sudo|chroot|bwrap) "
_STARTS_SHELL = re.compile(
    r"((\S*/)?(env|time|timeout|nice|exec|xargs(?! -i)|find|xvfb-run|uv run|poetry run|bundle exec)"
    rf"( (?!-[IJ]|--repl|{_RUNS_ELSEWHERE})\S+)* )?"
    r"(\S*/)?(ba|da|z|k)?sh( [-+]\w*[oO] \w+| -\S+)* -[a-z]*c[a-z]*|eval"
)
"""The words before a script that reaches a local shell unaltered, unlike one for `ssh` or `xargs -I`."""
_PIECE = {"": re.compile(r"\\?.", re.S), "'": re.compile(".", re.S), '"': re.compile(r'\\[\\"$`]|.', re.S)}
"""By the quote that is open, what stands for one character."""


@dataclass(frozen=True)
class CheckOffset:
    """A position in a check's text, at which code can be inserted."""

    index: int
    quotes: tuple[str, ...] = ()
    """How each nested script around it is quoted there, innermost first. "" is no quote."""

    def escape(self, code: str) -> str:
        """Quote shell code so that, inserted here, it reaches the innermost shell as it is."""
        for quote in self.quotes:
            code = escape_for_quote(quote, code) if quote else shlex.quote(code)
        return code


@dataclass(frozen=True)
class ShellScript:
    """A check, or a script within one as its shell receives it."""

    text: str
    starts: Sequence[CheckOffset]
    """For each character, the position before it."""
    ends: Sequence[CheckOffset]

    @classmethod
    def from_check(cls, check: str) -> "ShellScript":
        offsets = [CheckOffset(index) for index in range(len(check) + 1)]
        return cls(check, offsets[:-1], offsets[1:])

    def find_nested(self, command: SgNode) -> "ShellScript | None":
        """Return the script that one of this script's commands hands to a shell, if it is written out."""
        if any(outer.text().startswith("`") for outer in command.ancestors()):
            return None  # Backticks have escapes of their own.
        words = [word for word in command.children() if word.kind() != "variable_assignment"]
        for count, word in enumerate(words):
            if _STARTS_SHELL.fullmatch(" ".join(each.text() for each in words[:count])):
                if words[0].text() == "eval" and count + 1 < len(words):
                    return None  # Its script is all of its arguments, joined.
                is_plain = word.kind() in ("raw_string", "string", "concatenation") and not word.find(
                    any=[{"kind": "command_substitution"}, {"kind": "ansi_c_string"}]
                )
                return self._unquote(word.range().start.index, word.range().end.index) if is_plain else None
        return None

    def _unquote(self, at: int, end: int) -> "ShellScript":
        text, starts, ends, quote = "", [], [], ""
        while at < end and (piece := _PIECE[quote].match(self.text, at)):
            if piece[0] in ("'", '"') and quote in ("", piece[0]):
                quote = "" if quote else piece[0]
            else:
                before, after = self.starts[at], self.ends[piece.end() - 1]
                text += piece[0][-1]
                starts.append(CheckOffset(before.index, (quote, *before.quotes)))
                ends.append(CheckOffset(after.index, (quote, *after.quotes)))
            at = piece.end()
        return ShellScript(text, starts, ends)
