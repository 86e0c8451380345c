"""Summarizes a run, as the object that `--json` prints and as the last lines in a terminal."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from bot.core.data.usage import Usage
from bot.core.errors import Status
from bot.core.text.terminal import format_cache_share, format_cost, format_list, format_usage, one_line
from bot.core.text.wording import counted
from bot.journal.checkpoints import RESULT_FIELDS
from bot.journal.journal import Journal
from bot.journal.records import Call, CallState, Event, EventKind
from bot.report.tally import count_peak_agents


def summarize_run(journal: Journal) -> dict[str, object]:
    """Build the `--json` keys that all jobs share, from a run's journal."""
    record = journal.record
    known = build_summary(record.status, record.error, journal.calls(), journal.events(), record.usage)
    return known | {"run_id": record.id, "run_usage": usage_to_json(record.spent)}


def read_job_fields(journal: Journal) -> dict[str, Any]:
    """Return the `--json` keys that are specific to the run's job.

    There are none while an attempt is running, because those on record are from an earlier attempt.
    """
    return (journal.checkpoints.get(RESULT_FIELDS) or {}) if journal.record.ended else {}


def build_summary(
    status: Status,
    error: str | None,
    calls: Sequence[Call] = (),
    events: Sequence[Event] = (),
    usage: Usage | None = None,
) -> dict[str, object]:
    """Build the `--json` keys that all jobs share. It needs no journal, so it suits an early error too."""
    phases = Counter({event.text: 0 for event in events if event.kind is EventKind.PHASE})
    phases.update(call.phase for call in calls if call.phase)
    failed = [call for call in calls if call.state is CallState.FAILED]
    return {
        "run_id": None,
        "status": status,
        "error": error,
        "result": None,
        "agents": {
            "dispatched": sum(call.started is not None for call in calls),
            "cached": sum(call.cached for call in calls),
            "failed": len(failed),
            "peak": count_peak_agents(calls),
        },
        "failures": [{"label": call.label, "error": call.error} for call in failed],
        "phases": [{"title": title, "agents": agents} for title, agents in phases.items()],
        "log": [event.text for event in events if event.kind is EventKind.LOG],
        "worktrees": [call.worktree for call in calls if call.worktree],
        "usage": usage_to_json(usage or Usage()),
    }


def format_closing_lines(journal: Journal) -> str:
    """Format the lines printed after a run: failed agents, worktrees, status and cost."""
    record, calls = journal.record, journal.calls()
    failures = [one_line(f"{c.label}: {c.error}") for c in calls if c.state is CallState.FAILED]
    facts = [f"Run {record.id} {record.status}"]
    if calls:
        facts += [format_agent_count(calls), format_usage(record.usage)]
    if record.usage.cache_read_tokens or record.usage.cache_write_tokens:
        facts += [format_cache_share(record.usage)]
    if record.earlier.requests:
        facts += [
            f"with earlier attempts {counted(record.spent.tokens, 'token')}, {format_cost(record.spent)}"
        ]
    return "\n".join(
        [
            *format_list("Agents that failed", failures),
            *format_list("Worktrees", format_worktrees(calls)),
            " · ".join(facts),
        ]
    )


def format_agent_count(calls: Sequence[Call]) -> str:
    """Format the number of agents, how many were replayed, and the most that ran at once."""
    replayed, widest = sum(call.cached for call in calls), count_peak_agents(calls)
    agents = counted(len(calls), "agent") + (f" ({replayed:,} replayed)" if replayed else "")
    return f"{agents} · at most {widest:,} at once" if widest > 1 else agents


def format_worktrees(calls: Sequence[Call]) -> list[str]:
    return [f"{one_line(call.label)}: {call.worktree}" for call in calls if call.worktree]


def usage_to_json(usage: Usage) -> dict[str, object]:
    return {
        "requests": usage.requests,
        "input_tokens": usage.input_tokens,
        "output_tokens": usage.output_tokens,
        "cache_read_tokens": usage.cache_read_tokens,
        "cost_usd": usage.cost_usd and round(usage.cost_usd, 6),
    }
