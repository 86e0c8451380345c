"""Finds a recipe's sites in one file."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, NamedTuple

from bot.core.globs import path_filter
from bot.core.recipes import Recipe
from bot.core.sites import Site
from bot.syntax.languages import grammars_of, language_of, syntax_error
from bot.syntax.nodes import definitions, first_error, parse, span_of, symbol_of
from bot.syntax.patterns import Pattern, compile_pattern, compile_regex, regex_literals
from bot.syntax.shapes import code_shape, text_shape
from bot.syntax.source import Source, Span

if TYPE_CHECKING:
    from ast_grep_py import SgNode


class Hit(NamedTuple):
    span: Span
    shape: str
    symbol: str = ""
    note: str = ""


class Scan(NamedTuple):
    sites: list[Site]
    trouble: str | None = None
    """Why the file may hold sites that were not found."""


class Matcher:
    def __init__(self, recipe: Recipe) -> None:
        patterns = [(text, recipe.langs) for text in recipe.patterns]
        regexes = list(recipe.grep)
        if not (patterns or regexes or recipe.sites_from):
            patterns = [
                (r.pattern, (r.lang,) if r.lang else recipe.langs) for r in recipe.rules if not r.regex
            ]
            regexes = [rule.pattern for rule in recipe.rules if rule.regex]
        self._grammars = grammars_of(recipe.langs) if recipe.langs else None
        self._patterns = [compile_pattern(text, langs) for text, langs in patterns]
        self._regexes = [compile_regex(text) for text in regexes]
        self.covers = path_filter(recipe.paths, recipe.exclude)
        self._leave = frozenset(recipe.leave)
        self.guesses_language = any(not langs for _, langs in patterns)
        self.whole_files = bool(recipe.paths) and not (patterns or regexes or recipe.sites_from)
        self.literals = {
            *(frozenset.intersection(*(each.literals for each in by.values())) for by in self._patterns),
            *map(regex_literals, self._regexes),
            *([frozenset()] if self.whole_files else []),
        }
        """A file with a site holds every word of one of these sets."""

    def reads(self, path: str) -> bool:
        """Whether a file is of a type in which sites are looked for."""
        return bool(self._patterns_for(path)) or self._reads_text(path)

    def sites(self, path: str, data: bytes) -> list[Site]:
        return self._search(path, Source(data))[0]

    def scan(self, path: str, data: bytes) -> Scan:
        sites, root = self._search(path, Source(data))
        if root and (error := first_error(root)):
            reason = syntax_error(path, data) or f"line {error.range().start.line + 1}"
            return Scan(sites, f"does not parse ({reason}), so sites may be missed")
        return Scan(sites)

    def _search(self, path: str, source: Source) -> tuple[list[Site], SgNode | None]:
        """With the syntax tree, if a pattern needed one."""
        if self.whole_files:
            return [whole_file(path, source)], None
        hits, root = self._code_hits(path, source)
        if self._reads_text(path):
            matches = (found for regex in self._regexes for found in regex.finditer(source.text))
            plain = [
                Hit(found.span(), text_shape(source.shown(*found.span()))) for found in matches if found[0]
            ]
            hits += with_symbols(path, source, plain)
        return [site for site in sites_of(path, source, hits) if site.shape not in self._leave], root

    def _code_hits(self, path: str, source: Source) -> tuple[list[Hit], SgNode | None]:
        patterns = [pattern for pattern in self._patterns_for(path) if pattern.may_match(source.text)]
        if not patterns:
            return [], None
        root = parse(source.text, language_of(path) or "")
        hits = [
            Hit(span_of(node), code_shape(node, pattern.captures(node)), symbol_of(node))
            for pattern in patterns
            for node in pattern.find(root)
        ]
        return hits, root

    def _patterns_for(self, path: str) -> list[Pattern]:
        grammar = language_of(path)
        return [patterns[grammar] for patterns in self._patterns if grammar in patterns]

    def _reads_text(self, path: str) -> bool:
        # Beside a pattern the language is the pattern's, and a regular expression still reads any text.
        typed = self._grammars is None or bool(self._patterns) or language_of(path) in self._grammars
        return typed and bool(self._regexes or self.whole_files)


def whole_file(path: str, source: Source, note: str = "") -> Site:
    shape = text_shape(note) if note else f"file: {PurePosixPath(path).suffix}"
    return Site(f"{path}:1", path, 1, source.line_count, "", shape=shape, note=note)


def sites_of(path: str, source: Source, hits: Iterable[Hit]) -> list[Site]:
    """One site for each span, in the order of the text and from the outside in."""
    distinct = {hit.span: hit for hit in reversed(list(hits))}
    sites = []
    taken: Counter[str] = Counter()
    for start, end in sorted(distinct, key=lambda span: (span[0], -span[1])):
        hit, line = distinct[start, end], source.line_at(start)
        name = f"{path}:{line}"
        if taken[name]:
            name += f":{start - source.line_start(start) + 1}"
        taken[name] += 1
        if taken[name] > 1:  # the calls of a chain start in one column
            name += f".{taken[name]}"
        last = source.line_at(max(start, end - 1))
        sites.append(Site(name, path, line, last, source.shown(start, end), hit.symbol, hit.shape, hit.note))
    return sites


def with_symbols(path: str, source: Source, hits: list[Hit]) -> list[Hit]:
    """Names the definition around each hit that no pattern found."""
    grammar = language_of(path)
    if not hits or grammar is None:
        return hits
    symbols: dict[int, str] = {}
    for span, symbol in definitions(parse(source.text, grammar)):
        symbols |= dict.fromkeys(source.lines_of(span), symbol)
    return [hit._replace(symbol=symbols.get(source.line_at(hit.span[0]), "")) for hit in hits]
