"""wf-bot runs"""

import re
import time
from pathlib import Path
from typing import Any

import click

from bot.cli import completion, options
from bot.cli.commands.runs import answers
from bot.cli.resume import build_resume_context
from bot.core.errors import Status, Stopped

AGE_UNITS = {"m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
CANCEL_SECONDS = 30
run_argument = click.argument("name", metavar="RUN", shell_complete=completion.runs)


@click.group("runs")
def command() -> None:
    """Look at, continue and remove past and running runs.

    RUN is a run's id, the start of one, or `last`.

    \b
    Example:
      wf-bot runs show last
    """


command.add_command(answers.answer)
command.add_command(answers.retry)


@command.command("list")
@click.option("--limit", type=click.IntRange(min=1), metavar="N", help="Only the newest N runs.")
@options.common
def list_runs(limit: int | None, folder: Path, as_json: bool) -> None:
    """List the runs, the newest first.

    \b
    Example:
      wf-bot runs list --limit 10
    """
    from bot.cli.journals import open_runs
    from bot.cli.output import show, show_json
    from bot.report.terminal.history import format_run_table, run_to_json

    with open_runs(folder) as runs:
        records = runs.all()[:limit]
    if as_json:
        show_json({"runs": [run_to_json(record) for record in records]})
    else:
        show("\n".join(format_run_table(records)) if records else "No runs yet.")


@command.command("show")
@run_argument
@click.argument("agent", required=False)
@click.option("--all", "every", is_flag=True, help="List every agent, however many.")
@options.common
def show_run(name: str, agent: str | None, every: bool, folder: Path, as_json: bool) -> None:
    """Show a run, or one agent's transcript.

    AGENT is an agent's number, label, step id or node.

    \b
    Example:
      wf-bot runs show last shop/orders.py
    """
    from bot.cli.commands.runs.inspection import show_agent, show_overview
    from bot.cli.journals import open_runs

    with open_runs(folder) as runs:
        if agent is None:
            show_overview(runs.find(name), folder, every=every, as_json=as_json)
        else:
            show_agent(runs.find(name), agent, as_json=as_json)


@command.command("report")
@run_argument
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Where to write it; default: with the journal, outside the checkout's files.",
)
@click.option("--reveal", is_flag=True, help="Include what tells of withheld findings. Do not upload it.")
@options.common
def report(name: str, out: Path | None, reveal: bool, folder: Path, as_json: bool) -> None:
    """Write a run as one self-contained HTML page.

    \b
    Example:
      wf-bot runs report last --out run.html
    """
    from bot.cli.commands.runs.inspection import write_report
    from bot.cli.journals import open_runs

    with open_runs(folder) as runs:
        write_report(runs, runs.find(name), folder, out, reveal=reveal, as_json=as_json)


@command.command("resume", context_settings={"ignore_unknown_options": True})
@run_argument
@click.argument("further", metavar="[JOB-OPTIONS]...", nargs=-1, type=click.UNPROCESSED)
@options.common
def resume(name: str, further: tuple[str, ...], folder: Path, as_json: bool) -> Any:
    """Continue a run, paying only for unfinished calls.

    It keeps its options, apart from those given after RUN.

    \b
    Example:
      wf-bot runs resume last --budget 2m
    """
    from bot.cli.journals import open_runs

    if name.startswith("-"):
        raise click.UsageError("Name the run first, then its options.")
    with open_runs(folder) as runs:
        record = runs.find(name).record
    with build_resume_context(record, folder, as_json, further) as context:
        return context.command.invoke(context)


@command.command("cancel")
@run_argument
@options.common
def cancel(name: str, folder: Path, as_json: bool) -> None:
    """Stop a running run, as Ctrl-C would.

    \b
    Example:
      wf-bot runs cancel last
    """
    from bot.cli.journals import open_runs
    from bot.cli.output import resume_command, show, show_json

    with open_runs(folder) as runs:
        journal = runs.find(name)
        record, deadline = journal.record, time.monotonic() + CANCEL_SECONDS
        if was_running := record.status is Status.RUNNING:
            journal.request_cancel()
        while was_running and runs.is_live(record.id):
            if time.monotonic() > deadline:
                raise Stopped(f"Run {record.id} is asked to stop, and has not yet. Its pid is {record.pid}.")
            time.sleep(0.05)
        record = runs.find(record.id).record
    cancelled = was_running and record.status is Status.CANCELLED
    if as_json:
        show_json({"run_id": record.id, "status": record.status, "cancelled": cancelled})
    elif cancelled:
        show(f"Run {record.id} cancelled. To continue: {resume_command(record.id, folder)}")
    else:
        show(f"Run {record.id} has already ended ({record.status}).")


def _parse_age(_: click.Context, __: click.Parameter, age: str | None) -> float | None:
    if age is None:
        return None
    if not (found := re.fullmatch(r"(\d+(?:\.\d+)?) *([mhdw]?)", age.strip().lower())):
        raise click.BadParameter(f"{age!r} is not an age such as 90m, 12h, 30d or 2w.")
    return float(found[1]) * AGE_UNITS[found[2] or "d"]


@command.command("clean")
@click.argument("names", metavar="[RUN]...", nargs=-1, shell_complete=completion.runs)
@click.option("--older-than", metavar="AGE", callback=_parse_age, help="Such as 12h, 30d or 2w.")
@click.option(
    "--all",
    "--force",
    "force",
    is_flag=True,
    help="Also runs that can be resumed, or hold unpublished changes or uncommitted work, which is lost.",
)
@options.common
def clean(names: tuple[str, ...], older_than: float | None, force: bool, folder: Path, as_json: bool) -> None:
    """Remove finished runs, with their refs and worktrees.

    Runs that are running or hold work are kept, and so are all branches.

    \b
    Example:
      wf-bot runs clean --older-than 30d
    """
    from bot.cli.commands.runs.cleaning import clean_runs

    clean_runs(folder, names, older_than, force=force, as_json=as_json)
