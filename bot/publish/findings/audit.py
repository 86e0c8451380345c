"""Keeps the findings of audits in one issue."""

import asyncio
from dataclasses import replace
from functools import partial

from bot.core.data.findings import Assessment, FindingRecord, FindingStatus
from bot.github.connection import GitHubConnection
from bot.publish.findings.record import mark_dismissed, read_record, write_record
from bot.publish.findings.reviews import is_up_to_date
from bot.publish.issue import create_or_update_issue, find_issue
from bot.report.markdown.escaping import BODY_LIMIT
from bot.report.markdown.findings import format_summary

SUBJECT = ("audit",)
TITLE = "wf-bot audit"


async def fetch_audit_record(connection: GitHubConnection) -> FindingRecord:
    """Fetch the record of earlier audits from the audit issue. It is empty if there is none."""
    issue = await find_issue(connection, SUBJECT)
    return (issue and read_record(issue.body or "")) or FindingRecord()


async def post_audit(connection: GitHubConnection, assessment: Assessment, record: FindingRecord) -> str:
    """Create or update the audit issue, and return its URL.

    An issue that a person closed is reopened only for a new finding.
    """
    issue = await find_issue(connection, SUBJECT)
    before = (issue and issue.body) or ""
    posted = (read_record(before) or FindingRecord()).findings
    record = mark_dismissed(record, {each.id for each in posted if each.status is FindingStatus.DISMISSED})
    known = {each.id for each in posted if each.is_open}
    findings = (
        replace(each, status=FindingStatus.NEW) if each.is_open and each.id not in known else each
        for each in record.findings
    )
    assessment = replace(assessment, findings=tuple(findings))
    marker = await asyncio.to_thread(write_record, record)
    describe = partial(format_summary, assessment, boxes=True)
    notices = _extract_notices(describe(BODY_LIMIT))
    if issue and is_up_to_date(before, marker) and notices == _extract_notices(before):
        return issue.html_url
    reopen = bool(assessment.with_status(FindingStatus.NEW))
    written = await create_or_update_issue(
        connection, SUBJECT, issue, TITLE, describe, marker, "open" if reopen else None
    )
    return written.html_url


def _extract_notices(body: str) -> list[str]:
    """Return the lines that say what was withheld or not reviewed, which the record does not hold."""
    return [line for line in body.splitlines() if line.startswith("> ")]
