"""Implements `wf-bot runs show` and `wf-bot runs report`."""

from contextlib import closing
from pathlib import Path

from bot.cli.output import resume_command, show, show_json
from bot.core.errors import Refused, Status
from bot.git.locate import locate
from bot.journal.journal import Journal
from bot.journal.records import CallState
from bot.journal.runs import Runs
from bot.report.html.transcript import format_transcript, split_into_steps
from bot.report.summary import read_job_fields, summarize_run
from bot.report.terminal.history import call_to_json, describe_call, describe_run, find_call, run_to_json
from bot.workflow.questions.waits import find_unanswered_waits


def show_overview(journal: Journal, folder: Path, *, every: bool, as_json: bool) -> None:
    """Print a run's status, its calls, the answers it waits for, and how to resume it."""
    record, calls, waits = journal.record, journal.calls(), find_unanswered_waits(journal)
    results = (journal.result(call.key) for call in calls if call.state is CallState.FAILED)
    failed = any(not (result and result.rejection) for result in results)  # A resume keeps a rejection.
    resumable = record.unfinished or (failed and record.status is not Status.RUNNING)
    command = resume_command(record.id, folder) if resumable else None
    if as_json:
        details = {
            "calls": [call_to_json(call) for call in calls],
            "waiting": [wait.to_json() for wait in waits],
            "resume": command,
        }
        show_json(summarize_run(journal) | read_job_fields(journal) | run_to_json(record) | details)
        return
    lines = describe_run(journal, calls, every=every)
    lines += [f"\n{wait.format_with_command()}" for wait in waits]
    if command:
        lines += ["", f"To {'continue' if record.unfinished else 'try the failed agents again'}: {command}"]
    show("\n".join(lines))


def show_agent(journal: Journal, name: str, *, as_json: bool) -> None:
    """Print one agent's call and transcript."""
    call = find_call(journal, name)
    conversation = journal.transcript(call.key)
    if as_json:
        transcript = conversation and {
            "system": conversation.system,
            "tools": conversation.tools,
            "steps": list(split_into_steps(conversation)),
        }
        show_json({"run_id": journal.record.id} | call_to_json(call) | {"transcript": transcript})
    elif conversation and conversation.messages:
        show("\n".join([*describe_call(call), *format_transcript(conversation)]))
    else:
        show("\n".join([*describe_call(call), "", "No transcript is saved."]))


def write_report(
    runs: Runs, journal: Journal, folder: Path, out: Path | None, *, reveal: bool, as_json: bool
) -> None:
    """Write a run's HTML page and print its path."""
    import asyncio  # `show` should not wait for these.

    from bot.git.repo import Repo
    from bot.report.html.page import write_page
    from bot.report.withholding import must_withhold

    path = (out or runs.report_path(journal.record.id)).absolute()
    withhold = not reveal and must_withhold(journal)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        page = path.open("w", encoding="utf-8", errors="replace", newline="")
    except OSError as error:
        raise Refused(f"Cannot write {path}: {error.strerror}.") from error
    with page, closing(Repo(locate(folder))) as repo:
        asyncio.run(write_page(page, repo, journal, withhold=withhold))
    if withhold:
        show("What could reveal withheld findings is left out. --reveal includes it.", err=True)
    if as_json:
        show_json({"run_id": journal.record.id, "path": str(path), "withheld": withhold})
    else:
        show(str(path))
