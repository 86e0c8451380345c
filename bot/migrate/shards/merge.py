"""Makes one sweep of the shards that `publish` is handed."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from bot.core.changes import Change, sites_done
from bot.core.errors import Refused, RunError
from bot.core.sweeps import WHOLE, Batch, LedgerRow, SiteStatus, Sweep
from bot.migrate.assembly import Assembled
from bot.migrate.combine.bisection import bisect
from bot.migrate.combine.checking import Checker
from bot.migrate.combine.combining import UNDECIDED, Group
from bot.migrate.combine.commits import batch_of
from bot.migrate.combine.owners import load_owners
from bot.migrate.ledger import Ledger, is_leftover, withdrawn
from bot.migrate.prepare import Start
from bot.migrate.request import MigrateRequest
from bot.migrate.scouting import scout
from bot.migrate.shards.files import Shard, load_shard
from bot.migrate.shards.validate import admit, admit_start, require_same_sweep
from bot.sites.search import Scouted, narrowed
from bot.sites.units import units_of
from bot.verify.verifier import record
from bot.workflow.run import Run

if TYPE_CHECKING:
    from bot.publish.pulls.survey import Survey

LOST = "its shard is lost or was refused"
NOT_JOINED = "checked within its own shard, not together with the others"


@dataclass
class _Problems:
    lines: list[str] = field(default_factory=list)

    @contextmanager
    def of(self, path: Path) -> Iterator[None]:
        """One shard that does not fit does not hold up the others."""
        try:
            yield
        except Refused as error:
            self.lines.append(f"{path} is refused: {str(error).rstrip('.')}.")

    def require(self, shards: object) -> None:
        if not shards:
            raise Refused("\n".join(self.lines))


async def gather(
    run: Run, request: MigrateRequest, paths: Sequence[Path], survey: "Survey | None"
) -> tuple[Assembled, Start]:
    """With `--out`, the sweep is saved again and not published, so the checks can run on its union."""
    problems = _Problems()
    shards, starts = await _loaded(run, paths, problems)
    # If they differ, the fewest are refused.
    start = Counter(starts.values()).most_common(1)[0][0]
    found = await _sites(run, request, start, list(shards.values()))
    sites = {site.id: site for site in found.sites}
    admitted: list[tuple[Shard, list[Group]]] = []
    for path, shard in shards.items():
        with problems.of(path):
            admitted.append((shard, await admit(run, shard, start, sites)))
    problems.require(admitted)
    sweeps = [shard.sweep for shard, _ in admitted]
    ledger = _ledger(found, admitted, survey)
    batches, ledger = await _batches(run, start, admitted, ledger, problems)
    total = admitted[0][0].total
    if request.out:
        batches, ledger = await _passing_together(run, start, batches, ledger)
    elif total > 1:
        batches = tuple(map(_with_caveat, batches))
    lost = sorted(set(range(1, total + 1)) - {shard.index for shard, _ in admitted})
    # A shard that an earlier publish had is not missed. A command's sites are known only from the shards.
    if lost and (run.recipe.sites_from or any(row.reason == LOST for row in ledger)):
        problems.lines.append(
            f"Not published: shard {', '.join(f'{index}/{total}' for index in lost)}. "
            f"Run it again alone, as `--shard {lost[0]}/{total} --out FOLDER`, and hand that folder in."
        )
    sweep = Sweep(
        run.recipe.name,
        run.recipe.goal,
        ledger,
        batches,
        tuple(verdict for each in sweeps for verdict in each.verdicts),
        found.skipped,
        "\n\n".join(dict.fromkeys(each.synthesis for each in sweeps if each.synthesis)),
        {path: why for each in sweeps for path, why in each.repaired.items()},
    )
    return Assembled(sweep, RunError("\n".join(problems.lines)) if problems.lines else None), start


async def _loaded(
    run: Run, paths: Sequence[Path], problems: _Problems
) -> tuple[dict[Path, Shard], dict[Path, Start]]:
    """Of a share that was run twice, the newer file counts."""
    base = await run.base()
    shards: dict[Path, Shard] = {}
    starts = {}
    for path in sorted(paths, key=lambda path: -path.stat().st_mtime):
        with problems.of(path):
            shard = await load_shard(run.repo, path)
            require_same_sweep(run, shard, base)
            if other := next((each for each in shards.values() if each.total != shard.total), None):
                raise Refused(f"it is share {shard.label}, and a newer one is {other.label}")
            if all(each.index != shard.index for each in shards.values()):
                starts[path], shards[path] = await admit_start(run, base, shard.prepared), shard
    problems.require(shards)
    return dict(sorted(shards.items(), key=lambda item: item[1].index)), starts


async def _sites(run: Run, request: MigrateRequest, start: Start, shards: Sequence[Shard]) -> Scouted:
    if not run.recipe.sites_from:
        return await scout(run, request, start.commit)
    # The command is the repository's code, which does not run beside a token that can write.
    rows = (row for shard in shards for row in shard.sweep.ledger if not is_leftover(row))
    claimed = Scouted(tuple({row.site.id: row.site for row in rows}.values()), shards[0].sweep.skipped)
    return await narrowed(run.repo, start.commit, claimed, run.recipe, request.since)


def _ledger(found: Scouted, admitted: Sequence[tuple[Shard, list[Group]]], survey: "Survey | None") -> Ledger:
    """A site is migrated if a change or a pull request shows it, not because a shard says so."""
    changes = [change for _, groups in admitted for group in groups for change in group.changes]
    done = sites_done(changes)
    told = [row for shard, _ in admitted for row in shard.sweep.ledger]
    rows = {row.site.id: row for unit in units_of(found.sites) if survey for row in survey.rows(unit) or ()}
    rows |= {row.site.id: row for row in told if row.status is not SiteStatus.MIGRATED or row.site.id in done}
    missing = (LedgerRow(site, SiteStatus.PENDING, reason=LOST) for site in found.sites)
    ours = (replace(rows.get(row.site.id, row), site=row.site) for row in missing)
    return (*ours, *filter(is_leftover, told))


async def _batches(
    run: Run, start: Start, admitted: Sequence[tuple[Shard, list[Group]]], ledger: Ledger, problems: _Problems
) -> tuple[tuple[Batch, ...], Ledger]:
    owners = await load_owners(run.repo, start.base)
    editors: dict[str, str] = {}
    batches = []
    for shard, groups in admitted:
        run.journal.add_verdicts(f"shard {shard.index}", shard.sweep.verdicts)
        for group in groups:
            files = {path for change in group.changes for path in change.files}
            if shared := min(files & editors.keys(), default=None):
                reason = f"shards {editors[shared]} and {shard.label} both edit {shared}"
                problems.lines.append(
                    f"Batch {group.name} is not published: {reason}. Run again once the other is merged."
                )
                sites = {site.id for change in group.changes for site in change.sites}
                ledger = withdrawn(ledger, sites, SiteStatus.FAILED, reason)
                continue
            editors |= dict.fromkeys(files, shard.label)
            for change in start.under(group.changes):
                await record(run.repo, run.journal, change)
            batches.append(await batch_of(run, start, group, owners))
    return tuple(batches), ledger


async def _passing_together(
    run: Run, start: Start, batches: tuple[Batch, ...], ledger: Ledger
) -> tuple[tuple[Batch, ...], Ledger]:
    """Whole batches are set aside, since a part of one was never checked as it stands."""
    if len(batches) < 2 or not run.recipe.checks:
        return batches, ledger
    checker = Checker(run, (await run.verifier()).checks, start)
    run.note("Running the checks on all shards together")

    def changes(chosen: Sequence[Batch]) -> list[Change]:
        return [change for batch in chosen for change in batch.changes[bool(start.prepared) :]]

    found = await bisect({WHOLE: batches}, lambda chosen, blaming: checker.failure(changes(chosen), blaming))
    lost = [(batch, UNDECIDED) for batch in found.undecided]
    for culprit in found.culprits:
        rival = culprit.conflicts_with.branch if culprit.conflicts_with else "the other shards"
        lost.append((culprit.change, f"Together with {rival}: {culprit.failure}"))
    for batch, reason in lost:
        sites = {site.id for change in batch.changes for site in change.sites}
        ledger = withdrawn(ledger, sites, SiteStatus.FAILED, reason)
    if passing := found.groups.get(WHOLE, ()):
        await checker.prove(changes(passing))
    return passing, ledger


def _with_caveat(batch: Batch) -> Batch:
    checks = (replace(each, detail=f"{each.detail}; {NOT_JOINED}".lstrip("; ")) for each in batch.checks)
    return replace(batch, checks=tuple(checks))
