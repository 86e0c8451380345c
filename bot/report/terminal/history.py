"""Past and present runs as `wf-bot runs list` and `show` give them."""

import time
from collections import Counter
from collections.abc import Sequence

from bot.core.errors import Refused, Status
from bot.core.text.terminal import (
    align_columns,
    format_cost,
    format_duration,
    format_list,
    format_usage,
    one_line,
)
from bot.core.text.wording import counted
from bot.journal.checkpoints import RESULT_TEXT
from bot.journal.journal import Journal
from bot.journal.records import Call, CallState, RunRecord
from bot.report.summary import format_agent_count, format_worktrees, usage_to_json
from bot.report.tally import describe_state, elapsed_seconds, format_state_counts

MAX_ROWS = 40


def run_to_json(record: RunRecord) -> dict[str, object]:
    return {
        "run_id": record.id,
        "job": record.job,
        "title": record.title,
        "status": record.status,
        "error": record.error,
        "attempt": record.attempt,
        "started": _format_utc_time(record.started),
        "ended": record.ended and _format_utc_time(record.ended),
        "run_usage": usage_to_json(record.spent),
    }


def call_to_json(call: Call) -> dict[str, object]:
    seconds = elapsed_seconds(call, time.time())
    names = ("number", "label", "phase", "step_id", "node", "model", "state", "cached", "error", "worktree")
    return {name: getattr(call, name) for name in names} | {
        "seconds": seconds and round(seconds, 3),
        "usage": usage_to_json(call.usage),
    }


def format_run_table(records: Sequence[RunRecord]) -> list[str]:
    head = ("RUN", "STATUS", "STARTED", "TOOK", "TOKENS", "COST", "JOB")
    rows = [
        (
            r.id,
            r.status,
            _format_local_time(r.started),
            format_run_duration(r),
            f"{r.spent.tokens:,}",
            format_cost(r.spent),
            format_run_name(r),
        )
        for r in records
    ]
    return align_columns([head, *rows])


def format_run_name(record: RunRecord) -> str:
    return record.job if record.title == record.job else f"{record.job} {one_line(record.title, 60)}"


def format_run_duration(record: RunRecord) -> str:
    """Format how long the latest attempt took, or "-" if it was killed and so has no end time."""
    ended = time.time() if record.status is Status.RUNNING else record.ended
    return format_duration(ended - record.attempt_started) if ended else "-"


def describe_run(journal: Journal, calls: Sequence[Call], *, every: bool) -> list[str]:
    """Format a run for `wf-bot runs show`. With `every`, long lists are not shortened."""
    record = journal.record
    attempt = f" · attempt {record.attempt}" if record.attempt > 1 else ""
    lines = [
        f"Run {record.id} {record.status}: {format_run_name(record)}",
        f"Started {_format_local_time(record.started)}{attempt} · "
        f"{format_run_duration(record)} · {format_agent_count(calls)}",
        f"Spent {format_usage(record.spent)}",
    ]
    # The error of a run whose agents wait is their questions, some of which may have been answered since.
    asking = record.status is Status.WAITING and any(call.state is CallState.WAITING for call in calls)
    sections = [
        [record.error] if record.error and not asking else [],
        format_list("Phases", _format_phases(calls), most=len(calls) if every else MAX_ROWS),
        _format_agents(calls, len(calls) if every else MAX_ROWS),
        format_list("Worktrees", format_worktrees(calls), most=len(calls) if every else 10),
        [f"Result:\n{text}"] if record.ended and (text := journal.checkpoints.get(RESULT_TEXT)) else [],
    ]
    return lines + [line for section in sections if section for line in ("", *section)]


def describe_call(call: Call) -> list[str]:
    """Format one agent call's state, model, duration and cost for a terminal."""
    seconds = elapsed_seconds(call, time.time())
    facts = [
        call.phase and f"phase {one_line(call.phase)}",
        call.model,
        seconds and format_duration(seconds),
        format_usage(call.usage),
    ]
    return [
        f"Agent {call.number} {describe_state(call)}: {one_line(call.label)}",
        " · ".join(fact for fact in facts if isinstance(fact, str)),
        *([call.error] if call.error else []),
        *([f"Worktree: {call.worktree}"] if call.worktree else []),
    ]


def find_call(journal: Journal, name: str) -> Call:
    """Find a call by its number, or else by label, step id or node. Refuse unless exactly one matches."""
    calls = journal.calls()
    found = [call for call in calls if str(call.number) == name.removeprefix("#")]
    found = found or [call for call in calls if name in (call.label, call.step_id, call.node)]
    if not found:
        run_id = journal.record.id
        raise Refused(f'Run {run_id} has no agent called "{name}". `wf-bot runs show {run_id}` lists them.')
    if len(found) > 1:
        choices = [f"{call.number}  {describe_state(call)}  {one_line(call.label)}" for call in found]
        raise Refused(
            "\n".join(format_list(f'{len(found):,} agents are called "{name}". Give a number', choices))
        )
    return found[0]


def _format_phases(calls: Sequence[Call]) -> list[str]:
    counts: dict[str, Counter[CallState]] = {}
    for call in calls:
        if call.phase:
            counts.setdefault(call.phase, Counter())[call.state] += 1
    return align_columns(
        [(one_line(title, 60), format_state_counts(states)) for title, states in counts.items()]
    )


def _format_agents(calls: Sequence[Call], most: int) -> list[str]:
    """Format a table of up to `most` agents, preferring those that failed, wait or still run."""
    if not calls:
        return []
    first = (CallState.FAILED, CallState.WAITING, CallState.RUNNING)
    ranked, now = sorted(calls, key=lambda call: call.state not in first), time.time()
    rows = [
        (
            f"  {call.number}",
            describe_state(call),
            "" if (seconds := elapsed_seconds(call, now)) is None else format_duration(seconds),
            counted(call.usage.tokens, "token"),
            one_line(call.label, 80)
            + (f": {one_line(call.error)}" if call.state is CallState.FAILED and call.error else ""),
        )
        for call in sorted(ranked[:most], key=lambda call: call.number)
    ]
    hidden = Counter(call.state for call in ranked[most:])
    more = (
        [f"  + {hidden.total():,} more ({format_state_counts(hidden)}); --all lists them"] if hidden else []
    )
    return ["Agents:", *align_columns(rows), *more]


def _format_local_time(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(moment))


def _format_utc_time(moment: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(moment))
