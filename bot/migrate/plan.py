"""Works out what a migration has to do, before any author is paid."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from bot.core.data.changes import Change, Verdict, entries_apply_to
from bot.core.data.recipes import Recipe
from bot.core.data.sites import Site, Unit
from bot.core.data.sweeps import SINGLE_BATCH_NAME, Cause, LedgerRow, SiteStatus
from bot.core.errors import Refused
from bot.core.serial import dump_json
from bot.core.text.wording import counted
from bot.migrate.combine.batches import BatchPlan, plan_batches, select_shard
from bot.migrate.combine.checking import CombinedChecks
from bot.migrate.combine.owners import load_owners
from bot.migrate.planning.groundwork import (
    GroundworkFailed,
    apply_groundwork,
    find_earlier_groundwork,
    make_groundwork,
)
from bot.migrate.planning.planner import find_or_write_plan, forget_plan
from bot.migrate.planning.proposal import PublishedPlan, SavedGroundwork, SavedPlan
from bot.migrate.planning.protected import ProtectedFiles, add_closed_files, find_protected_files, open_files
from bot.migrate.planning.search import Search
from bot.migrate.prepare import Start, run_prepare_command
from bot.migrate.request import MigrateRequest, choose_source
from bot.sites.search import FoundSites
from bot.sites.sources import SiteSource
from bot.sites.units import group_into_units
from bot.verify.checks.commands import Checks
from bot.verify.packages.editing import apply_dependency_changes
from bot.verify.verifier import Verifier
from bot.workflow.run import Run


@dataclass(frozen=True)
class ReusableChange:
    """A change that an earlier run verified and published, and that applies to the new base as it is."""

    change: Change
    verdict: Verdict


@dataclass(frozen=True)
class EarlierWork:
    """What earlier runs of the migration have published."""

    settled: Mapping[str, tuple[LedgerRow, ...]] = field(default_factory=dict)
    """By path, the ledger's rows for each file that needs no work now."""
    reusable: tuple[ReusableChange, ...] = ()
    migrated: tuple[str, ...] = ()
    """The files that were migrated, merged or not."""
    to_redo: frozenset[str] = frozenset()
    """The files of open pull requests that have to be made again."""
    held: Mapping[str, int] = field(default_factory=dict)
    """By path, the number of the pull request that has the file and that we may not rewrite."""
    unedited: tuple[str, ...] = ()
    """The files that were worked on without giving an edit, the longest ago first."""
    room: int | None = None
    """How many more pull requests may be opened. None if there is no limit."""


@dataclass(frozen=True)
class Plan:
    """What a migration will do: its recipe, its sites, and the units and batches of this run."""

    recipe: Recipe
    start: Start
    source: SiteSource
    found: FoundSites
    proposal: SavedPlan | None = None
    """What a planner worked out, if one was asked. `recipe` includes it."""
    groundwork: SavedGroundwork | None = None
    """The recipe's groundwork, once it is made. `start` includes it."""
    protected: ProtectedFiles = field(default_factory=ProtectedFiles)
    units: tuple[Unit, ...] = ()
    """The units to work on now."""
    settled: Mapping[str, LedgerRow] = field(default_factory=dict)
    """By site id, the rows of the sites that an earlier run accounts for or a later one will."""
    reused: tuple[ReusableChange, ...] = ()
    batches: tuple[BatchPlan, ...] = ()
    is_shard: bool = False
    """Other machines do the other batches."""
    publishes_prepared: bool = False
    """No pull request has the prepared change yet, so it is published even if no site needs an edit."""
    failure_sites: tuple[Site, ...] = ()
    """In a fix, those of the sites that the checks' failures on the base name."""

    @property
    def needs_groundwork(self) -> bool:
        """Whether the recipe has a step to take before the sites, and that step is not made yet."""
        return self.recipe.has_groundwork and self.groundwork is None

    def to_record(self) -> str:
        """Return the JSON with which a pull request spares later runs the planner and the groundwork."""
        if not (self.proposal or self.groundwork):
            return ""
        return dump_json(replace(self.proposal or SavedPlan(Search(), ""), groundwork=self.groundwork))


