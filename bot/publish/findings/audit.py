"""The one issue that audits keep current."""

import asyncio
from dataclasses import replace

from bot.core.findings import Assessment, FindingRecord, FindingStatus
from bot.github.connection import Connection
from bot.publish.findings.record import dismissing, read_record, write_record
from bot.publish.findings.reviews import says_the_same
from bot.publish.issue import ISSUE_LIMIT, find_issue, keep_issue
from bot.report.markdown.escaping import size
from bot.report.markdown.findings import summary

SUBJECT = ("audit",)
TITLE = "wf-bot audit"


async def recall(connection: Connection) -> FindingRecord:
    issue = await find_issue(connection, SUBJECT)
    return (issue and read_record(issue.body or "")) or FindingRecord()


async def post_audit(connection: Connection, assessment: Assessment, record: FindingRecord) -> str:
    """Returns the issue's URL. One that a person closed opens again only for a new finding."""
    issue = await find_issue(connection, SUBJECT)
    before = (issue and issue.body) or ""
    posted = (read_record(before) or FindingRecord()).findings
    record = dismissing(record, {each.id for each in posted if each.status is FindingStatus.DISMISSED})
    known = {each.id for each in posted if each.is_open}
    findings = (
        replace(each, status=FindingStatus.NEW) if each.is_open and each.id not in known else each
        for each in record.findings
    )
    assessment = replace(assessment, findings=tuple(findings))
    marker = await asyncio.to_thread(write_record, record)
    body = f"{summary(assessment, ISSUE_LIMIT - size(marker) - 10, boxes=True)}\n\n{marker}"
    if issue and says_the_same(before, marker) and _ending(body) == _ending(before):
        return issue.html_url
    reopen = bool(assessment.with_status(FindingStatus.NEW))
    return (await keep_issue(connection, SUBJECT, issue, TITLE, body, "open" if reopen else None)).html_url


def _ending(body: str) -> list[str]:
    """What the record does not hold: that something is withheld or was not reviewed."""
    return [line for line in body.splitlines() if line.startswith("> ")]
