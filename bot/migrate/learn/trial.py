"""Tries proposed rules on approved changes, and keeps those that would have made them."""

import asyncio
import difflib
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from bot.core.changes import Change
from bot.core.errors import Refused
from bot.core.recipes import Rule
from bot.core.sites import Site, Unit
from bot.migrate.rewriting import drafted
from bot.migrate.work import Work
from bot.rewrite.likeness import alike
from bot.rewrite.rules import Rewriter
from bot.syntax.source import Source
from bot.verify.checks.commands import FormatFailed
from bot.workflow.changes.briefs import gist
from bot.workflow.run import Run

LEAST_SITES = 2
"""One edit does not show what is incidental in it."""
VARIED_SHAPES = 3
DIFFERENCE_CHARACTERS = 1500


@dataclass
class Trial:
    rules: list[Rule] = field(default_factory=list)
    """Those accepted, each held to its shapes."""
    reproduced: int = 0
    faults: list[str] = field(default_factory=list)
    """For the learner: why a rule was not accepted."""
    undone: list[str] = field(default_factory=list)
    """For the learner: the migrated sites that no rule did."""


async def try_rules(work: Work, proposed: Sequence[Rule], changes: Sequence[Change]) -> Trial:
    """Each change is of one unit. The recipe's own rules come first, and are not on trial."""
    run, trial = work.run, Trial()
    rules = [rule for rule in proposed if _compiles(run, rule, trial)]
    while True:  # Without a faulty rule a later one may take its sites, so the others are tried again.
        rewriter = Rewriter([*work.rules, *rules], run.recipe.langs)
        shown: dict[int, list[Site]] = defaultdict(list)
        faulty: set[int] = set()
        trial.undone = []
        for change in changes:
            draft = await drafted(run, rewriter, change.base, Unit(change.sites[0].path, change.sites))
            left, doubts = ({left.site: left.reason for left in each.left} for each in (change, draft))
            undone = [site for site in change.sites if site.id in doubts and site.id not in left]
            trial.undone += (f"No rule did {site.id} ({gist(site)}): {doubts[site.id]}" for site in undone)
            owned = await sites_by_rule(work, rules, change)
            if touching := _overreaching(rules, owned, left, trial):
                faulty |= touching
            elif owned and (fault := await _unlike(run, draft, change, undone)):
                trial.faults.append(fault)
                faulty.update(owned)
            for index, sites in owned.items():
                shown[index] += (site for site in sites if site.id not in doubts)
        if not faulty:
            break
        rules = [rule for index, rule in enumerate(rules) if index not in faulty]
    if (reproduced := sum(map(len, shown.values()))) >= LEAST_SITES:
        any_left = any(change.left for change in changes)
        proven = [index for index in sorted(shown) if shown[index]]
        trial.rules = [replace(rules[index], shapes=_shapes(shown[index], any_left)) for index in proven]
        trial.reproduced = reproduced
    return trial


def _shapes(shown: Sequence[Site], any_left: bool) -> tuple[str, ...]:
    """Where several shapes were changed alike and no site was left, the shape is seen not to matter."""
    shapes = tuple(sorted({site.shape for site in shown}))
    return () if len(shapes) >= VARIED_SHAPES and not any_left else shapes


def _compiles(run: Run, rule: Rule, trial: Trial) -> bool:
    try:
        Rewriter([rule], run.recipe.langs)
    except Refused as error:
        trial.faults.append(f"Not valid: {error}")
        return False
    return True


async def sites_by_rule(work: Work, rules: Sequence[Rule], change: Change) -> dict[int, list[Site]]:
    """By each rule's index, the sites of a change that it does and no rule before it."""
    run, path = work.run, change.sites[0].path
    data = await run.repo.read((await run.repo.files(change.base))[path].blob)

    def share_out() -> dict[int, list[Site]]:
        owned, langs = {}, run.recipe.langs
        taken = set(Rewriter(work.rules, langs).apply(path, data, change.sites).done)
        for index, rule in enumerate(rules):
            done = Rewriter([rule], langs).apply(path, data, change.sites).done
            if sites := [site for site in done if site not in taken]:
                owned[index] = sites
                taken.update(sites)
        return owned

    return await asyncio.to_thread(share_out)


def _overreaching(
    rules: Sequence[Rule], owned: dict[int, list[Site]], reasons: dict[str, str], trial: Trial
) -> set[int]:
    touched = {index: site for index, sites in owned.items() for site in sites if site.id in reasons}
    trial.faults += (
        f"`{rules[index].pattern}` changes {site.id} ({gist(site)}), which must be left: {reasons[site.id]}"
        for index, site in touched.items()
    )
    return set(touched)


async def _unlike(run: Run, draft: Change, approved: Change, undone: Sequence[Site]) -> str:
    """How the rules' change differs from the approved one. Empty if only in layout and `undone`."""
    entries, path = draft.entries, draft.sites[0].path
    if not entries:
        return ""
    with suppress(FormatFailed):
        entries = await (await run.verifier()).checks.format(draft.base, entries, offline=True) or entries
    sides = entries[0].old, entries[0].new, approved.entries[0].new if approved.files == [path] else None
    blobs = [await run.repo.read(side.blob) for side in sides if side]
    if len(blobs) < len(sides):
        return run.library.prompt("rule-needs-more", path=path, files=", ".join(approved.files))
    before, made, wanted = blobs
    if await asyncio.to_thread(alike, path, before, made, wanted, [site.text for site in undone]):
        return ""
    difference = await asyncio.to_thread(_difference, made, wanted)
    return run.library.prompt("rule-unlike", path=path, difference=difference)


def _difference(made: bytes, approved: bytes) -> str:
    ours, theirs = (source.shown().split("\n") for source in map(Source, (made, approved)))
    return "\n".join(list(difflib.unified_diff(ours, theirs, n=0, lineterm=""))[2:])[:DIFFERENCE_CHARACTERS]