async def find_work(
    run: Run, request: MigrateRequest, checks: Checks, published: Sequence[PublishedPlan] = ()
) -> Plan:
    """Run the prepare step, pay a planner if the request needs one, and find the sites.

    `published` has the plans of earlier pull requests. `schedule_work` completes the result.
    """
    recipe, proposal, groundwork = request.recipe, None, None
    start = await run_prepare_command(run, recipe, checks, await run.base(request.base))
    if request.needs_planner:
        proposal = await find_or_write_plan(run, request, checks, start.commit, published)
        recipe = proposal.approach.apply_to(proposal.search.apply_to(recipe), request.guide, run.library)
    source = choose_source(run, request, recipe, checks, start.base, has_model=bool(run.session.model))
    if recipe.has_groundwork:
        groundwork = await find_earlier_groundwork(run, recipe, start.base, published)
    if recipe.dependencies and not groundwork:  # A recipe's bad one is refused before the plan is shown.
        await apply_dependency_changes(run.repo, start.commit, recipe.dependencies)
    plan = Plan(recipe, start, source, FoundSites((), ()), proposal)
    return await _find_sites(run, request, checks, plan, groundwork)


async def add_groundwork(run: Run, request: MigrateRequest, verifier: Verifier, plan: Plan) -> Plan:
    """Pay for the approved plan's groundwork, and find the sites again in its result."""
    closed = tuple(plan.protected.closed)
    try:
        groundwork = await make_groundwork(run, plan.recipe, verifier, plan.start, closed)
    except GroundworkFailed:
        if plan.proposal:
            forget_plan(run, plan.proposal)
        raise
    after = await _find_sites(run, request, verifier.checks, plan, groundwork, approved=True)
    if (before := len(plan.found.sites)) != (now := len(after.found.sites)):
        run.note(
            f"After the first commit, the search finds {counted(now, 'site')}, where it found {before:,}"
        )
    return after


async def _find_sites(
    run: Run,
    request: MigrateRequest,
    checks: Checks,
    plan: Plan,
    groundwork: SavedGroundwork | None,
    *,
    approved: bool = False,
) -> Plan:
    """Return the plan with its first commit, the sites in that commit and the protected files it needs."""
    recipe = plan.recipe
    start = await apply_groundwork(run, plan.start, groundwork) if groundwork else plan.start
    plan = replace(plan, start=start, groundwork=groundwork, found=await plan.source.find(start.commit))
    needed = dict.fromkeys([*(site.path for site in plan.found.sites), *recipe.protected])
    # `publish` checks a shard against its own options, which know of no approval.
    may_ask = not (approved or request.dry_run or request.out)
    protected = await find_protected_files(run, recipe, start.commit, needed, may_ask=may_ask)
    recipe = open_files(recipe, protected)
    if not request.out:  # `publish` knows only the sites of the search.
        plan = replace(plan, found=await add_closed_files(run, plan.found, protected, start))
    may_fail_alone = start.prepared and not (recipe.atomic or plan.needs_groundwork)
    runs_checks = not (groundwork and request.dry_run)
    if may_fail_alone and runs_checks and await CombinedChecks(run, recipe, checks, start).failure([]):
        # No change could be blamed for a failure that is there without any.
        step = "the first commit" if groundwork else "--prepare"
        run.note(f"The checks fail after {step}, so all changes must pass together, on one branch")
        recipe = replace(recipe, atomic=True)
    return replace(plan, recipe=recipe, protected=protected)


