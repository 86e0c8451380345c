"""Sites by shape, as a scout or a learner is shown them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import TypeVar

from bot.core.sites import Site
from bot.report.terminal.migration import extent
from bot.workflow.changes.briefs import gist

T = TypeVar("T")
MOST_SHAPES = 15


def by_shape(sites: Iterable[Site]) -> dict[str, list[Site]]:
    """The commonest shape first."""
    groups = defaultdict(list)
    for site in sites:
        groups[site.shape].append(site)
    return dict(sorted(groups.items(), key=lambda group: (-len(group[1]), group[0])))


def spread(items: Sequence[T], most: int) -> Sequence[T]:
    """A sample from end to end."""
    return items if len(items) <= most else [items[index * len(items) // most] for index in range(most)]


def shapes_shown(sites: Iterable[Site], samples: int) -> str:
    groups = list(by_shape(sites).items())
    lines = []
    for shape, members in groups[:MOST_SHAPES]:
        lines.append(f"{shape.partition(': ')[2]}: {extent(members)}")
        distinct = list({gist(site): site for site in members}.values())
        lines += (f"  {site.id}: {gist(site)}" for site in spread(distinct, samples))
    if rare := [site for _, members in groups[MOST_SHAPES:] for site in members]:
        lines.append(f"{len(groups) - MOST_SHAPES:,} rarer shapes: {extent(rare)}")
    return "\n".join(lines)
