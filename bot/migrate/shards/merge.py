"""Merges the shards that `publish` is given into one result."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from bot.core.data.changes import Change, migrated_site_ids
from bot.core.data.recipes import Recipe
from bot.core.data.sweeps import SINGLE_BATCH_NAME, Batch, Cause, LedgerRow, SiteStatus, Sweep
from bot.core.errors import Refused, RunError
from bot.migrate.combine.bisection import bisect
from bot.migrate.combine.checking import CombinedChecks
from bot.migrate.combine.commits import commit_batch
from bot.migrate.combine.groups import UNDECIDED, CheckedGroup
from bot.migrate.combine.owners import load_owners
from bot.migrate.ledger import Rows, withdraw
from bot.migrate.plan import EarlierWork, Plan
from bot.migrate.prepare import Start
from bot.migrate.request import MigrateRequest, choose_source
from bot.migrate.result import MigrationResult
from bot.migrate.shards.files import Shard, load_shard
from bot.migrate.shards.validate import require_same_sweep, validate_prepared, validate_shard
from bot.sites.search import FoundSites, filter_sites
from bot.verify.checks.commands import Checks
from bot.verify.verifier import save_change
from bot.workflow.run import Run

NOT_JOINED = "checked within its own shard, not together with the others"


@dataclass
class _ShardProblems:
    lines: list[str] = field(default_factory=list)

    @contextmanager
    def catch(self, path: Path) -> Iterator[None]:
        """Note a refusal of this shard and go on, so that it does not hold up the others."""
        try:
            yield
        except Refused as error:
            self.lines.append(f"{path} is refused: {str(error).rstrip('.')}.")

    def require_any(self, shards: object) -> None:
        if not shards:
            raise Refused("\n".join(self.lines))


async def merge_shards(
    run: Run, request: MigrateRequest, paths: Sequence[Path], find_earlier_work: Callable[[Plan], EarlierWork]
) -> MigrationResult:
    """Validate the shards and merge those that fit. With `--out`, also run the checks on their union."""
    recipe, problems = request.recipe, _ShardProblems()
    checks = run.create_verifier(recipe).checks
    shards, starts = await _load_shards(run, recipe, paths, problems)
    # If they differ, the fewest are refused.
    start = Counter(starts.values()).most_common(1)[0][0]
    source = choose_source(run, request, recipe, checks, start.base)
    if recipe.site_command:  # The command is the repository's code, which must not run beside a write token.
        found = await filter_sites(
            run.repo, start.commit, _claimed_sites(list(shards.values())), recipe, request.since
        )
    else:
        found = await source.find(start.commit)
    earlier = find_earlier_work(Plan(replace(recipe, atomic=False), start, source, found))
    sites = {site.id: site for site in found.sites}
    valid: list[tuple[Shard, list[CheckedGroup]]] = []
    for path, shard in shards.items():
        with problems.catch(path):
            valid.append((shard, await validate_shard(run.repo, recipe, shard, start, sites)))
    problems.require_any(valid)
    sweeps = [shard.sweep for shard, _ in valid]
    ledger = _merge_ledgers(recipe, found, valid, earlier)
    batches, ledger = await _commit_batches(run, recipe, start, valid, ledger, problems)
    total = valid[0][0].total
    if request.out:
        batches, ledger = await _keep_passing_together(run, recipe, checks, start, batches, ledger)
    elif total > 1:
        batches = tuple(map(_mark_checked_alone, batches))
    lost = sorted(set(range(1, total + 1)) - {shard.index for shard, _ in valid})
    # A shard that an earlier publish had is not missed. A command's sites are known only from the shards.
    if lost and (recipe.site_command or any(row.cause is Cause.SHARD_LOST for row in ledger)):
        problems.lines.append(
            f"Not published: shard {', '.join(f'{index}/{total}' for index in lost)}. "
            f"Run it again alone, as `--shard {lost[0]}/{total} --out FOLDER`, and hand that folder in."
        )
    sweep = Sweep(
        recipe.name,
        recipe.goal,
        ledger,
        batches,
        tuple(verdict for each in sweeps for verdict in each.verdicts),
        found.skipped,
        "\n\n".join(dict.fromkeys(each.synthesis for each in sweeps if each.synthesis)),
        {path: why for each in sweeps for path, why in each.repaired.items()},
        near_misses=found.near_misses,
    )
    return MigrationResult(
        sweep, RunError("\n".join(problems.lines)) if problems.lines else None, start.prepared
    )


async def _load_shards(
    run: Run, recipe: Recipe, paths: Sequence[Path], problems: _ShardProblems
) -> tuple[dict[Path, Shard], dict[Path, Start]]:
    """Load the shards with their starting commits. Of a shard that was run twice, the newer file counts."""
    base = await run.base()
    shards: dict[Path, Shard] = {}
    starts = {}
    for path in sorted(paths, key=lambda path: -path.stat().st_mtime):
        with problems.catch(path):
            shard = await load_shard(run.repo, path)
            require_same_sweep(recipe, shard, base)
            if other := next((each for each in shards.values() if each.total != shard.total), None):
                raise Refused(f"it is share {shard.label}, and a newer one is {other.label}")
            if all(each.index != shard.index for each in shards.values()):
                starts[path], shards[path] = (
                    await validate_prepared(run.repo, recipe, base, shard.prepared),
                    shard,
                )
    problems.require_any(shards)
    return dict(sorted(shards.items(), key=lambda item: item[1].index)), starts


def _claimed_sites(shards: Sequence[Shard]) -> FoundSites:
    rows = (row for shard in shards for row in shard.sweep.ledger if not _is_found_by_shard(row))
    return FoundSites(tuple({row.site.id: row.site for row in rows}.values()), shards[0].sweep.skipped)


def _is_found_by_shard(row: LedgerRow) -> bool:
    """Tell whether a row's site appeared during the work, and is not one of the base's."""
    return row.found_later or row.cause is Cause.FOUND_AFTER_MIGRATION


def _merge_ledgers(
    recipe: Recipe, found: FoundSites, valid: Sequence[tuple[Shard, list[CheckedGroup]]], earlier: EarlierWork
) -> Rows:
    """Merge the shards' rows. A site is migrated only if a change or a pull request shows it."""
    changes = [change for _, groups in valid for group in groups for change in group.changes]
    done = migrated_site_ids(changes)
    reported = [row for shard, _ in valid for row in shard.sweep.ledger]
    # Another site's edit can remove a site: one in the same file or, if a command lists them, in any.
    edited = {path for change in changes for path in change.files}
    done |= {
        row.site.id
        for shard, groups in valid
        for row in shard.sweep.ledger
        if groups
        and row.site.path not in earlier.settled
        and (recipe.site_command or row.site.path in edited)
    }
    rows = {row.site.id: row for known in earlier.settled.values() for row in known}
    rows |= {
        row.site.id: row for row in reported if row.status is not SiteStatus.MIGRATED or row.site.id in done
    }
    missing = (LedgerRow(site, SiteStatus.PENDING, cause=Cause.SHARD_LOST) for site in found.sites)
    ours = (replace(rows.get(row.site.id, row), site=row.site) for row in missing)
    return (*ours, *filter(_is_found_by_shard, reported))


