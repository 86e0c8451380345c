"""ast-grep patterns and regular expressions: checking them, matching them, and the words a hit must hold."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from itertools import count
from textwrap import dedent
from typing import TYPE_CHECKING, Any

from bot.core.errors import Refused
from bot.syntax.fragments import BARE, fragment_of
from bot.syntax.languages import LOOSE, family_of, grammars_of
from bot.syntax.nodes import is_comment, layers, parse, pieces, span_of
from bot.syntax.source import Span

if TYPE_CHECKING:
    from ast_grep_py import SgNode

VARIABLE = re.compile(r"(?<![\w$])(\$\$\$|\$)([A-Z_][A-Z0-9_]*)(?![\w$])")
UNNAMED = re.compile(r"(?<![\w$])(?:(\$\$\$)(?:_[A-Z0-9_]*)?|\$_[A-Z0-9_]*)(?![\w$])")
MARK = "µ"
PUNCTUATION = frozenset(",;()")

Captures = dict[str, list["SgNode"]]


def disguised(code: str) -> str:
    """Code of the same length in which each metavariable is a name that a parser takes."""
    return VARIABLE.sub(lambda found: MARK * len(found[1]) + found[2], code)


def tidied(code: str) -> str:
    return dedent(code.replace("\r\n", "\n")).strip()


class Pattern:
    """A pattern in one grammar. Raises ValueError when it is not valid there."""

    def __init__(self, text: str, grammar: str) -> None:
        numbers = count()
        # ast-grep does not tell what an unnamed metavariable matched.
        code = UNNAMED.sub(lambda found: f"{found[1] or '$'}UNNAMED{next(numbers)}", tidied(text))
        if not VARIABLE.sub("", code).strip():
            raise ValueError("it holds no code to look for")
        fragment = fragment_of(disguised(code), grammar)
        if fragment is None and grammar not in LOOSE:
            raise ValueError("it does not parse as one whole expression, statement or definition")
        if fragment and len(fragment.nodes) > 1:
            raise ValueError("it holds several statements, and a pattern matches one")
        self.variables = {name: dollars != "$" for dollars, name in VARIABLE.findall(code)}
        """Whether each metavariable takes a list."""
        self.node = layers(fragment.nodes[0])[-1] if fragment else parse(disguised(code), grammar)
        self._query: Any = code
        if fragment and fragment.setting != BARE:
            before, after = fragment.setting
            self._query = {"context": before + code + after, "selector": self.node.kind()}
        try:
            self.find(parse("", grammar))
        except RuntimeError as error:
            raise ValueError(
                str(error).partition("\n\nStack")[0].splitlines()[-1].partition(": ")[2]
            ) from None
        fixed = [leaf for leaf in pieces(self.node) if MARK not in leaf.text() and not is_comment(leaf)]
        self._tokens = Counter(leaf.text() for leaf in fixed)
        # PHP's keywords match in any letter case.
        exact = (leaf.text() for leaf in fixed if leaf.is_named() or grammar != "php")
        words = re.findall(r"\w\w+", " ".join(exact), re.ASCII) if fragment else []
        self.literals = frozenset(words)
        """Words that every match holds."""

    def may_match(self, text: str) -> bool:
        return all(literal in text for literal in self.literals)

    def find(self, root: SgNode) -> list[SgNode]:
        return list({span_of(node): node for node in root.find_all(pattern=self._query)}.values())

    def captures(self, match: SgNode) -> Captures:
        return {
            name: match.get_multiple_matches(name) if many else list(filter(None, [match.get_match(name)]))
            for name, many in self.variables.items()
        }

    def surplus(self, match: SgNode, captures: Captures) -> list[str]:
        """Code that ast-grep passed over, as `os` when `import re` matches `import re, os`."""
        held = spans_of(captures)
        # A metavariable that is used twice reports one of its places.
        texts = {node.text() for nodes in captures.values() for node in nodes}
        found = pieces(match, lambda node: span_of(node) in held or is_comment(node) or node.text() in texts)
        tokens = Counter(node.text() for node in found if not is_comment(node) and node.text() not in texts)
        return [token for token in tokens - self._tokens if token.strip() and token not in PUNCTUATION]


def spans_of(captures: Captures) -> set[Span]:
    return {span_of(node) for nodes in captures.values() for node in nodes}


def compile_pattern(text: str, langs: Sequence[str]) -> dict[str, Pattern]:
    """The pattern in each grammar of the languages in which it is valid."""
    patterns, reasons = {}, []
    grammars = grammars_of(langs)
    for grammar in grammars:
        try:
            patterns[grammar] = Pattern(text, grammar)
        except ValueError as error:
            reasons.append(str(error))
    if not patterns:
        names = " or ".join(dict.fromkeys(map(family_of, grammars))) if langs else "any language"
        raise Refused(
            f"the pattern `{text}` is not valid in {names}: {reasons[0]}. Write it as code, with $NAME for "
            "one node and $$$NAME for a list, inside single quotes in a shell."
        )
    return patterns


def compile_regex(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text, re.MULTILINE)
    except (re.error, OverflowError, RecursionError) as error:
        raise Refused(f"`{text}` is not a valid regular expression: {error}.") from error


def regex_literals(regex: re.Pattern[str]) -> frozenset[str]:
    """The word that a regular expression starts with, if every match must hold it."""
    start = re.match(r"(?:\^|\\b|\\s[*+])*(\w+)(?![?*{])", regex.pattern, re.ASCII)
    return frozenset([start[1]] if start and "|" not in regex.pattern else [])