async def schedule_work(run: Run, request: MigrateRequest, plan: Plan, earlier: EarlierWork) -> Plan:
    """Decide which of the plan's sites this run works on, and in which batches."""
    units = {unit.path: unit for unit in group_into_units(plan.found.sites)}
    closed = [
        units.pop(path) for path in plan.protected.closed if path in units and path not in earlier.settled
    ]
    batches = await _plan_batches(run, plan, list(units), earlier)
    reused = await _find_reusable(run, plan.start, earlier)
    reused_paths = {path for each in reused for path in each.change.files}
    rows = [row for path, known in earlier.settled.items() if path not in reused_paths for row in known]
    undone = units.keys() - reused_paths - earlier.settled.keys()
    todo = [units[path] for batch in batches for path in batch.paths if path in undone]
    todo, postponed = _apply_limit(plan, todo, request.limit, earlier)
    no_room = _find_paths_without_room(batches, {unit.path for unit in todo}, earlier)
    waiting = [unit for unit in todo if unit.path in no_room]
    rows += [*postponed, *_pending(waiting, cause=Cause.TOO_MANY_PULL_REQUESTS)]
    rows += (
        LedgerRow(site, SiteStatus.LEFT, cause=Cause.PROTECTED) for unit in closed for site in unit.sites
    )
    prepared = plan.start.prepared
    plan = replace(
        plan,
        units=tuple(unit for unit in todo if unit.path not in no_room),
        settled={row.site.id: row for row in rows},
        reused=tuple(reused),
        batches=tuple(batches),
        is_shard=request.shard is not None and request.shard[1] > 1,
        publishes_prepared=prepared is not None and earlier.held.keys().isdisjoint(prepared.files),
    )
    return _narrow_to_shard(plan, *request.shard) if request.shard else plan


async def _plan_batches(run: Run, plan: Plan, paths: list[str], earlier: EarlierWork) -> list[BatchPlan]:
    prepared = plan.start.prepared
    # Every branch has the prepared change, so a file with sites in it would be in all of them.
    if plan.recipe.atomic or (prepared and not set(paths).isdisjoint(prepared.files)):
        return [BatchPlan(SINGLE_BATCH_NAME, tuple(paths), ())]
    # Files that are merged still count, so that the others keep their batches and names.
    owners = await load_owners(run.repo, plan.start.base)
    return plan_batches([*paths, *earlier.migrated], owners, run.config.max_files)


async def _find_reusable(run: Run, start: Start, earlier: EarlierWork) -> list[ReusableChange]:
    files = await run.repo.files(start.commit)
    return [
        replace(each, change=replace(each.change, base=start.commit))
        for each in earlier.reusable
        if entries_apply_to(each.change.entries, files)
    ]


def _apply_limit(
    plan: Plan, todo: list[Unit], limit: int | None, earlier: EarlierWork
) -> tuple[list[Unit], list[LedgerRow]]:
    """Return the units that this run may take, and pending rows for the others."""
    if plan.recipe.atomic:
        if numbers := [earlier.held[site.path] for site in plan.found.sites if site.path in earlier.held]:
            return [], _pending(
                todo, reason=f"the changes only work together, and the rest is in pull request {numbers[0]}"
            )
        if limit and limit < len(todo):
            raise Refused(f"The changes to all {len(todo):,} files only work together. Leave out --limit.")
    count = limit or len(todo)
    return todo[:count], _pending(todo[count:], cause=Cause.BEYOND_LIMIT)


def _find_paths_without_room(batches: Sequence[BatchPlan], todo: set[str], earlier: EarlierWork) -> set[str]:
    """Return the paths of the batches that would need more pull requests than may be opened."""
    if earlier.room is None:
        return set()
    new = [b for b in batches if not todo.isdisjoint(b.paths) and earlier.to_redo.isdisjoint(b.paths)]
    # A batch that never gives an edit must not keep the others waiting for ever.
    turn = {path: number for number, path in enumerate(earlier.unedited)}
    new.sort(key=lambda batch: min(turn.get(path, -1) for path in batch.paths if path in todo))
    return {path for batch in new[earlier.room :] for path in batch.paths}


def _narrow_to_shard(plan: Plan, index: int, total: int) -> Plan:
    batches = select_shard(plan.batches, index, total)
    paths = {path for batch in batches for path in batch.paths}
    return replace(
        plan,
        found=plan.found._replace(sites=tuple(site for site in plan.found.sites if site.path in paths)),
        units=tuple(unit for unit in plan.units if unit.path in paths),
        reused=tuple(each for each in plan.reused if each.change.sites[0].path in paths),
        batches=tuple(batches),
        publishes_prepared=plan.publishes_prepared and not plan.found.sites and index == 1,
    )


def _pending(
    units: Iterable[Unit], *, cause: Cause | None = None, reason: str | None = None
) -> list[LedgerRow]:
    sites = (site for unit in units for site in unit.sites)
    return [LedgerRow(site, SiteStatus.PENDING, reason=reason, cause=cause) for site in sites]
