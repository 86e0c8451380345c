"""Reports code that a change adds and that one of the repository's recipes is meant to remove."""

from collections import Counter
from collections.abc import Iterator

from bot.core.data.findings import RECIPE_CATEGORY_PREFIX, Finding, Severity
from bot.core.data.recipes import Recipe
from bot.core.data.sites import Site
from bot.review.diff.files import FileDiff
from bot.review.findings.quotes import QuotedFile, UnusableSuggestion, remove_whitespace
from bot.rewrite.rules import Rewriter
from bot.sites.matcher import Matcher
from bot.syntax.source import Source

# Each finding costs a search of its file, and each suggestion a parse.
MAX_FINDINGS_PER_FILE, MAX_SUGGESTIONS_PER_FILE = 500, 10


class Ratchet:
    """Finds new uses, in a diff, of the code that one recipe migrates away from."""

    def __init__(self, recipe: Recipe, rewriter: Rewriter) -> None:
        """Take a recipe, and a rewriter with those of its rules that apply in this repository."""
        self._recipe = recipe
        self._matcher = Matcher(recipe)
        self._rewriter = rewriter

    def findings(self, file: FileDiff, old: bytes, new: bytes) -> Iterator[Finding]:
        """Yield a finding for each site of the recipe that the change adds to the file."""
        recipe, matcher = self._recipe, self._matcher
        if matcher.whole_files or not (file.new and matcher.covers(file.path) and matcher.reads(file.path)):
            return
        sites = self._find_new_sites(file, old, new)
        code = QuotedFile(file.path, file.new.blob, new if sites else b"")
        category = RECIPE_CATEGORY_PREFIX + recipe.name
        for number, site in enumerate(sites[:MAX_FINDINGS_PER_FILE]):
            lines = range(site.line, site.end_line + 1)
            yield Finding(
                code.identity(category, lines),
                file.path,
                site.line,
                site.end_line,
                Severity.MEDIUM,
                category,
                f"New use of what the recipe `{recipe.name}` removes",
                recipe.goal.strip() or recipe.description,
                code.text(lines),
                code.blob,
                self._suggest_rewrite(site, code) if number < MAX_SUGGESTIONS_PER_FILE else None,
            )

    def _find_new_sites(self, file: FileDiff, old: bytes, new: bytes) -> list[Site]:
        """Return the sites on added lines, except those that were only moved or indented."""
        sites = self._matcher.sites(file.path, new)
        if not sites:
            return []
        surplus = Counter(remove_whitespace(site.text) for site in sites)
        surplus.subtract(remove_whitespace(site.text) for site in self._matcher.sites(file.path, old))
        added = file.changes()[0]
        found = {}
        for site in sites:
            if surplus[remove_whitespace(site.text)] > 0 and not added.isdisjoint(
                range(site.line, site.end_line + 1)
            ):
                surplus[remove_whitespace(site.text)] -= 1
                found[site.line] = site
        return list(found.values())

    def _suggest_rewrite(self, site: Site, code: QuotedFile) -> str | None:
        """Return the rule's rewrite of a site, or None if it would also change other lines."""
        result = self._rewriter.apply(site.path, code.source.data, [site])
        text, rewritten = code.source.text, Source(result.data).text
        before = text[: code.source.line_span(site.line)[0]]
        after = text[code.source.line_span(site.end_line)[1] :]
        if not (result.done and rewritten.startswith(before) and rewritten.endswith(after)):
            return None
        lines = range(site.line, site.end_line + 1)
        new = rewritten[len(before) : len(rewritten) - len(after)]
        try:
            return code.replacement(lines, code.text(lines), new)
        except UnusableSuggestion:
            return None
