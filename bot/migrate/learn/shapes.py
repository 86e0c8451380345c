"""Groups sites by shape, and describes the groups to a model."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import TypeVar

from bot.core.data.sites import Site, describe_site_count
from bot.workflow.changes.rendering import summarize_site

T = TypeVar("T")
MOST_SHAPES = 15


def group_by_shape(sites: Iterable[Site]) -> dict[str, list[Site]]:
    """Group sites by their shape, the most common shape first."""
    groups = defaultdict(list)
    for site in sites:
        groups[site.shape].append(site)
    return dict(sorted(groups.items(), key=lambda group: (-len(group[1]), group[0])))


def sample_evenly(items: Sequence[T], most: int) -> Sequence[T]:
    """Return at most `most` items, evenly spaced."""
    return items if len(items) <= most else [items[index * len(items) // most] for index in range(most)]


def describe_shapes(sites: Iterable[Site], samples: int) -> str:
    """List each shape with its count and a few sample sites, for a prompt."""
    groups = list(group_by_shape(sites).items())
    lines = []
    for shape, members in groups[:MOST_SHAPES]:
        lines.append(f"{shape.partition(': ')[2]}: {describe_site_count(members)}")
        distinct = list({summarize_site(site): site for site in members}.values())
        lines += (f"  {site.id}: {summarize_site(site)}" for site in sample_evenly(distinct, samples))
    if rare := [site for _, members in groups[MOST_SHAPES:] for site in members]:
        lines.append(f"{len(groups) - MOST_SHAPES:,} rarer shapes: {describe_site_count(rare)}")
    return "\n".join(lines)
