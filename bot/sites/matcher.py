"""Finds a recipe's sites in one file."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from enum import IntEnum, auto
from pathlib import PurePosixPath
from typing import NamedTuple

from ast_grep_py import SgNode

from bot.core.data.recipes import Recipe
from bot.core.data.sites import Site
from bot.core.globs import path_filter
from bot.rewrite.imports.names import NameBindings
from bot.sites.near_misses import NameSearch
from bot.syntax.languages import detect_grammar, find_syntax_error, list_grammars
from bot.syntax.matching.patterns import Pattern, compile_pattern, compile_regex, find_required_words
from bot.syntax.matching.shapes import (
    compute_code_shape,
    compute_near_miss_shape,
    compute_text_shape,
    is_near_miss,
)
from bot.syntax.matching.views import View, build_view
from bot.syntax.nodes import (
    find_enclosing_symbol,
    find_innermost_nodes,
    is_comment,
    list_definitions,
)
from bot.syntax.source import Source, Span, read_source
from bot.syntax.trees import SyntaxTree, parse_file


class Closeness(IntEnum):
    """How well code fits a search. The closer of two sites on a line gets the shorter id."""

    EXACT = auto()
    IN_VIEW = auto()
    NEAR = auto()


class SiteSpan(NamedTuple):
    """A span of a file that will become a site once it has an id and line numbers."""

    span: Span
    shape: str
    symbol: str = ""
    note: str = ""
    closeness: Closeness = Closeness.EXACT


class FileScan(NamedTuple):
    """The sites found in one file, with a warning if some may have been missed."""

    sites: list[Site]
    warning: str | None = None
    """Why the file may hold sites that were not found."""
    near_misses: tuple[Site, ...] = ()


class Matcher:
    """Finds the sites of a recipe's patterns, regular expressions or paths, one file at a time."""

    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe
        patterns = [(text, recipe.langs) for text in recipe.patterns]
        regexes = list(recipe.grep)
        if not (patterns or regexes or recipe.sites_from):
            patterns = [
                (r.pattern, (r.lang,) if r.lang else recipe.langs) for r in recipe.rules if not r.regex
            ]
            regexes = [rule.pattern for rule in recipe.rules if rule.regex]
        self._grammars = list_grammars(recipe.langs) if recipe.langs else None
        self._patterns = [compile_pattern(text, langs) for text, langs in patterns]
        self._searches = {pattern: NameSearch(pattern) for by in self._patterns for pattern in by.values()}
        for search in self._searches.values():
            search.defer_imports_to(self._searches.values())
        self._rewrites = [rule.rewrite for rule in recipe.rules if not rule.regex]
        self._outputs: dict[str, list[Pattern]] = {}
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

    def __reduce__(self) -> tuple[object, ...]:
        """Pickle the recipe, since syntax trees cannot be pickled."""
        return Matcher, (self._recipe,)

    def reads(self, path: str) -> bool:
        """Return whether the recipe searches files of this path's type."""
        return bool(self._get_patterns(path)) or self._searches_as_text(path)

    def sites(self, path: str, data: bytes) -> list[Site]:
        """Return the sites in a file."""
        return self._search(path, Source(data), Closeness.IN_VIEW)[0]

    def exact_sites(self, path: str, data: bytes) -> list[Site]:
        """Return the sites that match as they are written. Only these must be gone from migrated code.

        The others may be what a migration writes, as when it adds type arguments or `?.`.
        """
        return self._search(path, Source(data), Closeness.EXACT)[0]

    def scan(self, path: str, data: bytes) -> FileScan:
        """Return the sites and near misses in a file, with a warning if the file does not parse."""
        found, tree = self._search(path, read_source(data), Closeness.NEAR)
        error = tree and tree.error and find_syntax_error(path, data)
        return FileScan(
            [site for site in found if not is_near_miss(site)],
            f"does not parse ({error}), so sites may be missed" if error else None,
            tuple(filter(is_near_miss, found)),
        )

    def _search(self, path: str, source: Source, least: Closeness) -> tuple[list[Site], SyntaxTree | None]:
        """Return what a file has that is at `least` this close, and its tree if a pattern needed one."""
        if self.whole_files:
            return [make_whole_file_site(path, source)], None
        may_match = Pattern.may_match_exactly if least is Closeness.EXACT else Pattern.may_match
        patterns = [pattern for pattern in self._get_patterns(path) if may_match(pattern, source.text)]
        grammar = detect_grammar(path) or ""
        tree = parse_file(source.text, grammar) if patterns else None
        hits = self._match_patterns(source, grammar, patterns, least) if patterns else []
        if self._searches_as_text(path):
            matches = (found for regex in self._regexes for found in regex.finditer(source.text))
            plain = [
                SiteSpan(found.span(), compute_text_shape(source.display(*found.span())))
                for found in matches
                if found[0]
            ]
            lines = {source.line_span(source.line_at(hit.span[0])) for hit in plain}
            hits = [
                hit
                for hit in hits
                if hit.closeness is not Closeness.NEAR
                or source.line_span(source.line_at(hit.span[0])) not in lines
            ]
            hits += add_enclosing_symbols(path, source, plain)
        return [site for site in make_sites(path, source, hits) if site.shape not in self._leave], tree

    def _match_patterns(
        self, source: Source, grammar: str, patterns: list[Pattern], least: Closeness
    ) -> list[SiteSpan]:
        """Match in the file's tree, then look closer wherever a pattern's main name is still unexplained."""
        text, parsed = source.text, parse_file(source.text, grammar)
        searches = [self._searches[pattern] for pattern in patterns] if least > Closeness.EXACT else []
        unexplained = {offset for search in searches for offset in search.find_offsets(text)}
        hits: dict[Span, SiteSpan] = {}

        def match(tree: SyntaxTree, closeness: Closeness) -> None:
            for pattern in patterns:
                search = self._searches[pattern]
                for found in pattern.find_in(tree):
                    own = search.find_own_offsets(text, found) if unexplained else set()
                    if found.span not in hits and (
                        closeness is Closeness.EXACT or not search.name or own & unexplained
                    ):
                        shape, symbol = compute_code_shape(found), find_enclosing_symbol(found.ancestors)
                        hits[found.span] = SiteSpan(found.span, shape, symbol, "", closeness)
                    unexplained.difference_update(own)

        match(parsed, Closeness.EXACT)
        if unexplained:
            unexplained -= self._find_migrated_offsets(text, grammar, parsed.root, searches)
        nodes = find_innermost_nodes(parsed.root, unexplained) if unexplained else {}
        for view in View:
            in_text = view is View.DOCTESTS
            wanted = any(_is_text(nodes[offset]) == in_text for offset in unexplained)
            if (wanted or not all(search.name for search in searches)) and (
                tree := build_view(text, grammar, view)
            ):
                match(tree, Closeness.IN_VIEW)
        if least is not Closeness.NEAR:
            return list(hits.values())
        return [*hits.values(), *_find_near_misses(source, grammar, searches, unexplained)]

    def _find_migrated_offsets(
        self, text: str, grammar: str, root: SgNode, searches: list[NameSearch]
    ) -> set[int]:
        """Return where the patterns' main names are in code that already reads as a rule would write it."""
        if grammar not in self._outputs:
            self._outputs[grammar] = []
            for rewrite in self._rewrites:
                with suppress(ValueError):  # It may be several statements, or of another language.
                    self._outputs[grammar].append(Pattern(rewrite, grammar))
        return {
            offset
            for output in self._outputs[grammar]
            for search in searches
            if search.find_offsets(output.code) and output.may_match(text)
            for found in output.find(root)
            for offset in search.find_own_offsets(text, found)
        }

    def _get_patterns(self, path: str) -> list[Pattern]:
        grammar = detect_grammar(path)
        return [patterns[grammar] for patterns in self._patterns if grammar in patterns]

    def _searches_as_text(self, path: str) -> bool:
        # If the recipe has patterns, `langs` limits only them, and regular expressions search every file.
        typed = self._grammars is None or bool(self._patterns) or detect_grammar(path) in self._grammars
        return typed and bool(self._regexes or self.whole_files)


