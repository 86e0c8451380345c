"""Posts a review on a pull request, as a limited number of inline comments and one updated summary."""

import asyncio
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

from bot.core.data.findings import Assessment, Finding, FindingRecord, FindingStatus
from bot.core.ids import digest
from bot.core.text.wording import counted
from bot.git.errors import GitError
from bot.github import reviews
from bot.github.client import RequestRejected
from bot.github.connection import GitHubConnection
from bot.github.pulls import get_pull
from bot.github.reviews import Comment
from bot.publish.findings.record import mark_dismissed, read_record, write_record
from bot.report.markdown import findings as markdown
from bot.report.markdown.escaping import BODY_LIMIT, count_bytes
from bot.review.diff.files import Patch

MAX_INLINE_COMMENTS = 10
SUMMARY_MARKER, INLINE_MARKER = "<!-- wf-bot:review -->", "<!-- wf-bot:finding -->"


@dataclass(frozen=True)
class ReviewPosts:
    """wf-bot's comments on one pull request, and the record that they hold."""

    summary: Comment | None
    inline: Mapping[str, Comment]
    """By finding id."""
    record: FindingRecord


async def fetch_review_record(connection: GitHubConnection, number: int) -> FindingRecord:
    """Fetch what earlier reviews of a pull request found, and mark what people have dismissed since."""
    posts = await _fetch_posts(connection, number)
    record = mark_dismissed(posts.record, await _fetch_dismissed_ids(connection, number, posts))
    if record.reviewed:
        try:
            await connection.remote.fetch(record.reviewed.base, record.reviewed.head)
        except GitError:  # A force push removed that commit, so everything is read again.
            return replace(record, reviewed=None)
    return record


async def post_review(
    connection: GitHubConnection, number: int, patch: Patch, assessment: Assessment, record: FindingRecord
) -> str:
    """Post new findings as inline comments, create or update the summary, and return its URL.

    The summary is written last, because it records that this commit has been reviewed.
    """
    github = connection.github
    posts = await _fetch_posts(connection, number)  # Again, for what happened while the agents worked.
    if posts.summary and await _is_later_commit_reviewed(connection, number, posts.record, assessment.commit):
        assessment.notes.append("Nothing was posted, since a later commit has been reviewed meanwhile.")
        return posts.summary.html_url
    dismissed = {each.id for each in posts.record.findings if each.status is FindingStatus.DISMISSED}
    record = mark_dismissed(record, dismissed)
    assessment = replace(assessment, findings=record.findings)
    unposted = [each for each in assessment.with_status(FindingStatus.NEW) if each.id not in posts.inline]
    if comments := build_inline_comments(unposted, patch):
        body = f"wf-bot read {assessment.commit[:10]} and has {counted(len(comments), 'new comment')}."
        try:
            await reviews.add_review(
                github, number, assessment.commit, f"{body}\n\n<!-- {digest(comments)} -->", comments
            )
            posts = await _fetch_posts(connection, number)
        except RequestRejected as error:
            if error.code != 422:
                raise
            assessment.notes.append(
                f"GitHub took no inline comments ({error.reason}), so all is in the summary."
            )
    marker = await asyncio.to_thread(write_record, record)
    links = {finding: comment.html_url for finding, comment in posts.inline.items()}
    shown = markdown.format_summary(
        assessment, BODY_LIMIT - count_bytes(marker) - 100, links=links, boxes=True
    )
    body = f"{SUMMARY_MARKER}\n{shown}\n\n{marker}"
    if posts.summary is None:
        return (await reviews.add_comment(github, number, body)).html_url
    if not (is_up_to_date(posts.summary.body, marker) and assessment.commit[:10] in posts.summary.body):
        await reviews.edit_comment(github, posts.summary, body)
    return posts.summary.html_url


def is_up_to_date(body: str, marker: str) -> bool:
    """Tell whether a post already holds the record in `marker`, so that it needs no edit."""

    def gist(of: FindingRecord) -> object:
        findings = (each for each in of.findings if each.status is not FindingStatus.FIXED)
        return {(each.id, each.line, each.is_open) for each in findings}, of.reviewed, set(of.audited)

    written, wanted = read_record(body), read_record(marker)
    return bool(written and wanted and gist(written) == gist(wanted) and not markdown.find_ticked_ids(body))


def build_inline_comments(findings: Iterable[Finding], patch: Patch) -> list[dict[str, object]]:
    """Build the API's review comments for the findings that lie in the diff.

    Each is clipped to one hunk, because GitHub refuses the whole review if a comment is not within one.
    """
    hunks = {file.path: file.hunks for file in patch.files}
    comments: list[dict[str, object]] = []
    for finding in findings:
        spans = (
            range(max(hunk.lines.start, finding.line), min(hunk.lines.stop, finding.end_line + 1))
            for hunk in hunks.get(finding.path, ())
        )
        if lines := max(spans, key=len, default=None):
            whole = (lines[0], lines[-1]) == (finding.line, finding.end_line)
            shown = markdown.format_comment(finding if whole else replace(finding, suggestion=None))
            record = write_record(FindingRecord((replace(finding, reproduction=None),)))
            place = {"path": finding.path, "line": lines[-1], "side": "RIGHT"}
            start = {"start_line": lines[0], "start_side": "RIGHT"} if len(lines) > 1 else {}
            comments.append(place | start | {"body": f"{INLINE_MARKER}\n{shown}\n\n{record}"})
        if len(comments) == MAX_INLINE_COMMENTS:
            break
    return comments


async def _fetch_posts(connection: GitHubConnection, number: int) -> ReviewPosts:
    github, login = connection.github, connection.login
    summary = next(
        iter(
            reviews.select_own_comments(await reviews.fetch_comments(github, number), SUMMARY_MARKER, login)
        ),
        None,
    )
    record = (summary and read_record(summary.body)) or FindingRecord()
    # Inline comments record their findings too, in case a run died before its summary.
    findings, inline = {}, {}
    for comment in reviews.select_own_comments(
        await reviews.fetch_inline_comments(github, number), INLINE_MARKER, login
    ):
        for finding in (read_record(comment.body) or FindingRecord()).findings:
            findings[finding.id], inline[finding.id] = finding, comment
    findings |= {finding.id: finding for finding in record.findings}
    return ReviewPosts(summary, inline, replace(record, findings=tuple(findings.values())))


async def _fetch_dismissed_ids(connection: GitHubConnection, number: int, posts: ReviewPosts) -> set[str]:
    """Fetch the ids of findings whose thread was resolved or whose comment got a thumbs-down.

    Only people with write access count, because GitHub also lets a fork's author resolve threads.
    """
    github = connection.github
    standing = {
        each.id: posts.inline[each.id]
        for each in posts.record.findings
        if each.is_open and each.id in posts.inline
    }
    resolvers: dict[str, str] = {}
    if standing:
        with suppress(RequestRejected):  # A server without GraphQL.
            resolvers = await reviews.fetch_thread_resolvers(github, number)
    entitled: dict[str, bool] = {}
    dismissed = set()
    for finding, comment in standing.items():
        objectors = resolvers.get(comment.node_id), *await reviews.fetch_thumbs_down(github, comment)
        for login in filter(None, objectors):
            if login not in entitled:
                entitled[login] = await reviews.has_write_access(github, login)
            if entitled[login]:
                dismissed.add(finding)
                break
    return dismissed


async def _is_later_commit_reviewed(
    connection: GitHubConnection, number: int, posted: FindingRecord, commit: str
) -> bool:
    if posted.reviewed is None or posted.reviewed.head == commit:
        return False
    return (await get_pull(connection.github, number)).head.sha == posted.reviewed.head
