"""Keeps one issue per subject up to date, and finds it again by a hidden marker."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Literal

from bot.core.ids import digest
from bot.github.connection import GitHubConnection
from bot.github.issues import (
    Issue,
    add_labels,
    edit_issue,
    fetch_recent_and_matching,
    is_by_trusted_author,
    open_issue,
)
from bot.publish.hidden import format_hidden_line
from bot.publish.notes import write_body


async def find_issue(connection: GitHubConnection, subject: Sequence[str]) -> Issue | None:
    """Fetch wf-bot's issue for a subject, such as `("migrate", name)`, or return None."""
    found = await fetch_recent_and_matching(
        connection.github, "issues", Issue, f"is:issue in:body {digest(subject)}"
    )
    ours = [
        issue
        for issue in found
        if issue.pull_request is None
        and _format_marker(subject) in (issue.body or "").splitlines()
        and is_by_trusted_author(issue, connection.login)
    ]
    return ours[-1] if ours else None


async def create_or_update_issue(
    connection: GitHubConnection,
    subject: Sequence[str],
    issue: Issue | None,
    title: str,
    describe: Callable[[int], str],
    record: str,
    state: Literal["open", "closed"] | None = None,
) -> Issue:
    """Create the subject's issue if `issue` is None, or else update it if it differs.

    `describe` gives the text within a number of bytes, and `record` is a hidden line for later runs. An
    existing issue keeps its title and people's notes, and its state unless `state` is given.
    """
    github = connection.github
    # The key is in the visible text too, so that GitHub's search finds it.
    footer = f"\n\n<sub>wf-bot keeps this issue current ({digest(subject)}).</sub>"
    hidden = f"{record}\n\n{_format_marker(subject)}".lstrip()
    if issue:  # Someone may have edited it since it was found.
        issue = await github.get(f"issues/{issue.number}", Issue)
    old_body = (issue and issue.body) or ""
    body = await asyncio.to_thread(
        write_body, lambda room: describe(room - len(footer)) + footer, hidden, old_body
    )
    issue = issue or await open_issue(github, title, body)
    if not issue.labels:
        await add_labels(github, issue.number, connection.config.labels)
    if (issue.body or "").splitlines() != body.splitlines() or state not in (None, issue.state):
        return await edit_issue(github, issue.number, body=body, **({"state": state} if state else {}))
    return issue


def _format_marker(subject: Sequence[str]) -> str:
    return format_hidden_line("issue", digest(subject))
