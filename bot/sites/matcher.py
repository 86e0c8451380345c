"""Finds a recipe's sites in one file."""

from collections import Counter
from collections.abc import Iterable
from pathlib import PurePosixPath
from typing import NamedTuple

from ast_grep_py import SgNode

from bot.core.data.recipes import Recipe
from bot.core.data.sites import Site
from bot.core.globs import path_filter
from bot.syntax.languages import detect_grammar, find_syntax_error, list_grammars
from bot.syntax.nodes import find_enclosing_symbol, find_first_error, get_span, list_definitions, parse
from bot.syntax.patterns import Pattern, compile_pattern, compile_regex, find_required_words
from bot.syntax.shapes import compute_code_shape, compute_text_shape
from bot.syntax.source import Source, Span


class SiteSpan(NamedTuple):
    """A span of a file that will become a site once it has an id and line numbers."""

    span: Span
    shape: str
    symbol: str = ""
    note: str = ""


class FileScan(NamedTuple):
    """The sites found in one file, with a warning if some may have been missed."""

    sites: list[Site]
    warning: str | None = None
    """Why the file may hold sites that were not found."""


class Matcher:
    """Finds the sites of a recipe's patterns, regular expressions or paths, one file at a time."""

    def __init__(self, recipe: Recipe) -> None:
        patterns = [(text, recipe.langs) for text in recipe.patterns]
        regexes = list(recipe.grep)
        if not (patterns or regexes or recipe.sites_from):
            patterns = [
                (r.pattern, (r.lang,) if r.lang else recipe.langs) for r in recipe.rules if not r.regex
            ]
            regexes = [rule.pattern for rule in recipe.rules if rule.regex]
        self._grammars = list_grammars(recipe.langs) if recipe.langs else None
        self._patterns = [compile_pattern(text, langs) for text, langs in patterns]
        self._regexes = [compile_regex(text) for text in regexes]
        self.covers = path_filter(recipe.paths, recipe.exclude)
        self._leave = frozenset(recipe.leave)
        self.guesses_language = any(not langs for _, langs in patterns)
        self.whole_files = bool(recipe.paths) and not (patterns or regexes or recipe.sites_from)
        self.literals = {
            *(frozenset.intersection(*(each.literals for each in by.values())) for by in self._patterns),
            *map(find_required_words, self._regexes),
            *([frozenset()] if self.whole_files else []),
        }
        """A file with a site contains every word of one of these sets."""

    def reads(self, path: str) -> bool:
        """Return whether the recipe searches files of this path's type."""
        return bool(self._get_patterns(path)) or self._searches_as_text(path)

    def sites(self, path: str, data: bytes) -> list[Site]:
        """Return the sites in a file."""
        return self._search(path, Source(data))[0]

    def scan(self, path: str, data: bytes) -> FileScan:
        """Return the sites in a file, with a warning if the file does not parse."""
        sites, root = self._search(path, Source(data))
        if root and (error := find_first_error(root)):
            reason = find_syntax_error(path, data) or f"line {error.range().start.line + 1}"
            return FileScan(sites, f"does not parse ({reason}), so sites may be missed")
        return FileScan(sites)

    def _search(self, path: str, source: Source) -> tuple[list[Site], SgNode | None]:
        """Return a file's sites, and its syntax tree if a pattern needed one."""
        if self.whole_files:
            return [make_whole_file_site(path, source)], None
        hits, root = self._match_patterns(path, source)
        if self._searches_as_text(path):
            matches = (found for regex in self._regexes for found in regex.finditer(source.text))
            plain = [
                SiteSpan(found.span(), compute_text_shape(source.display(*found.span())))
                for found in matches
                if found[0]
            ]
            hits += add_enclosing_symbols(path, source, plain)
        return [site for site in make_sites(path, source, hits) if site.shape not in self._leave], root

    def _match_patterns(self, path: str, source: Source) -> tuple[list[SiteSpan], SgNode | None]:
        patterns = [pattern for pattern in self._get_patterns(path) if pattern.may_match(source.text)]
        if not patterns:
            return [], None
        root = parse(source.text, detect_grammar(path) or "")
        hits = [
            SiteSpan(
                get_span(node),
                compute_code_shape(node, pattern.get_captures(node)),
                find_enclosing_symbol(node),
            )
            for pattern in patterns
            for node in pattern.find(root)
        ]
        return hits, root

    def _get_patterns(self, path: str) -> list[Pattern]:
        grammar = detect_grammar(path)
        return [patterns[grammar] for patterns in self._patterns if grammar in patterns]

    def _searches_as_text(self, path: str) -> bool:
        # If the recipe has patterns, `langs` limits only them, and regular expressions search every file.
        typed = self._grammars is None or bool(self._patterns) or detect_grammar(path) in self._grammars
        return typed and bool(self._regexes or self.whole_files)


def make_whole_file_site(path: str, source: Source, note: str = "") -> Site:
    """Return a site that stands for a whole file."""
    shape = compute_text_shape(note) if note else f"file: {PurePosixPath(path).suffix}"
    return Site(f"{path}:1", path, 1, source.line_count, "", shape=shape, note=note)


def make_sites(path: str, source: Source, hits: Iterable[SiteSpan]) -> list[Site]:
    """Return one site with a unique id for each distinct span, in text order and outer ones first."""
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
        sites.append(
            Site(name, path, line, last, source.display(start, end), hit.symbol, hit.shape, hit.note)
        )
    return sites


def add_enclosing_symbols(path: str, source: Source, hits: list[SiteSpan]) -> list[SiteSpan]:
    """Return the hits with `symbol` set to the name of the definition that contains each."""
    grammar = detect_grammar(path)
    if not hits or grammar is None:
        return hits
    symbols: dict[int, str] = {}
    for span, symbol in list_definitions(parse(source.text, grammar)):
        symbols |= dict.fromkeys(source.get_line_range(span), symbol)
    return [hit._replace(symbol=symbols.get(source.line_at(hit.span[0]), "")) for hit in hits]
