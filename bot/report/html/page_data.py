"""Builds the JSON data that the HTML report's script displays."""

import time
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from bot.core.data.sweeps import Sweep
from bot.core.data.usage import Usage
from bot.core.errors import RunError
from bot.core.text.terminal import format_cost, format_duration
from bot.git.content.diffs import diff
from bot.git.repo import Repo
from bot.journal.checkpoints import RESULT_TEXT, SWEEP
from bot.journal.journal import Journal
from bot.journal.records import Call, EventKind
from bot.report.causes import explain
from bot.report.summary import read_job_fields
from bot.report.tally import count_peak_agents, describe_state, elapsed_seconds
from bot.report.terminal.history import format_run_duration, format_run_name, run_to_json

Data = dict[str, Any]


async def build_page_data(repo: Repo, journal: Journal, *, withhold: bool) -> Data:
    """Collect a run's agents, costs, findings and changes for the HTML report.

    With `withhold`, the only text from a model is the findings that the job made public.
    """
    record, calls, fields = journal.record, journal.calls(), read_job_fields(journal)
    if withhold:
        calls = [replace(call, label=f"agent {call.number}", error=None, worktree=None) for call in calls]
    data = run_to_json(record) | {
        "name": format_run_name(record),
        "error": record.error if record.unfinished or not withhold else None,
        "withheld": withhold,
        "took": format_run_duration(record),
        "peak": count_peak_agents(calls),
        "spent": _spending_to_json(record.spent),
        "agents": [_agent_to_json(call, record.attempt_started) for call in calls],
        "phases": _sum_costs_by(calls, "phase"),
        "models": _sum_costs_by(calls, "model"),
        "findings": fields.get("findings", ()),
        "unreviewed": [{"path": each["path"]} if withhold else each for each in fields.get("unreviewed", ())],
    }
    return data if withhold else data | await _build_work_data(repo, journal)


async def _build_work_data(repo: Repo, journal: Journal) -> Data:
    sweep = journal.checkpoints.get(SWEEP) or Sweep("", "", ())
    return {
        "goal": sweep.goal,
        "result": journal.record.ended and journal.checkpoints.get(RESULT_TEXT),
        "log": [event.text for event in journal.events() if event.kind is not EventKind.PHASE],
        "ledger": [
            {"id": row.site.id, "path": row.site.path, "text": row.site.text}
            | {"status": row.status, "by": row.by, "reason": explain(row)}
            for row in sweep.ledger
        ],
        "skipped": sweep.skipped,
        "nearMisses": [{"path": site.id, "reason": site.text} for site in sweep.near_misses],
        "batches": [
            {"branch": each.branch, "files": each.file_count, "pr": each.pr}
            | {"outcome": each.outcome, "checks": [check.to_json() for check in each.checks]}
            for each in sweep.batches
        ],
        "changes": await _build_change_rows(repo, journal, sweep),
    }


def _agent_to_json(call: Call, origin: float) -> Data:
    seconds = elapsed_seconds(call, time.time())
    return {
        "number": call.number,
        "label": call.label,
        "phase": call.phase,
        "state": describe_state(call),
        "error": call.error,
        "model": call.model,
        "worktree": call.worktree,
        "start": call.started and round(call.started - origin, 3),
        "seconds": round(seconds or 0, 3),
        "took": "" if seconds is None else format_duration(seconds),
    } | _spending_to_json(call.usage)


def _spending_to_json(usage: Usage) -> Data:
    return {"requests": usage.requests, "tokens": usage.tokens, "cost": format_cost(usage)}


def _sum_costs_by(calls: Sequence[Call], attribute: str) -> list[Data]:
    groups = defaultdict(list)
    for call in calls:
        groups[getattr(call, attribute)].append(call.usage)
    return [
        {"name": name, "agents": len(usages)} | _spending_to_json(sum(usages, Usage()))
        for name, usages in groups.items()
    ]


async def _build_change_rows(repo: Repo, journal: Journal, sweep: Sweep) -> list[Data]:
    branches = {change.id: batch.branch for batch in sweep.batches for change in batch.changes}
    verdicts = defaultdict(list)
    for verdict in journal.verdicts():
        verdicts[verdict.change].append(verdict)
    rows = []
    for change in journal.changes():
        try:
            patch = await diff(repo, change.entries)
        except RunError as error:
            patch = f"The diff cannot be shown: {error}"
        read = [verdict.approved for verdict in verdicts[change.id] if verdict.model]
        rows.append(
            {
                "files": change.files or sorted({site.path for site in change.sites}),
                "state": "unreviewed" if not read else "approved" if all(read) else "rejected",
                "by": change.by,
                "branch": branches.get(change.id),
                "summary": change.summary,
                "left": change.left,
                "verdicts": verdicts[change.id],
                "diff": patch,
            }
        )
    return rows
