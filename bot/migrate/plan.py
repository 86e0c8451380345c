"""Works out what a sweep has to do, before anything is spent on it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from bot.core.changes import Change, applies
from bot.core.errors import Refused
from bot.core.sites import Unit
from bot.core.sweeps import WHOLE, LedgerRow, SiteStatus
from bot.migrate.combine.batches import BatchPlan, plan_batches, shard
from bot.migrate.combine.owners import load_owners
from bot.migrate.request import MigrateRequest
from bot.sites.search import Scouted
from bot.sites.units import units_of
from bot.workflow.run import Run

if TYPE_CHECKING:
    from bot.migrate.prepare import Start
    from bot.publish.pulls.earlier import Kept
    from bot.publish.pulls.survey import Survey

NO_ROOM = "--max-prs pull requests are open; run again when one is merged or closed"

Units = tuple[Unit, ...]


@dataclass(frozen=True)
class SweepPlan:
    base: str
    """What changes are made on. With `--prepare`, that is the commit after it."""
    found: Scouted
    units: Units
    """Those to work on now."""
    settled: dict[str, LedgerRow]
    """By site id, the rows of the sites that an earlier run accounts for or a later one will."""
    kept: tuple["Kept", ...] = ()
    batches: tuple[BatchPlan, ...] = ()
    waiting: tuple[Units, ...] = ()
    """The units of each batch that could not be opened."""
    owes_prepared: bool = False
    """No pull request has the prepared change, so it goes out even if no site needs an edit."""
    holding: frozenset[str] = frozenset()
    """The files that this run did before `units`, in batches that have not given up their room."""


async def plan_of(
    run: Run, request: MigrateRequest, start: "Start", found: Scouted, survey: "Survey | None"
) -> SweepPlan:
    units = {unit.path: unit for unit in units_of(found.sites)}
    batches = await _batches(run, start, units, survey)
    kept = await _kept(run, start, units.values(), survey) if survey else []
    taken = {path for each in kept for path in each.change.files}
    earlier = {path: survey.rows(unit) for path, unit in units.items() if survey and path not in taken}
    rows = [row for known in earlier.values() for row in known or ()]
    undone = {path for path in units if path not in taken and not earlier.get(path)}
    todo = [path for batch in batches for path in batch.paths if path in undone]
    most, why = _most(run, request, len(todo), units, survey)
    rows += pending((units[path] for path in todo[most:]), why)
    wanted = set(todo[:most])
    shares = {batch.name: tuple(units[path] for path in batch.paths if path in wanted) for batch in batches}
    late = _without_room(batches, shares, survey, run.config.max_prs) if survey else set()
    rows += pending((unit for name in late for unit in shares[name]), NO_ROOM)
    owes = start.prepared is not None and not (survey and survey.holder_of(start.prepared.files))
    if request.shard:
        owes &= not found.sites and request.shard[0] == 1
        batches = shard(batches, *request.shard)
        ours = {path for batch in batches for path in batch.paths}
        found = Scouted(tuple(site for site in found.sites if site.path in ours), found.skipped)
        kept = [each for each in kept if each.change.sites[0].path in ours]
    return SweepPlan(
        start.commit,
        found,
        tuple(unit for batch in batches if batch.name not in late for unit in shares[batch.name]),
        {row.site.id: row for row in rows},
        tuple(kept),
        tuple(batches),
        tuple(shares[batch.name] for batch in batches if batch.name in late),
        owes,
    )


def moved_up(plan: SweepPlan, edits: Sequence[Change], *, atomic: bool) -> SweepPlan | None:
    """A batch that came out empty opens no pull request, so one that waits takes its place.

    A sweep that has gone atomic opens just one, which needs them all.
    """
    asked = plan.holding | {unit.path for unit in plan.units}
    edited = {site.path for change in edits for site in change.sites}
    empty = [b.paths for b in plan.batches if not asked.isdisjoint(b.paths) and edited.isdisjoint(b.paths)]
    spare, holding = len(plan.waiting if atomic else empty), asked.difference(*empty)
    if not (units := tuple(unit for share in plan.waiting[:spare] for unit in share)):
        return None
    ids = {site.id for unit in units for site in unit.sites}
    settled = {site: row for site, row in plan.settled.items() if site not in ids}
    return replace(plan, units=units, settled=settled, kept=(), waiting=plan.waiting[spare:], holding=holding)


def pending(units: Iterable[Unit], reason: str) -> list[LedgerRow]:
    return [LedgerRow(site, SiteStatus.PENDING, reason=reason) for unit in units for site in unit.sites]


async def _batches(
    run: Run, start: "Start", units: Mapping[str, Unit], survey: "Survey | None"
) -> list[BatchPlan]:
    # Every branch has the prepared change, so a file with sites in it would be in all of them.
    if run.recipe.atomic or (start.prepared and not units.keys().isdisjoint(start.prepared.files)):
        return [BatchPlan(WHOLE, tuple(units), ())]
    # Files that are merged still count, so that the others keep their batches and names.
    earlier = survey.earlier if survey else ()
    done = (path for each in earlier for path, sites in each.migrated.items() if sites)
    return plan_batches([*units, *done], await load_owners(run.repo, start.base), run.config.max_files)


async def _kept(run: Run, start: "Start", units: Iterable[Unit], survey: "Survey") -> list["Kept"]:
    files = await run.repo.files(start.commit)
    return [
        replace(each, change=replace(each.change, base=start.commit))
        for each in survey.kept(units)
        if applies(each.change.entries, files)
    ]


def _most(
    run: Run, request: MigrateRequest, todo: int, paths: Iterable[str], survey: "Survey | None"
) -> tuple[int, str]:
    """How many units this run may take, and why no more."""
    if run.recipe.atomic and survey and (holder := survey.holder_of(paths)):
        return 0, f"the rest of this atomic migration is in pull request {holder.pull.number}"
    if run.recipe.atomic and request.limit and request.limit < todo:
        raise Refused(f"An atomic sweep needs all of its {todo:,} units. Leave out --limit.")
    return request.limit or todo, "beyond --limit"


def _without_room(
    batches: Sequence[BatchPlan], shares: Mapping[str, Units], survey: "Survey", max_prs: int
) -> set[str]:
    new = [batch.name for batch in batches if shares[batch.name] and not survey.redoes(batch.paths)]
    return set(new[survey.room(max_prs) :])
