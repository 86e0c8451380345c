"""Tries proposed rules on approved changes, and keeps those that would have made them."""

import asyncio
import difflib
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from bot.core.data.changes import Change
from bot.core.data.recipes import Rule
from bot.core.data.sites import Site, Unit
from bot.core.errors import Refused
from bot.migrate.editing.rewrite import draft_with_rules
from bot.migrate.migration import Migration
from bot.rewrite.compare import matches_approved_edit
from bot.rewrite.rules import Rewriter
from bot.syntax.matching.shapes import is_near_miss
from bot.syntax.source import Source
from bot.verify.checks.commands import FormatFailed
from bot.workflow.changes.rendering import summarize_site

MIN_SITES = 2
"""One edit does not show what is incidental in it."""
VARIED_SHAPES = 3
DIFFERENCE_CHARACTERS = 1500


@dataclass
class RuleTrial:
    """The result of trying proposed rules on approved changes."""

    rules: list[Rule] = field(default_factory=list)
    """Those accepted, each held to its shapes."""
    reproduced: int = 0
    faults: list[str] = field(default_factory=list)
    """For the learner: why a rule was not accepted."""
    undone: list[str] = field(default_factory=list)
    """For the learner: the migrated sites that no rule did."""


async def try_rules(migration: Migration, proposed: Sequence[Rule], changes: Sequence[Change]) -> RuleTrial:
    """Keep the proposed rules that reproduce the changes. The recipe's own rules apply first, untested."""
    run, trial = migration.run, RuleTrial()
    rules = [rule for rule in proposed if _compiles(migration, rule, trial)]
    while True:  # Without a faulty rule a later one may take its sites, so the others are tried again.
        rewriter = Rewriter([*migration.recipe_rules, *rules], migration.recipe.langs)
        shown: dict[int, list[Site]] = defaultdict(list)
        faulty: set[int] = set()
        trial.undone = []
        for change in changes:
            draft = await draft_with_rules(
                run.repo, rewriter, change.base, Unit(change.sites[0].path, change.sites)
            )
            left, doubts = ({left.site: left.reason for left in each.left} for each in (change, draft))
            undone = [site for site in change.sites if site.id in doubts and site.id not in left]
            trial.undone += (
                f"No rule did {site.id} ({summarize_site(site)}): {doubts[site.id]}" for site in undone
            )
            owned = await assign_sites_to_rules(migration, rules, change)
            if touching := _find_rules_changing_left_sites(rules, owned, left, trial):
                faulty |= touching
            elif owned and (fault := await _compare_with_approved(migration, draft, change, undone)):
                trial.faults.append(fault)
                faulty.update(owned)
            for index, sites in owned.items():
                shown[index] += (site for site in sites if site.id not in doubts)
        if not faulty:
            break
        rules = [rule for index, rule in enumerate(rules) if index not in faulty]
    if (reproduced := sum(map(len, shown.values()))) >= MIN_SITES:
        any_left = any(
            not is_near_miss(site)
            for change in changes
            for site in change.sites
            if site.id in {left.site for left in change.left}
        )
        proven = [index for index in sorted(shown) if shown[index]]
        trial.rules = [
            replace(rules[index], shapes=_allowed_shapes(shown[index], any_left)) for index in proven
        ]
        trial.reproduced = reproduced
    return trial


def _allowed_shapes(shown: Sequence[Site], any_left: bool) -> tuple[str, ...]:
    """Return the shapes that a rule may rewrite. Empty allows any, if the shape made no difference."""
    shapes = tuple(sorted({site.shape for site in shown}))
    return () if len(shapes) >= VARIED_SHAPES and not any_left else shapes


def _compiles(migration: Migration, rule: Rule, trial: RuleTrial) -> bool:
    try:
        Rewriter([rule], migration.recipe.langs)
    except Refused as error:
        trial.faults.append(f"Not valid: {error}")
        return False
    return True


async def assign_sites_to_rules(
    migration: Migration, rules: Sequence[Rule], change: Change
) -> dict[int, list[Site]]:
    """Return, by each rule's index, the sites of a change for which it is the first rule that applies."""
    run, path = migration.run, change.sites[0].path
    data = await run.repo.read((await run.repo.files(change.base))[path].blob)

    def assign() -> dict[int, list[Site]]:
        owned, langs = {}, migration.recipe.langs
        taken = set(Rewriter(migration.recipe_rules, langs).apply(path, data, change.sites).done)
        for index, rule in enumerate(rules):
            done = Rewriter([rule], langs).apply(path, data, change.sites).done
            if sites := [site for site in done if site not in taken]:
                owned[index] = sites
                taken.update(sites)
        return owned

    return await asyncio.to_thread(assign)


def _find_rules_changing_left_sites(
    rules: Sequence[Rule], owned: dict[int, list[Site]], reasons: dict[str, str], trial: RuleTrial
) -> set[int]:
    touched = {index: site for index, sites in owned.items() for site in sites if site.id in reasons}
    trial.faults += (
        (
            f"`{rules[index].pattern}` changes {site.id} ("
            f"{summarize_site(site)}), which must be left: {reasons[site.id]}"
        )
        for index, site in touched.items()
    )
    return set(touched)


async def _compare_with_approved(
    migration: Migration, draft: Change, approved: Change, undone: Sequence[Site]
) -> str:
    """Describe how the rules' change differs from the approved one, apart from layout and `undone`."""
    run, entries, path = migration.run, draft.entries, draft.sites[0].path
    if not entries:
        return ""
    with suppress(FormatFailed):
        entries = await migration.verifier.checks.format(draft.base, entries, offline=True) or entries
    sides = entries[0].old, entries[0].new, approved.entries[0].new if approved.files == [path] else None
    blobs = [await run.repo.read(side.blob) for side in sides if side]
    if len(blobs) < len(sides):
        return run.library.prompt("rule-needs-more", path=path, files=", ".join(approved.files))
    before, made, wanted = blobs
    if await asyncio.to_thread(
        matches_approved_edit, path, before, made, wanted, [site.text for site in undone]
    ):
        return ""
    difference = await asyncio.to_thread(_difference, made, wanted)
    return run.library.prompt("rule-unlike", path=path, difference=difference)


def _difference(made: bytes, approved: bytes) -> str:
    ours, theirs = (source.display().split("\n") for source in map(Source, (made, approved)))
    return "\n".join(list(difflib.unified_diff(ours, theirs, n=0, lineterm=""))[2:])[:DIFFERENCE_CHARACTERS]