async def _commit_batches(
    run: Run,
    recipe: Recipe,
    start: Start,
    valid: Sequence[tuple[Shard, list[CheckedGroup]]],
    ledger: Rows,
    problems: _ShardProblems,
) -> tuple[tuple[Batch, ...], Rows]:
    owners = await load_owners(run.repo, start.base)
    editors: dict[str, str] = {}
    batches = []
    for shard, groups in valid:
        run.journal.add_verdicts(f"shard {shard.index}", shard.sweep.verdicts)
        for group in groups:
            files = {path for change in group.changes for path in change.files}
            if shared := min(files & editors.keys(), default=None):
                reason = f"shards {editors[shared]} and {shard.label} both edit {shared}"
                problems.lines.append(
                    f"Batch {group.name} is not published: {reason}. Run again once the other is merged."
                )
                sites = {site.id for change in group.changes for site in change.sites}
                ledger = withdraw(ledger, sites, SiteStatus.FAILED, reason)
                continue
            editors |= dict.fromkeys(files, shard.label)
            for change in start.with_prepared(group.changes):
                await save_change(run.repo, run.journal, change)
            batches.append(await commit_batch(run, recipe, start, group, owners))
    return tuple(batches), ledger


async def _keep_passing_together(
    run: Run, recipe: Recipe, checks: Checks, start: Start, batches: tuple[Batch, ...], ledger: Rows
) -> tuple[tuple[Batch, ...], Rows]:
    """Drop the batches that fail with the others. Only whole ones: a part of one was never checked alone."""
    if len(batches) < 2 or not recipe.checks:
        return batches, ledger
    checker = CombinedChecks(run, recipe, checks, start)
    run.note("Running the checks on all shards together")

    def changes(chosen: Sequence[Batch]) -> list[Change]:
        return [change for batch in chosen for change in batch.changes[bool(start.prepared) :]]

    found = await bisect(
        {SINGLE_BATCH_NAME: batches}, lambda chosen, confirm: checker.failure(changes(chosen), confirm)
    )
    lost = [(batch, UNDECIDED) for batch in found.undecided]
    for culprit in found.culprits:
        rival = culprit.conflicts_with.branch if culprit.conflicts_with else "the other shards"
        lost.append((culprit.change, f"Together with {rival}: {culprit.failure}"))
    for batch, reason in lost:
        sites = {site.id for change in batch.changes for site in change.sites}
        ledger = withdraw(ledger, sites, SiteStatus.FAILED, reason)
    if passing := found.groups.get(SINGLE_BATCH_NAME, ()):
        await checker.find_uncovered(changes(passing))
    return passing, ledger


def _mark_checked_alone(batch: Batch) -> Batch:
    checks = (replace(each, detail=f"{each.detail}; {NOT_JOINED}".lstrip("; ")) for each in batch.checks)
    return replace(batch, checks=tuple(checks))
