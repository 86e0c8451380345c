"""Runs a job for a command: opens the journal, shows progress, listens for signals and prints the result."""

import asyncio
import sys
import traceback
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, closing, suppress
from pathlib import Path
from typing import Any

import click

from bot.cli import signals
from bot.cli.main import as_run_error
from bot.cli.options import NOT_INHERITED_ON_RESUME
from bot.cli.output import resume_command, show, show_json
from bot.core.errors import Refused, RunError, Status, Stopped, Unapproved
from bot.core.library import Library
from bot.core.settings.config import Config
from bot.core.settings.loading import load_config
from bot.core.text.terminal import format_command
from bot.git.locate import Location, locate
from bot.git.refs import release_blobs
from bot.git.repo import Repo
from bot.jobs.conclusion import Conclusion
from bot.journal.checkpoints import Checkpoint
from bot.journal.journal import Journal
from bot.journal.runs import Runs
from bot.report import summary
from bot.report.terminal.progress import show_progress
from bot.workflow.run import Run, open_run
from bot.workflow.session import open_session

CANCEL_POLL_SECONDS = 0.2
Job = Callable[[Run], Awaitable[Conclusion]]
_CHECKOUT_ROOT = Checkpoint("root", str)
"""The checkout in which the run works."""


def start(job: Job, *, settings_root: Path | None = None) -> Status:
    """Run `job` with the current command's options, print its result and return its status.

    Settings, roles and workflows come from `settings_root`, by default the checkout.
    """
    context = click.get_current_context()
    params = context.params
    location = locate(params["folder"])
    root = settings_root or location.root
    config = load_config(root, params)
    options = {name: value for name, value in params.items() if name not in NOT_INHERITED_ON_RESUME}
    resume, dry_run = params.get("resume"), params.get("dry_run")
    interactive = sys.stdin.isatty() and sys.stderr.isatty()
    approved = bool(params.get("yes") or resume)

    async def conclude(journal: Journal, runs: Runs) -> Conclusion:
        _require_resumable(journal, config, location.root)
        async with (
            _listen_for_cancel(journal),
            show_progress(journal) as progress,
            open_session(
                config, journal.record.spent, ask=progress.ask if interactive else None, approved=approved
            ) as session,
            open_run(session, Repo(location), config, Library(root), journal, runs.memory) as run,
        ):
            if resume and dry_run:
                run.note(
                    "A dry run takes the run's options and not its journal, so it shows all of the work."
                )
            return await job(run)

    with (
        signals.ignored(),  # A signal cancels the job, but never interrupts saving or printing the result.
        closing(Runs(None if dry_run else location.state_dir)) as runs,
        runs.resume(resume, options)
        if resume and not dry_run
        else runs.start(context.command.name or "", options) as journal,
    ):
        try:
            conclusion = asyncio.run(conclude(journal, runs))
        except (Exception, asyncio.CancelledError, KeyboardInterrupt) as error:
            if isinstance(error, Exception) and not isinstance(error, RunError | OSError):
                show(traceback.format_exc(), err=True)
            conclusion = Conclusion(error=as_run_error(error))
        status = _save_and_print_result(journal, conclusion, params)
        if journal.idle and not resume:  # A run that did nothing should not become `last`.
            if journal.stored and location.common_dir:
                asyncio.run(_release_drafts(location, journal.record.id))
            runs.delete(journal.record.id)
        return status


async def _release_drafts(location: Location, run_id: str) -> None:
    """Let git prune what a fixer or rules wrote before the run was refused."""
    with closing(Repo(location)) as repo, suppress(RunError):
        await release_blobs(repo, run_id)


def _require_resumable(journal: Journal, config: Config, root: Path) -> None:
    """Refuse a resume from another worktree, or with a cost limit that cannot be enforced.

    A repository's worktrees share one journal, but not the edits that agents made in them.
    """
    record, began = journal.record, Path(journal.checkpoints.get(_CHECKOUT_ROOT) or root)
    if began != root and began.is_dir() and locate(began).state_dir == locate(root).state_dir:
        raise Refused(f"Run {record.id} works in {began}: {resume_command(record.id, began)}")
    if config.max_cost is not None and record.spent.cost_usd is None:
        raise Refused(
            "--max-cost cannot be kept: the price of an earlier attempt is not known. Use --budget."
        )
    journal.checkpoints.put(_CHECKOUT_ROOT, str(root))


@asynccontextmanager
async def _listen_for_cancel(journal: Journal) -> AsyncIterator[None]:
    """Cancel the current task on a signal, or on `wf-bot runs cancel`."""
    task, loop = asyncio.current_task(), asyncio.get_running_loop()
    assert task

    def poll() -> None:
        if journal.cancel_requested():
            task.cancel()
        else:
            loop.call_later(CANCEL_POLL_SECONDS, poll)

    with signals.handled_by(lambda: loop.call_soon_threadsafe(task.cancel)):
        if signals.received():
            raise asyncio.CancelledError
        poll()
        yield


def _save_and_print_result(journal: Journal, conclusion: Conclusion, params: dict[str, Any]) -> Status:
    error, status = conclusion.error, conclusion.status
    with suppress(Stopped):  # The disk may be full. The run then reads as killed, and can be resumed.
        conclusion.save(journal)
    kept = journal.stored and not journal.idle
    if params["as_json"]:
        show_json(summary.summarize_run(journal) | conclusion.fields | ({} if kept else {"run_id": None}))
    else:
        show(conclusion.text)
    if kept:
        show(summary.format_closing_lines(journal), err=True)
    if error:
        show(f"wf-bot: {error}", err=True)
    show(_describe_next_step(journal.record.id if kept else None, error, params), err=True)
    return status


def _describe_next_step(run_id: str | None, error: RunError | None, params: dict[str, Any]) -> str:
    """Say what to do after a dry run, a stop or a failure. Other endings are described by their job."""
    if params.get("dry_run") and not error:
        return "This was a dry run. To do the work, run the same command without --dry-run."
    if not (run_id and error) or isinstance(error, Unapproved):
        return ""
    if isinstance(error, Stopped):
        return f"To continue: {resume_command(run_id, params['folder'])}"
    if error.status is Status.FAILED:
        return f"To see each step of the run: {format_command(params['folder'], 'runs', 'report', run_id)}"
    return ""
