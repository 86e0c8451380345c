"""Implements `wf-bot runs show` and `wf-bot runs report`."""

from contextlib import closing
from pathlib import Path

from bot.cli.output import resume_command, show, show_json
from bot.core.errors import Refused, Status
from bot.git.locate import locate
from bot.journal.journal import Journal
from bot.journal.records import CallState
from bot.journal.runs import Runs
from bot.report.html.transcript import steps_of, transcript_lines
from bot.report.summary import job_fields, summary_of
from bot.report.terminal.history import call_fields, call_lines, find_call, run_fields, run_lines
from bot.workflow.questions.waits import waiting


def show_overview(journal: Journal, folder: Path, *, every: bool, as_json: bool) -> None:
    """Print a run's status, its calls, the answers it waits for, and how to resume it."""
    record, calls, waits = journal.record, journal.calls(), waiting(journal)
    results = (journal.result(call.key) for call in calls if call.state is CallState.FAILED)
    failed = any(not (result and result.rejection) for result in results)  # A resume keeps a rejection.
    resumable = record.unfinished or (failed and record.status is not Status.RUNNING)
    command = resume_command(record.id, folder) if resumable else None
    if as_json:
        details = {
            "calls": [call_fields(call) for call in calls],
            "waiting": [wait.fields() for wait in waits],
            "resume": command,
        }
        show_json(summary_of(journal) | job_fields(journal) | run_fields(record) | details)
        return
    lines = run_lines(journal, calls, every=every)
    lines += [f"\n{wait.explained()}" for wait in waits]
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
            "steps": list(steps_of(conversation)),
        }
        show_json({"run_id": journal.record.id} | call_fields(call) | {"transcript": transcript})
    elif conversation and conversation.messages:
        show("\n".join([*call_lines(call), *transcript_lines(conversation)]))
    else:
        show("\n".join([*call_lines(call), "", "No transcript is saved."]))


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
