"""Turns the failures of checks into sites, and groups the files that fail for one cause."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from bot.core.data.sites import Site
from bot.core.data.sweeps import CheckResult
from bot.git.repo import Repo
from bot.sites.listed.lists import find_errors_in_output, find_tracebacks_in_output


async def find_failure_sites(repo: Repo, commit: str, failures: Iterable[CheckResult]) -> tuple[Site, ...]:
    """Return the places where tests failed or, if there are none, those that a compiler complains of."""
    sites: list[Site] = []
    for failure in failures:
        sites += await find_sites_in_log(repo, commit, failure.log)
    return merge_sites(sites)


async def find_sites_in_log(repo: Repo, commit: str, log: str) -> tuple[Site, ...]:
    """Return the sites in a failed command's output. They have no text: the fix is often on another line."""
    found = await find_tracebacks_in_output(repo, commit, log) or await find_errors_in_output(
        repo, commit, log
    )
    return tuple(replace(site, text="") for site in found)


def merge_sites(sites: Iterable[Site]) -> tuple[Site, ...]:
    """Make one site, with all their notes, of those that have the same id."""
    merged: dict[str, Site] = {}
    for site in sites:
        first = merged.setdefault(site.id, site)
        if site.note not in first.note:
            merged[site.id] = replace(first, note=f"{first.note}\n{site.note}")
    return tuple(sorted(merged.values(), key=lambda site: (site.path, site.line)))


def group_by_cause(sites: Sequence[Site]) -> tuple[tuple[str, ...], ...]:
    """Return the groups of files whose errors say the same, so that one author sees each cause whole."""
    paths: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for site in sites:
        paths[site.shape][site.path] = None
    return tuple(tuple(group) for group in paths.values() if len(group) > 1)
