"""Compiles and matches ast-grep patterns and regular expressions."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import count, starmap
from textwrap import dedent
from typing import Any

from ast_grep_py import SgNode

from bot.core.errors import Refused
from bot.syntax.fragments import DOLLAR_MASK, Fragment, parse_fragment
from bot.syntax.languages import BARE, GRAMMARS, LENIENT_GRAMMARS, get_language_name, list_grammars
from bot.syntax.matching.spellings import compile_requoted_string, list_spellings
from bot.syntax.nodes import (
    Captures,
    NodeMatch,
    find_all_with_word,
    get_span,
    is_comment,
    list_same_span_nodes,
    parse,
    walk_leaves,
)
from bot.syntax.source import Span
from bot.syntax.trees import SyntaxTree

VARIABLE = re.compile(r"(?<![\w$])(\$\$\$|\$)([A-Z_][A-Z0-9_]*)(?![\w$])")
UNNAMED = re.compile(r"(?<![\w$])(?:(\$\$\$)(?:_[A-Z0-9_]*)?|\$_[A-Z0-9_]*)(?![\w$])")
NAME_KIND = re.compile(r"identifier$|^(name|constant)$")
MEMBER = re.compile(r"(?<![\w$])(?=(\w+)\.(\w+))")
PUNCTUATION = frozenset(",;()")


def mask_metavariables(code: str, grammar: str, variable: re.Pattern[str] = VARIABLE) -> str:
    """Turn each metavariable into a valid identifier of the same length, so that the code parses."""
    mask = "$" if GRAMMARS[grammar].has_ascii_names else DOLLAR_MASK
    return variable.sub(lambda found: found[0].replace("$", mask), code)


def has_metavariable(node: SgNode) -> bool:
    """Return whether a node of a parsed pattern or rewrite holds a metavariable."""
    return DOLLAR_MASK in node.text() or bool(VARIABLE.search(node.text()))


def normalize_snippet(code: str) -> str:
    """Return code with LF line ends, and without its common indentation and surrounding whitespace."""
    return dedent(code.replace("\r\n", "\n")).strip()


class Pattern:
    """An ast-grep pattern compiled for one grammar. Raises ValueError if it is not valid there."""

    def __init__(self, text: str, grammar: str) -> None:
        numbers = count()
        # ast-grep does not tell what an unnamed metavariable matched.
        code = UNNAMED.sub(lambda found: f"{found[1] or '$'}UNNAMED{next(numbers)}", normalize_snippet(text))
        if not VARIABLE.sub("", code).strip():
            raise ValueError("it holds no code to look for")
        fragment = parse_fragment(mask_metavariables(code, grammar), grammar)
        if fragment is None and grammar not in LENIENT_GRAMMARS:
            raise ValueError("it does not parse as one whole expression, statement or definition")
        if fragment and len(fragment.nodes) > 1:
            raise ValueError("it holds several statements, and a pattern matches one")
        self.variables = {name: dollars != "$" for dollars, name in VARIABLE.findall(code)}
        """Whether each metavariable takes a list."""
        self.node = (
            list_same_span_nodes(fragment.nodes[0])[-1]
            if fragment
            else parse(mask_metavariables(code, grammar), grammar)
        )
        self.code = code
        self._queries: list[Any] = [] if fragment else [code]
        self._type_kind: str | None = None
        self._tokens = Counter(leaf.text() for leaf in _list_fixed_leaves(self.node))
        for spelling in list_spellings(code, fragment, grammar) if fragment else ():
            self._add_spelling(spelling, grammar)
        self._requoted = compile_requoted_string(code, fragment, grammar) if fragment else None
        try:
            parse("", grammar).find_all(any=[{"pattern": query} for query in self._queries])
        except RuntimeError as error:
            raise ValueError(
                str(error).partition("\n\nStack")[0].splitlines()[-1].partition(": ")[2]
            ) from None
        fixed = _list_fixed_leaves(self.node)
        # PHP's keywords match in any letter case.
        exact = (leaf.text() for leaf in fixed if leaf.is_named() or grammar != "php")
        words = re.findall(r"\w\w+", " ".join(exact), re.ASCII) if fragment else []
        self.literals = frozenset(words)
        """Words that every match contains."""
        self._longest_word = max(sorted(words), key=len, default="")
        self.names = [leaf for leaf in fixed if fragment and NAME_KIND.search(leaf.kind())]
        """The nodes of the pattern's own identifiers, in order."""
        own = self.literals.intersection(leaf.text() for leaf in self.names)
        self._phrases = [
            # Only punctuation or a comment can come between a name and its member.
            *(re.compile(rf"{a}[^\w#/-]*+(?:{b}|[#/-])") for a, b in MEMBER.findall(code) if {a, b} <= own),
            *(re.compile(rf"{name}(?<!\w{name})(?!\w)") for name in own),
        ]

    def _add_spelling(self, code: str, grammar: str) -> None:
        """Make the pattern match this code too, as an expression or statement and as a type."""
        fragment = parse_fragment(mask_metavariables(code, grammar), grammar)
        if fragment is None or len(fragment.nodes) > 1:
            return
        node = list_same_span_nodes(fragment.nodes[0])[-1]
        self._queries.append(_build_query(code, fragment))
        self._tokens |= Counter(leaf.text() for leaf in _list_fixed_leaves(node))
        wrapper = GRAMMARS[grammar].type_wrapper
        if wrapper and (as_type := parse_fragment(mask_metavariables(code, grammar), grammar, wrapper)):
            kind = list_same_span_nodes(as_type.nodes[0])[-1].kind()
            if len(as_type.nodes) == 1 and (kind != node.kind() or fragment.wrapper == wrapper):
                self._type_kind = kind
                self._queries += [_build_query(code, as_type)] if kind != node.kind() else []

    def may_match(self, text: str) -> bool:
        """Return whether the text contains every word that a match needs. This is cheaper than parsing."""
        return all(literal in text for literal in self.literals)

    def may_match_exactly(self, text: str) -> bool:
        """Like `may_match`, but names must be whole words, and `b` must follow `a` if the code has `a.b`."""
        return self.may_match(text) and all(phrase.search(text) for phrase in self._phrases)

    def find(self, root: SgNode) -> list[NodeMatch]:
        """Return the pattern's matches, one for each span."""
        found = find_all_with_word(root, self._longest_word, [{"pattern": query} for query in self._queries])
        return list(starmap(self._describe_match, {get_span(node): node for node in found}.items()))

    def find_in(self, tree: SyntaxTree) -> list[NodeMatch]:
        """Return the matches in a file, and keep them for the next pattern with the same code."""
        if self.code not in tree.matches:
            tree.matches[self.code] = self.find(tree.root)
        return tree.matches[self.code]

    def _describe_match(self, span: Span, node: SgNode) -> NodeMatch:
        captures, captured = {}, {}
        for name, many in self.variables.items():
            if many:
                nodes = captures[name] = node.get_multiple_matches(name)
                if nodes:
                    captured[name] = get_span(nodes[0])[0], get_span(nodes[-1])[1]
            elif only := node.get_match(name):
                captures[name], captured[name] = [only], get_span(only)
            else:
                captures[name] = []
        return NodeMatch(node, span, captures, captured, node.ancestors())

    def is_type(self, match: SgNode) -> bool:
        """Return whether a match is a type, as in an annotation, and not an expression."""
        return match.kind() == self._type_kind

    def has_other_quotes(self, match: SgNode) -> bool:
        """Return whether a match has the pattern's first string in the other kind of quotes."""
        return bool(self._requoted and self._requoted.search(match.text()))

    def find_extra_tokens(self, match: SgNode, captures: Captures) -> list[str]:
        """Return the tokens of a match that the pattern does not account for.

        ast-grep ignores some code: `import re` matches `import re, os`, and `os` is then extra.
        """
        held = get_captured_spans(captures)
        # A metavariable that is used twice reports one of its places.
        texts = {node.text() for nodes in captures.values() for node in nodes}
        found = walk_leaves(
            match, lambda node: get_span(node) in held or is_comment(node) or node.text() in texts
        )
        tokens = Counter(node.text() for node in found if not is_comment(node) and node.text() not in texts)
        return [token for token in tokens - self._tokens if token.strip() and token not in PUNCTUATION]


