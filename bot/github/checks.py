"""A commit's failed check runs and statuses, with their logs."""

import re
from contextlib import suppress
from dataclasses import dataclass

from msgspec import Struct

from bot.core.secrets.redaction import redact
from bot.github.client import GitHub, RequestRejected

MAX_LOGS = 5
MAX_LOG_LINES = 400
_OWN_ACTION = "/wf-bot-install/wf-bot"
"""The runner prints this part of action.yml's commands, so it marks a job that ran wf-bot."""
_TIME_OR_COLOUR = re.compile(r"^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z |\x1b\[[\d;]*m|\r", re.MULTILINE)
_WORKSPACE = re.compile(r"(?:/home/runner/work|/Users/runner/work|/__w)/([\w.-]+)/\1/")


@dataclass(frozen=True)
class FailedCheckRun:
    name: str
    log: str
    """The end of the failed step's output, or else what the check run or status says of itself."""


class _Output(Struct):
    title: str | None = None
    summary: str | None = None
    text: str | None = None


class _App(Struct):
    slug: str = ""


class _CheckRun(Struct):
    id: int
    name: str
    output: _Output
    conclusion: str | None = None
    app: _App | None = None


class _CheckRuns(Struct):
    check_runs: list[_CheckRun]


class _Status(Struct):
    context: str
    state: str
    description: str | None = None


class _Statuses(Struct):
    statuses: list[_Status]


async def fetch_failed_check_runs(github: GitHub, commit: str) -> list[FailedCheckRun]:
    """Fetch the latest check runs and statuses of a commit that failed, apart from wf-bot's own."""
    pages = github.pages(f"commits/{commit}/check-runs", _CheckRuns)
    failed = [each async for page, _ in pages for each in page.check_runs if each.conclusion == "failure"]
    found: list[FailedCheckRun] = []
    for each in failed:
        log = "\n".join(filter(None, (each.output.title, each.output.summary, each.output.text)))
        if each.app and each.app.slug == "github-actions" and len(found) < MAX_LOGS:
            with suppress(RequestRejected):  # Logs expire, and need the permission `actions: read`.
                log = await github.get_text(f"actions/jobs/{each.id}/logs")
        if _OWN_ACTION not in log:
            found.append(FailedCheckRun(each.name, _trim_log(log)))
    with suppress(RequestRejected):  # They need the permission `statuses: read`.
        async for page, _ in github.pages(f"commits/{commit}/status", _Statuses):
            statuses = (each for each in page.statuses if each.state == "failure")
            found += (FailedCheckRun(each.context, redact(each.description or "")) for each in statuses)
    return found


def _trim_log(log: str) -> str:
    """Keep what the failed step printed, without times and colours, and with the repository's own paths."""
    if (error := log.rfind("##[error]")) >= 0:
        before, last_line = log[:error], log[error:].partition("\n")[0]
        log = before[max(before.rfind("##[group]Run "), 0) :] + last_line
    tail = "\n".join(log.split("\n")[-MAX_LOG_LINES:])
    return redact(_WORKSPACE.sub("", _TIME_OR_COLOUR.sub("", tail)).replace("##[error]", ""))
