"""One issue that is kept current, found again by its marker and never doubled."""

from collections.abc import Sequence
from typing import Literal

from bot.core.ids import digest
from bot.github.connection import Connection
from bot.github.issues import Issue, add_labels, by_insider, candidates, edit_issue, open_issue
from bot.publish.hidden import hidden_line
from bot.report.markdown.escaping import BODY_LIMIT

ISSUE_LIMIT = BODY_LIMIT - 200
"""What a body may take, leaving room for the marker."""


async def find_issue(connection: Connection, subject: Sequence[str]) -> Issue | None:
    """`subject` is the issue's identity, such as `("migrate", name)`."""
    found = await candidates(connection.github, "issues", Issue, f"is:issue in:body {digest(subject)}")
    ours = [
        issue
        for issue in found
        if issue.pull_request is None
        and _marker(subject) in (issue.body or "").splitlines()
        and by_insider(issue, connection.login)
    ]
    return ours[-1] if ours else None


async def keep_issue(
    connection: Connection,
    subject: Sequence[str],
    issue: Issue | None,
    title: str,
    body: str,
    state: Literal["open", "closed"] | None = None,
) -> Issue:
    """Opens it if `find_issue` found none, and otherwise writes only if something differs. The title
    stays as people have made it, and so does the state unless one is given."""
    github = connection.github
    # The key is in plain sight as well, for search to find.
    body = f"{body}\n\n<sub>wf-bot keeps this issue current ({digest(subject)}).</sub>\n\n"
    body += _marker(subject)
    issue = issue or await open_issue(github, title, body)
    if not issue.labels:
        await add_labels(github, issue.number, connection.config.labels)
    if (issue.body or "").splitlines() != body.splitlines() or state not in (None, issue.state):
        return await edit_issue(github, issue.number, body=body, **({"state": state} if state else {}))
    return issue


def _marker(subject: Sequence[str]) -> str:
    return hidden_line("issue", digest(subject))