def _list_fixed_leaves(node: SgNode) -> list[SgNode]:
    return [leaf for leaf in walk_leaves(node) if not (has_metavariable(leaf) or is_comment(leaf))]


def _build_query(code: str, fragment: Fragment) -> Any:
    """Return the ast-grep pattern that reads the code as it was read in the fragment."""
    if fragment.wrapper == BARE:
        return code
    before, after = fragment.wrapper
    return {"context": before + code + after, "selector": list_same_span_nodes(fragment.nodes[0])[-1].kind()}


def get_captured_spans(captures: Captures) -> set[Span]:
    """Return the span of every node that a metavariable matched."""
    return {get_span(node) for nodes in captures.values() for node in nodes}


def compile_pattern(text: str, langs: Sequence[str]) -> dict[str, Pattern]:
    """Compile a pattern for each of the languages' grammars in which it is valid. Raises Refused if none."""
    patterns, reasons = {}, []
    grammars = list_grammars(langs)
    for grammar in grammars:
        try:
            patterns[grammar] = Pattern(text, grammar)
        except ValueError as error:
            reasons.append(str(error))
    if not patterns:
        names = " or ".join(dict.fromkeys(map(get_language_name, grammars))) if langs else "any language"
        raise Refused(
            f"the pattern `{text}` is not valid in {names}: {reasons[0]}. Write it as code, with $NAME for "
            "one node and $$$NAME for a list, inside single quotes in a shell."
        )
    return patterns


def compile_regex(text: str) -> re.Pattern[str]:
    """Compile a user's regular expression in multi-line mode. Raises Refused if it is not valid."""
    try:
        return re.compile(text, re.MULTILINE)
    except (re.error, OverflowError, RecursionError) as error:
        raise Refused(f"`{text}` is not a valid regular expression: {error}.") from error


def find_required_words(regex: re.Pattern[str]) -> frozenset[str]:
    """Return a set with the word that starts every match of a regular expression, or an empty set."""
    start = re.match(r"(?:\^|\\b|\\s[*+])*(\w+)(?![?*{])", regex.pattern, re.ASCII)
    return frozenset([start[1]] if start and "|" not in regex.pattern else [])
