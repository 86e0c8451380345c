"""Turns a pull request's feedback into the sites and the context of a fix."""

from collections.abc import Sequence
from dataclasses import replace

from bot.core.data.changes import Entry
from bot.core.data.sites import Site
from bot.core.errors import RunError
from bot.core.text.wording import join_first
from bot.fix.diagnosis import find_outside_cause_in_log
from bot.fix.plan import CONTEXT_CHARS, FixContext
from bot.fix.sites import find_sites_in_log
from bot.git.content.diffs import diff
from bot.github.checks import MAX_LOGS, FailedCheckRun
from bot.github.pulls import Pull
from bot.publish.feedback.reading import ChangeRequest
from bot.syntax.file_kinds import is_lock_file
from bot.workflow.run import Run
from bot.workflow.schedule.dispatch import run_named_workflow

HUNK_LINES = 6
MAX_DIFF_CHARS = 2000


async def select_general(run: Run, requests: Sequence[ChangeRequest]) -> set[int]:
    """Pay a model to tell which requests hold for all of a migration's sites, and return their ids."""
    comments = [{"text": each.text, "code": quote_code(each)} for each in requests]
    chosen = await run_named_workflow(run, "sort-feedback", {"comments": comments})
    if not isinstance(chosen, list):
        raise RunError("No model could say which of the review comments hold for the whole migration.")
    return {each.id for number, each in enumerate(requests) if number in chosen}


def quote_code(request: ChangeRequest) -> str:
    """Return the code that a thread is about. GitHub's hunk ends at the commented line."""
    return "\n".join(request.thread.diff_hunk.split("\n")[-HUNK_LINES:]) if request.thread else ""


async def find_thread_site(run: Run, head: str, request: ChangeRequest) -> list[Site]:
    """Return the place of a thread, unless its file is gone."""
    thread = request.thread
    if thread is None or thread.path not in await run.repo.files(head):
        return []
    note = run.library.prompt("review-request", request=request.text, code=quote_code(request))
    return [_make_site(thread.path, thread.line or 1, note)]  # An outdated thread has no line.


async def list_edited_sites(run: Run, entries: Sequence[Entry], request: ChangeRequest) -> list[Site]:
    """Return a site for each file that the pull request edits, for a request that may concern any of them."""
    sites = []
    for entry in entries:
        if entry.new and not is_lock_file(entry.path):
            edits = (await diff(run.repo, [entry], context=0))[:MAX_DIFF_CHARS]
            note = run.library.prompt(
                "like-sites", request=request.text, code=quote_code(request), edits=edits
            )
            sites.append(_make_site(entry.path, 1, note))
    return sites


async def find_ci_sites(run: Run, head: str, failed: Sequence[FailedCheckRun]) -> list[Site]:
    """Return the places that the logs of failed check runs name, unless CI's network or machine failed."""
    return [
        replace(site, note=run.library.prompt("ci-error", error=site.note))
        for check in failed
        if not find_outside_cause_in_log(check.log)
        for site in await find_sites_in_log(run.repo, head, check.log)
    ]


def explain_unfixed_ci(failed: Sequence[FailedCheckRun]) -> str:
    """Say why nothing was changed although CI fails."""
    if cause := next(filter(None, (find_outside_cause_in_log(check.log) for check in failed)), None):
        return f"CI fails because of its machine or the network ({cause}). Run it again."
    names = join_first([check.name for check in failed], 3)
    return (
        f"CI fails ({names}), but no check of wf-bot's does, and the log names no place to fix. "
        "Give the failing command with --check, or under `checks` in the settings."
    )


def build_context(pull: Pull, failed: Sequence[FailedCheckRun], *, describe: bool) -> tuple[FixContext, ...]:
    """Return the logs, and the description, in which a dependency bot gives the release notes."""
    logs = [
        FixContext("This is the log of a check that failed in CI", it.log[-CONTEXT_CHARS:]) for it in failed
    ]
    described = FixContext("This is the pull request's description", f"{pull.title}\n\n{pull.body or ''}")
    return (*logs[:MAX_LOGS], *([described] if describe else []))


def _make_site(path: str, line: int, note: str) -> Site:
    # Sites of one shape share an author, and these have no cause in common.
    return Site(f"{path}:{line}", path, line, line, "", shape=path, note=note)
