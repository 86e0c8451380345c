"""Builds the JSON data that the HTML report's script displays."""

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict

from msgspec.structs import replace

from bot.core.data.findings import Assessment, Finding
from bot.core.data.usage import Usage
from bot.core.text.terminal import format_cache_share, format_cost, format_duration
from bot.git.repo import Repo
from bot.journal.checkpoints import RESULT_TEXT
from bot.journal.journal import Journal
from bot.journal.records import Call, EventKind
from bot.report.html.migration_data import Data, build_migration_data
from bot.report.summary import read_job_fields
from bot.report.tally import count_peak_agents, describe_state, elapsed_seconds
from bot.report.terminal.findings import (
    PROOF_SENTENCES,
    assessment_from_json,
    format_coverage,
    format_headline,
    format_withheld_notice,
)
from bot.report.terminal.history import format_run_duration, format_run_name, run_to_json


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
        "phases": _sum_costs_by(calls, "phase", record.spent),
        "models": _sum_costs_by(calls, "model", record.spent),
    }
    if "coverage" in fields:
        data["review"] = _review_to_json(assessment_from_json(record.job, fields), withhold=withhold)
    if withhold:
        return data
    output = {
        "result": record.ended and journal.checkpoints.get(RESULT_TEXT),
        "log": [event.text for event in journal.events() if event.kind is not EventKind.PHASE],
    }
    return data | output | await build_migration_data(repo, journal, calls)


def _review_to_json(assessment: Assessment, *, withhold: bool) -> Data:
    return {
        "headline": format_headline(assessment),
        "coverage": format_coverage(assessment),
        "notes": [format_withheld_notice(assessment), *([] if withhold else assessment.notes)],
        "findings": list(map(_finding_to_json, assessment.findings)),
        "unreviewed": [{"path": each.path} if withhold else each for each in assessment.unreviewed],
        "skipped": assessment.skipped,
    }


def _finding_to_json(finding: Finding) -> Data:
    proof = finding.reproduction
    return asdict(finding) | {
        "open": finding.is_open,
        "proven": proof and proof.proven,
        "proof": proof and PROOF_SENTENCES[proof.outcome],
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
    uses_cache = usage.cache_read_tokens or usage.cache_write_tokens
    return {
        "requests": usage.requests,
        "tokens": usage.tokens,
        "cost": format_cost(usage),
        "cached": format_cache_share(usage) if uses_cache else "",
    }


def _sum_costs_by(calls: Sequence[Call], attribute: str, spent: Usage) -> list[Data]:
    """Return the rows of a table of costs, which add up to all that the run has `spent`."""
    groups = defaultdict(list)
    for call in calls:
        groups[getattr(call, attribute)].append(call.usage)
    rows = [
        {"name": name, "agents": len(usages)} | _spending_to_json(sum(usages, Usage()))
        for name, usages in groups.items()
    ]
    rest = spent - sum((call.usage for call in calls), Usage())
    if rest.requests > 0:
        rows.append({"name": "Earlier attempts, not replayed"} | _spending_to_json(rest))
    return [*rows, {"name": "Total", "agents": len(calls)} | _spending_to_json(spent)] if rows[1:] else rows
