"""Past and present runs as `wf-bot runs list` and `show` give them."""

import time
from collections import Counter
from collections.abc import Sequence

from bot.core.errors import Refused, Status
from bot.core.terminal import align_columns, format_cost, format_duration, format_list, format_usage, one_line
from bot.core.wording import counted
from bot.journal.journal import Journal
from bot.journal.records import Call, CallState, RunRecord
from bot.report.summary import headcount, usage_fields, worktree_lines
from bot.report.tally import by_state, seconds_of, state_of

ROWS = 40


def run_fields(record: RunRecord) -> dict[str, object]:
    return {
        "run_id": record.id,
        "job": record.job,
        "title": record.title,
        "status": record.status,
        "error": record.error,
        "attempt": record.attempt,
        "started": _instant(record.started),
        "ended": record.ended and _instant(record.ended),
        "run_usage": usage_fields(record.spent),
    }


def call_fields(call: Call) -> dict[str, object]:
    seconds = seconds_of(call, time.time())
    names = ("number", "label", "phase", "step_id", "node", "model", "state", "cached", "error", "worktree")
    return {name: getattr(call, name) for name in names} | {
        "seconds": seconds and round(seconds, 3),
        "usage": usage_fields(call.usage),
    }


def run_table(records: Sequence[RunRecord]) -> list[str]:
    head = ("RUN", "STATUS", "STARTED", "TOOK", "TOKENS", "COST", "JOB")
    rows = [
        (r.id, r.status, _clock(r.started), took(r), f"{r.spent.tokens:,}", format_cost(r.spent), name_of(r))
        for r in records
    ]
    return align_columns([head, *rows])


def name_of(record: RunRecord) -> str:
    return record.job if record.title == record.job else f"{record.job} {one_line(record.title, 60)}"


def took(record: RunRecord) -> str:
    """Of the latest attempt. A kill leaves no time of ending."""
    ended = time.time() if record.status is Status.RUNNING else record.ended
    return format_duration(ended - record.attempt_started) if ended else "-"


def run_lines(journal: Journal, calls: Sequence[Call], *, every: bool) -> list[str]:
    record = journal.record
    attempt = f" · attempt {record.attempt}" if record.attempt > 1 else ""
    lines = [
        f"Run {record.id} {record.status}: {name_of(record)}",
        f"Started {_clock(record.started)}{attempt} · {took(record)} · {headcount(calls)}",
        f"Spent {format_usage(record.spent)}",
    ]
    # The error of a run whose agents wait is their questions, some of which may have been answered since.
    asking = record.status is Status.WAITING and any(call.state is CallState.WAITING for call in calls)
    sections = [
        [record.error] if record.error and not asking else [],
        format_list("Phases", _phases(calls), most=len(calls) if every else ROWS),
        _agents(calls, len(calls) if every else ROWS),
        format_list("Worktrees", worktree_lines(calls), most=len(calls) if every else 10),
        [f"Result:\n{text}"] if record.ended and (text := journal.facts.get("text", str)) else [],
    ]
    return lines + [line for section in sections if section for line in ("", *section)]


def call_lines(call: Call) -> list[str]:
    seconds = seconds_of(call, time.time())
    facts = [
        call.phase and f"phase {one_line(call.phase)}",
        call.model,
        seconds and format_duration(seconds),
        format_usage(call.usage),
    ]
    return [
        f"Agent {call.number} {state_of(call)}: {one_line(call.label)}",
        " · ".join(fact for fact in facts if isinstance(fact, str)),
        *([call.error] if call.error else []),
        *([f"Worktree: {call.worktree}"] if call.worktree else []),
    ]


def find_call(journal: Journal, name: str) -> Call:
    """By number, else by label, step id or node."""
    calls = journal.calls()
    found = [call for call in calls if str(call.number) == name.removeprefix("#")]
    found = found or [call for call in calls if name in (call.label, call.step_id, call.node)]
    if not found:
        run_id = journal.record.id
        raise Refused(f'Run {run_id} has no agent called "{name}". `wf-bot runs show {run_id}` lists them.')
    if len(found) > 1:
        choices = [f"{call.number}  {state_of(call)}  {one_line(call.label)}" for call in found]
        raise Refused(
            "\n".join(format_list(f'{len(found):,} agents are called "{name}". Give a number', choices))
        )
    return found[0]


def _phases(calls: Sequence[Call]) -> list[str]:
    counts: dict[str, Counter[CallState]] = {}
    for call in calls:
        if call.phase:
            counts.setdefault(call.phase, Counter())[call.state] += 1
    return align_columns([(one_line(title, 60), by_state(states)) for title, states in counts.items()])


def _agents(calls: Sequence[Call], most: int) -> list[str]:
    """If not all fit, those that need attention are the ones shown."""
    if not calls:
        return []
    first = (CallState.FAILED, CallState.WAITING, CallState.RUNNING)
    ranked, now = sorted(calls, key=lambda call: call.state not in first), time.time()
    rows = [
        (
            f"  {call.number}",
            state_of(call),
            "" if (seconds := seconds_of(call, now)) is None else format_duration(seconds),
            counted(call.usage.tokens, "token"),
            one_line(call.label, 80)
            + (f": {one_line(call.error)}" if call.state is CallState.FAILED and call.error else ""),
        )
        for call in sorted(ranked[:most], key=lambda call: call.number)
    ]
    hidden = Counter(call.state for call in ranked[most:])
    more = [f"  + {hidden.total():,} more ({by_state(hidden)}); --all lists them"] if hidden else []
    return ["Agents:", *align_columns(rows), *more]


def _clock(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(moment))


def _instant(moment: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(moment))
