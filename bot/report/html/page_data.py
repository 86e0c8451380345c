"""What the HTML report's script is given to draw."""

import time
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from bot.core.errors import RunError
from bot.core.sweeps import SWEEP_FACT, Sweep
from bot.core.terminal import format_cost, format_duration
from bot.core.usage import Usage
from bot.git.diffs import diff
from bot.git.repo import Repo
from bot.journal.journal import Journal
from bot.journal.records import Call, EventKind
from bot.report.causes import explain
from bot.report.summary import job_fields
from bot.report.tally import peak, seconds_of, state_of
from bot.report.terminal.history import name_of, run_fields, took

Data = dict[str, Any]


async def page_data(repo: Repo, journal: Journal, *, withhold: bool) -> Data:
    """With `withhold`, its only text from a model is the findings that the job made public."""
    record, calls, fields = journal.record, journal.calls(), job_fields(journal)
    if withhold:
        calls = [replace(call, label=f"agent {call.number}", error=None, worktree=None) for call in calls]
    data = run_fields(record) | {
        "name": name_of(record),
        "error": record.error if record.unfinished or not withhold else None,
        "withheld": withhold,
        "took": took(record),
        "peak": peak(calls),
        "spent": _spent(record.spent),
        "agents": [_agent(call, record.attempt_started) for call in calls],
        "phases": _costs(calls, "phase"),
        "models": _costs(calls, "model"),
        "findings": fields.get("findings", ()),
        "unreviewed": [{"path": each["path"]} if withhold else each for each in fields.get("unreviewed", ())],
    }
    return data if withhold else data | await _work(repo, journal)


async def _work(repo: Repo, journal: Journal) -> Data:
    sweep = journal.facts.get(SWEEP_FACT, Sweep) or Sweep("", "", ())
    return {
        "goal": sweep.goal,
        "result": journal.record.ended and journal.facts.get("text", str),
        "log": [event.text for event in journal.events() if event.kind is not EventKind.PHASE],
        "ledger": [
            {"id": row.site.id, "path": row.site.path, "text": row.site.text}
            | {"status": row.status, "by": row.by, "reason": explain(row)}
            for row in sweep.ledger
        ],
        "skipped": sweep.skipped,
        "batches": [
            {"branch": each.branch, "files": len(each.files), "pr": each.pr}
            | {"outcome": each.outcome, "checks": each.checks}
            for each in sweep.batches
        ],
        "changes": await _changes(repo, journal, sweep),
    }


def _agent(call: Call, origin: float) -> Data:
    seconds = seconds_of(call, time.time())
    return {
        "number": call.number,
        "label": call.label,
        "phase": call.phase,
        "state": state_of(call),
        "error": call.error,
        "model": call.model,
        "worktree": call.worktree,
        "start": call.started and round(call.started - origin, 3),
        "seconds": round(seconds or 0, 3),
        "took": "" if seconds is None else format_duration(seconds),
    } | _spent(call.usage)


def _spent(usage: Usage) -> Data:
    return {"requests": usage.requests, "tokens": usage.tokens, "cost": format_cost(usage)}


def _costs(calls: Sequence[Call], attribute: str) -> list[Data]:
    groups = defaultdict(list)
    for call in calls:
        groups[getattr(call, attribute)].append(call.usage)
    return [
        {"name": name, "agents": len(usages)} | _spent(sum(usages, Usage()))
        for name, usages in groups.items()
    ]


async def _changes(repo: Repo, journal: Journal, sweep: Sweep) -> list[Data]:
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
