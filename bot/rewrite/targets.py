"""Decides which of the rules' matches belong to each site."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import accumulate

from bot.core.data.sites import Site
from bot.rewrite.conditions import RuleMatch
from bot.syntax.matching.shapes import is_near_miss, is_pattern_match
from bot.syntax.source import Source, Span

MAX_NESTING = 30
COLUMN = re.compile(r":(\d+)(\.\d+)?")


def map_sites_to_matches(
    source: Source, matches: dict[Span, RuleMatch], sites: Sequence[Site]
) -> dict[str, list[Span]]:
    """Map each site's id to the spans of the matches that must be rewritten for it.

    These are the match that equals or contains the site and, for a line or a whole file, the matches that
    start inside it.
    """
    rank = {span: index for index, span in enumerate(matches)}
    spans = sorted(matches)
    starts = [start for start, _ in spans]
    furthest_ends = list(accumulate((end for _, end in spans), max))
    text = source.display()
    targets: dict[str, list[Span]] = {}
    for site in sites:
        place = None if is_near_miss(site) else _locate_site(site, source, text, matches)
        if place is None:
            targets[site.id] = []
            continue
        first, last = bisect_left(starts, place[0]), bisect_right(starts, place[0])
        nearby = spans[max(first - MAX_NESTING, bisect_left(furthest_ends, place[1])) : last]
        around = [
            span
            for span in nearby
            if span[1] >= place[1] and not any(_contains(held, place) for held in matches[span].captured)
        ]
        chosen = [min(around, key=rank.__getitem__)] if around else []
        inside = [] if is_pattern_match(site) else spans[first : bisect_left(starts, place[1])]
        found = list(dict.fromkeys(chosen + inside))
        targets[site.id] = found if all(matches[span].conditions.allows(site.shape) for span in found) else []
    return targets


def _contains(outer: Span, inner: Span) -> bool:
    return outer[0] <= inner[0] and inner[1] <= outer[1]


def _locate_site(site: Site, source: Source, text: str, matches: dict[Span, RuleMatch]) -> Span | None:
    """Return a site's span in the file, or None if its text is not where the site says."""
    if not site.text:
        return (0, len(text)) if site.line == 1 and site.end_line >= source.line_count else None
    if not 1 <= site.line <= source.line_count:
        return None
    start, end = source.line_span(site.line)
    if column := COLUMN.fullmatch(site.id.removeprefix(f"{site.path}:{site.line}")):
        start = end = start + int(column[1]) - 1
    places = []
    while (start := text.find(site.text, start, end + len(site.text))) >= 0:
        places.append((start, start + len(site.text)))
        start += 1
    # The same text may come earlier on the line, in a string.
    return next((span for span in places if span in matches), places[0]) if places else None
