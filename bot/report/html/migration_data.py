"""Builds the HTML report's data on a migration: its plan, ledger, branches and changes."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any

from bot.core.data.sweeps import Batch, LedgerRow, SiteStatus, Sweep
from bot.core.errors import RunError
from bot.core.serial import load_json
from bot.git.content.diffs import diff
from bot.git.repo import Repo
from bot.journal.checkpoints import REPOSITORIES, SWEEP
from bot.journal.journal import Journal
from bot.journal.records import Call
from bot.migrate.planning.proposal import RUN_PLAN, SavedPlan
from bot.report.causes import explain
from bot.report.change_history import ChangeHistory, ChangeRecord, ChangeState
from bot.report.terminal.repos import repo_status_to_json

Data = dict[str, Any]


async def build_migration_data(repo: Repo, journal: Journal, calls: Sequence[Call]) -> Data:
    """Collect what a run changed. Sites, changes and agents refer to each other by number."""
    sweep = journal.checkpoints.get(SWEEP)
    history = ChangeHistory(journal, calls, sweep)
    records = sorted(history.records.values(), key=lambda record: record.change.files or record.paths)
    plan = load_json(sweep.search, SavedPlan) if sweep and sweep.search else journal.checkpoints.get(RUN_PLAN)
    data = {
        "repos": list(map(repo_status_to_json, journal.checkpoints.get(REPOSITORIES) or ())),
        "plan": plan and _plan_to_json(plan, history),
        "changes": [await _change_to_json(repo, record, history) for record in records],
    }
    if sweep is None:
        return data
    return data | {
        "migrates": True,
        "goal": sweep.goal,
        "synthesis": sweep.synthesis,
        "ledger": _ledger_to_json(sweep, history, calls),
        "skipped": sweep.skipped,
        "nearMisses": [{"id": site.id, "text": site.text} for site in sweep.near_misses],
        "batches": list(map(_batch_to_json, sweep.batches)),
    }


def _plan_to_json(plan: SavedPlan, history: ChangeHistory) -> Data:
    groundwork = plan.groundwork and history.records.get(plan.groundwork.change.id)
    return asdict(plan.approach) | {
        "run": plan.run,
        "search": plan.search.options,
        "dependencies": list(map(str, plan.approach.dependencies)),
        "change": groundwork and groundwork.number,
    }


def _batch_to_json(batch: Batch) -> Data:
    return {
        "branch": batch.branch,
        "files": batch.file_count,
        "pr": batch.pr,
        "outcome": batch.outcome,
        "checks": [check.to_json() for check in batch.checks],
        "exceptions": [asdict(each) | {"tested": batch.is_tested(each)} for each in batch.exceptions],
        "packages": list(map(str, batch.packages)),
    }


def _ledger_to_json(sweep: Sweep, history: ChangeHistory, calls: Sequence[Call]) -> list[Data]:
    # An agent that failed made no change, so only its label or its error tells which file it had.
    failed_by_path, failed_by_error = defaultdict(list), {}
    for call in (call for call in calls if call.error):
        failed_by_path[call.label.partition(":")[2].partition(" +")[0]].append(call)
        failed_by_error[call.error] = [call]

    def convert(row: LedgerRow) -> Data:
        site, versions = row.site, history.list_versions([row.site.path])
        final = max(versions, key=lambda each: (each.batch is not None, each.number), default=None)
        agents = [call for each in versions for call in (*each.authors, *each.reviewers)]
        reasons = [explain(row)]
        if row.status is SiteStatus.FAILED:
            agents += failed_by_path[site.path] or failed_by_error.get(row.reason, [])
            reasons = [*history.list_earlier_failures(row), *reasons]
        return {
            "id": site.id,
            "text": site.text or site.note,
            "status": row.status,
            "by": row.by,
            "reasons": list(filter(None, reasons)),
            "change": final and final.number,
            "agents": _list_numbers(agents),
        }

    return list(map(convert, sweep.ledger))


async def _change_to_json(repo: Repo, record: ChangeRecord, history: ChangeHistory) -> Data:
    change, versions = record.change, history.list_versions(record.paths)
    try:
        patch = await diff(repo, change.entries)
    except RunError as error:
        patch = f"The diff cannot be shown: {error}"
    # What a merge, a formatter or a package manager made is the work of the agents of its earlier versions.
    earlier = [each for each in versions if each.number < record.number]
    sources = [record] if record.authors or record.reviewers else earlier
    authors = [call for each in sources for call in each.authors]
    return {
        "number": record.number,
        "files": change.files or record.paths,
        "sites": [site.id for site in change.sites],
        "state": record.state,
        "reason": "" if record.state is ChangeState.REJECTED else record.reason,
        "by": change.by,
        "phase": authors[-1].phase if authors else None,
        "branch": record.batch and record.batch.branch,
        "summary": change.summary,
        "left": change.left,
        "exceptions": change.exceptions,
        "verdicts": record.verdicts,
        "authors": _list_numbers(authors),
        "reviewers": _list_numbers(call for each in sources for call in each.reviewers),
        "versions": [each.number for each in versions if each is not record],
        "diff": patch,
    }


def _list_numbers(calls: Iterable[Call]) -> list[int]:
    return sorted({call.number for call in calls})
