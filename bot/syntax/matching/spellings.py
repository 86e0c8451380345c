"""Other ways to write a pattern's code that mean the same: other quotes, and Rust's macros as calls."""

import re
from collections.abc import Iterable
from itertools import combinations

from ast_grep_py import SgNode

from bot.syntax.fragments import DOLLAR_MASK, Fragment
from bot.syntax.nodes import get_span, walk_leaves
from bot.syntax.respellings import MACRO_MARK
from bot.syntax.source import Span
from bot.syntax.trees import overwrite

QUOTE_SENSITIVE = {
    **dict.fromkeys(("dart", "javascript", "lua", "python", "solidity", "tsx", "typescript"), ""),
    "php": f"\\${DOLLAR_MASK}",
    "ruby": f"\\#{DOLLAR_MASK}",
}
"""The languages with two kinds of quotes, and the characters that mean something else in each kind."""
OTHER_QUOTE = {"'": '"', '"': "'"}
STRING = re.compile(r"""[A-Za-z]{0,2}((["'])[^"'\n]*\2)""")
MAX_MIXED_STRINGS = 3
"""A pattern with more strings matches only code in which all have the other quotes, or none."""


def list_spellings(code: str, fragment: Fragment, grammar: str) -> list[str]:
    """Return a pattern's code and its other spellings. `fragment` is the code, parsed."""
    if grammar == "rust":
        call = spell_macros_as_calls(code)
        if not re.search(r"\btry!\s*\(", code):
            return list(dict.fromkeys([code, call]))
        return [re.sub(rf"\b(r#)?(?=try{MACRO_MARK})", prefix, call, count=1) for prefix in ("", "r#")]
    if re.fullmatch(r"""["']\$+\w+["']""", code):  # It has nothing but its quotes to look for.
        return [code]
    spans = find_plain_strings(fragment, grammar)
    sizes = range(len(spans) + 1) if len(spans) <= MAX_MIXED_STRINGS else (0, len(spans))
    return [swap_quotes(code, some) for size in sizes for some in combinations(spans, size)]


def spell_macros_as_calls(code: str) -> str:
    """Respell Rust's `name!(…)` as a call, since the grammar reads a macro's arguments as loose tokens."""
    return re.sub(r"(?<=\w)!(?=\s*\()", MACRO_MARK, code)


def compile_requoted_string(code: str, fragment: Fragment, grammar: str) -> re.Pattern[str] | None:
    """Compile a search for code that has a pattern's first string only in the other quotes, if it has one."""
    spans = find_plain_strings(fragment, grammar)
    if not spans:
        return None
    own, other = (
        ".*".join(map(re.escape, re.split(r"\$+[A-Z_]\w*", text[slice(*spans[0])])))
        for text in (code, swap_quotes(code, spans))
    )
    return re.compile(rf"\A(?!(?s:.*?){own})(?s:.*?){other}")


def find_plain_strings(fragment: Fragment, grammar: str) -> list[Span]:
    """Return the span, from quote to quote, of each string that would mean the same in the other quotes."""
    if grammar not in QUOTE_SENSITIVE:
        return []
    strings = [leaf for top in fragment.nodes for leaf in walk_leaves(top, _is_string) if _is_string(leaf)]
    # Ruby's grammar has one kind of token for both quotes, so no string of a pattern can be held to its own.
    if any(character in each.text() for each in strings for character in QUOTE_SENSITIVE[grammar]):
        return []
    shift = len(fragment.wrapper[0])
    found = ((get_span(each)[0] - shift, STRING.fullmatch(each.text())) for each in strings)
    return [(start + plain.start(1), start + plain.end(1)) for start, plain in found if plain]


def swap_quotes(code: str, strings: Iterable[Span]) -> str:
    """Return the code with the other quotes around these strings."""
    return overwrite(code, ((at, OTHER_QUOTE[code[at]]) for start, end in strings for at in (start, end - 1)))


def _is_string(node: SgNode) -> bool:
    return node.kind() in ("string", "encapsed_string", "string_literal")
