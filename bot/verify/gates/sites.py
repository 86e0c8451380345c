"""Gates that require each of a change's sites to be migrated, or left with a reason."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator, Sequence

from bot.core.data.sites import Site
from bot.syntax.source import Source
from bot.verify.gates.edits import FileEdit, Violations
from bot.verify.gates.frameworks import RUNNER_FILES, RUNNER_NAMES
from bot.verify.gates.inputs import GateInput, Rescan

OR_LEAVE = "or list it in `left` with the reason"


def check_sites(given: GateInput) -> Violations:
    """Refuse a site that is neither changed nor listed in `left`, and any new match of the patterns."""
    ours = {site.id for site in given.change.sites}
    for item in given.change.left:
        path = item.site.partition(":")[0]
        if item.site not in ours:
            yield path, f"`left` names {item.site}, which is not one of the sites. Remove it."
        elif not item.reason.strip():
            yield path, f"site {item.site} is left without a reason. Give one."
    left = {item.site for item in given.change.left}
    edited = {edit.old_path for edit in given.edits}
    for site in given.change.sites:
        if site.path not in edited and site.id not in left:
            yield site.path, f"site {site.id} is unchanged. Change it, {OR_LEAVE}."
    for edit in given.edits:
        sites = given.sites.get(edit.old_path, [])
        for message in _check_file(edit, sites, left, given.rescan, bool(given.recipe.site_command)):
            yield edit.path, message


def check_deleted_files(given: GateInput) -> Violations:
    """Refuse to delete a file that has sites, unless it is the site, or a replaced test runner's own file."""
    for edit in given.edits:
        if RUNNER_FILES.search(edit.path) and RUNNER_NAMES.search(edit.path) and given.swaps_runner:
            continue
        if not edit.new_file and not all(
            _covers_whole_file(site, edit) for site in given.sites.get(edit.path, ())
        ):
            yield edit.path, "deleting the file does not migrate its sites. Restore it and change them."


def _covers_whole_file(site: Site, edit: FileEdit) -> bool:
    """Say whether a site is a whole file. A finding has no text either, but covers only some lines."""
    return not site.text and site.line == 1 and site.end_line >= Source(edit.old).line_count


def _check_file(
    edit: FileEdit, sites: Sequence[Site], left: set[str], rescan: Rescan | None, listed_again: bool
) -> Iterator[str]:
    if not edit.new_file:
        yield from (f"site {s.id} is in `left`, but its file is deleted." for s in sites if s.id in left)
        return
    before: list[Site] = []
    if rescan:
        after = _find_matches(rescan, edit.path, edit.new)
        if not after and edit.path != edit.old_path:  # A name that the search skips must not hide matches.
            after = _find_matches(rescan, edit.old_path, edit.new)
        if not (after or left) and _rewrites_every_site(edit, sites):
            return
        before = _find_matches(rescan, edit.old_path, edit.old)
        yield from _compare_matches(edit, before, after, {site.id for site in sites}, left)
    matched = {site.id for site in before}
    for site in sites:
        if site.id in left or site.id in matched:
            continue
        # The command that lists a site says when it is gone, wherever it was mended.
        if site.text and not listed_again and not edit.changes_lines(site.line, site.end_line):
            yield (
                f"the lines of site {site.id} are unchanged. Change them, {OR_LEAVE}. "
                "If the right fix is on another line, list the site in `left` and say where."
            )
        elif edit.path == edit.old_path and edit.old_file == edit.new_file:
            yield f"site {site.id} is unchanged. Change the file, {OR_LEAVE}."


def _rewrites_every_site(edit: FileEdit, sites: Sequence[Site]) -> bool:
    """Tell quickly whether each site has a line that the new file has nowhere."""
    gone = set(edit.removed).difference(edit.new_lines)
    return all(not gone.isdisjoint(edit.old_lines[site.line - 1 : site.end_line]) for site in sites)


def _find_matches(rescan: Rescan, path: str, data: bytes) -> list[Site]:
    return [site for site in rescan(path, data) if site.text] if data else []


def _compare_matches(
    edit: FileEdit, before: list[Site], after: list[Site], ours: set[str], left: set[str]
) -> Iterator[str]:
    """Yield a message for each unexpected match after the edit, and for each left site that is gone.

    Only the sites in `left`, and those that belong to other changes, may still match.
    """
    staying = [site for site in before if site.id in left or site.id not in ours]
    going = [site for site in before if site.id in ours and site.id not in left]
    if after:
        old, new = edit.anchors
        _, staying, after = pair_sites(staying, after, lambda s, anchors: (anchors[s.line], s.text), old, new)
        unchanged, going, after = pair_sites(
            going, after, lambda s, anchors: (anchors[s.line], s.text), old, new
        )
        yield from (f"site {site.id} is unchanged. Change it, {OR_LEAVE}." for site, _ in unchanged)
        _, staying, after = pair_sites(staying, after, lambda s, _: s.text, old, new)
        _, staying, after = pair_sites(staying, after, lambda s, anchors: anchors[s.line], old, new)
        respelled, _, after = pair_sites(going, after, lambda s, anchors: anchors[s.line], old, new)
        for site, _ in respelled:
            yield f"site {site.id} was edited but still matches. Finish it, {OR_LEAVE}."
        _, staying, after = pair_sites(staying, after, lambda s, _: s.symbol or object(), old, new)
    for site in after:
        yield f"line {site.line} now matches what this migration removes. Write it the new way."
    for site in staying:
        if site.id in left:
            yield f"site {site.id} is in `left`, but it is gone. Take it out of `left`, or restore it."


def pair_sites(
    olds: list[Site],
    news: list[Site],
    key: Callable[[Site, list[int]], Hashable],
    old_anchors: list[int],
    new_anchors: list[int],
) -> tuple[list[tuple[Site, Site]], list[Site], list[Site]]:
    """Pair old sites with new ones by `key`. Return the pairs, then the unpaired old and new sites."""
    waiting: defaultdict[Hashable, deque[Site]] = defaultdict(deque)
    for site in news:
        waiting[key(site, new_anchors)].append(site)
    paired, single = [], []
    for site in olds:
        if partners := waiting.get(key(site, old_anchors)):
            paired.append((site, partners.popleft()))
        else:
            single.append(site)
    return paired, single, sorted((s for rest in waiting.values() for s in rest), key=lambda s: s.line)
