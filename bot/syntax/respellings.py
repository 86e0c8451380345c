"""Valid syntax that the grammars refuse, and how to spell it so that they read the code in and around it.

The list need not be complete. Rules work beside syntax that is not listed, and bot/syntax/new_errors.py
judges edits to it. A row is worth adding for syntax that is common, or that makes a grammar misread much.
"""

import re
from typing import NamedTuple

MACRO_MARK = "\N{LATIN LETTER RETROFLEX CLICK}"
"""A letter that looks like `!`. In place of that, it makes a Rust macro's name the name of a function."""


class Respelling(NamedTuple):
    """A regular expression, and the text that takes the place of its group. By default that is blank."""

    regex: str
    text: str = ""
    padding: str = " "

    def find_overwrites(self, code: str) -> list[tuple[int, str]]:
        """Return the offset of each group in the code, with a new text of the same length."""
        return [
            (found.start(1), self.text + re.sub(r"[^\n]", self.padding, found[1][len(self.text) :]))
            for found in re.finditer(self.regex, code)
        ]


_SCRIPT = (
    Respelling(r"\bimport\s+(defer)\s+\*"),
    Respelling(r"\bimport\s+(source)\s+(?!from\s+['\"])[\w$]+\s+from\b"),
    Respelling(r"""\bfrom\s*["'][^"'\n]*["'] *(with *\{ *\w+: *["'][\w-]*["'] *\})"""),
    Respelling(r"\b(accessor) +#?[\w$]+ *[=:;!?}\n]"),
    Respelling(r"\bfor *(?:await *)?\(((?:await )?using) +[\w$]+ +of\b"),
)
_TYPESCRIPT = (
    *_SCRIPT,
    Respelling(r"\bexport\s+(type)\s+\*"),
    Respelling(r"(?m)^[ \t]+(in out|in|out) +[\w$]+ +extends\b"),
    Respelling(r"[<,]\s*(in out|in|out) +[\w$]+(?=\s*(?:[,>=]|extends\b))"),
    Respelling(r"""(?<![\w$.])(import\(["'][^"'\n]*["']\))(?=\.[\w$.]+[<\[]|>)""", padding="_"),
    Respelling(r"\((any|boolean|never|number|object|string|symbol|unknown)\) *=>", padding="_"),
)
_CSHARP = (
    Respelling(r"(?<=[{};\s])(extension)(?=\s*(?:<[^()]*>)?\([^;{}]*\)[^;{}]*\{)", "class _"),
    Respelling(r"\bextension\s*(?:<[^()]*>)?(\([\w.]+(?:<[^()]*>)?[?\[\]]*\))[^;{}]*\{"),
    Respelling(r"(\?)(?=(?:\.\w+|\[[^\]\n]*\])++\s*(?:[-+*/%&|^]|\?\?)?=(?![=>]))"),
    Respelling(r"[\[,]\s*(\.\.)\s*var\b"),
)
_JAVA = (
    Respelling(r"\bimport +(module) +\w"),
    Respelling(r"\bcase null(, *default)\b"),
    Respelling(r"[;}]\s*(super|this)\(", padding="_"),
    Respelling(r"\b(?:case|instanceof) +((?:\w+\.)++)\w+\("),
)
RESPELLINGS = {
    "csharp": _CSHARP,
    "go": (Respelling(r"(?m)^func \([^()\n]+\) \w+(\[\w+(?:, \w+)* [\w.~| ]+(?:, \w+ [\w.~| ]+)*\])\("),),
    "java": _JAVA,
    "javascript": _SCRIPT,
    "rust": (
        Respelling(r'\b(unsafe) +extern +(?:"[\w-]+" *)?\{'),
        Respelling(r"\b(safe) +(?:fn|static)\b"),
        Respelling(r"\btry(!)\s*\(", MACRO_MARK),
    ),
    "tsx": _TYPESCRIPT,
    "typescript": _TYPESCRIPT,
}