def _is_text(node: SgNode) -> bool:
    return is_comment(node) or "string" in node.kind()


def _find_near_misses(
    source: Source, grammar: str, searches: list[NameSearch], unexplained: set[int]
) -> Iterator[SiteSpan]:
    """Yield the lines that have a near miss, without their indentation."""
    root = parse_file(source.text, grammar).root
    names = NameBindings(root, grammar)
    for search in searches:
        offsets = unexplained and unexplained & search.find_offsets(source.text)
        for span in sorted(search.find_near_misses(source, root, names, offsets)) if search.is_named else ():
            start, end = source.line_span(source.line_at(span[0]))
            line = start + len(source.indent_at(start)), end
            yield SiteSpan(line, compute_near_miss_shape(source, span), closeness=Closeness.NEAR)


def make_whole_file_site(path: str, source: Source, note: str = "") -> Site:
    """Return a site that stands for a whole file."""
    shape = compute_text_shape(note) if note else f"file: {PurePosixPath(path).suffix}"
    return Site(f"{path}:1", path, 1, source.line_count, "", shape=shape, note=note)


def make_sites(path: str, source: Source, hits: Iterable[SiteSpan]) -> list[Site]:
    """Return one site with a unique id for each distinct span, in text order and outer ones first."""
    distinct = {hit.span: hit for hit in sorted(hits, key=lambda hit: hit.closeness)[::-1]}
    spans = sorted(distinct, key=lambda span: (span[0], -span[1]))
    sites = {}
    taken: Counter[str] = Counter()
    for start, end in sorted(spans, key=lambda span: distinct[span].closeness):
        hit, line = distinct[start, end], source.line_at(start)
        name = f"{path}:{line}"
        if taken[name]:
            name += f":{start - source.line_start(start) + 1}"
        taken[name] += 1
        if taken[name] > 1:  # the calls of a chain start in one column
            name += f".{taken[name]}"
        last = source.line_at(max(start, end - 1))
        sites[start, end] = Site(
            name, path, line, last, source.display(start, end), hit.symbol, hit.shape, hit.note
        )
    return [sites[span] for span in spans]


def add_enclosing_symbols(path: str, source: Source, hits: list[SiteSpan]) -> list[SiteSpan]:
    """Return the hits with `symbol` set to the name of the definition that contains each."""
    grammar = detect_grammar(path)
    if not hits or grammar is None:
        return hits
    symbols: dict[int, str] = {}
    for span, symbol in list_definitions(parse_file(source.text, grammar).root):
        symbols |= dict.fromkeys(source.get_line_range(span), symbol)
    return [hit._replace(symbol=symbols.get(source.line_at(hit.span[0]), "")) for hit in hits]
