"""Scouts one file and applies rules to it."""

from bot.core.data.recipes import Recipe
from bot.rewrite.rules import Rewriter
from bot.sites.matcher import Matcher
from bot.syntax.languages import detect_grammar


def rewritten(path, code, *rules, **scout):
    """The result and the reasons for doubt, once a second run is seen to change nothing."""
    data = code.encode() if isinstance(code, str) else code
    langs = tuple(filter(None, [detect_grammar(path)]))
    matcher, rewriter = Matcher(Recipe(langs=langs, rules=rules, **scout)), Rewriter(rules, langs)
    sites = matcher.sites(path, data)
    result = rewriter.apply(path, data, sites)
    assert sorted([*(site.id for site in result.done), *result.doubts]) == sorted(site.id for site in sites)
    assert rewriter.apply(path, result.data, matcher.sites(path, result.data)).data == result.data
    return result.data.decode() if isinstance(code, str) else result.data, list(result.doubts.values())
