"""A record as the hidden line of a comment or an issue, which is all that a fresh machine knows."""

from collections.abc import Collection
from dataclasses import replace

from bot.core.findings import FindingRecord, FindingStatus
from bot.core.secrets import redact_data
from bot.core.serial import dump_json, load_json
from bot.publish.hidden import are_commit_ids, hidden_line, pack, read_hidden
from bot.report.markdown.findings import ticked

LIMIT = 36_000
SHORT = 300
KIND = "record"


def write_record(record: FindingRecord) -> str:
    while len(packed := pack(dump_json(redact_data(record)).encode())) > LIMIT:
        record = _smaller(record)
    return hidden_line(KIND, packed)


def read_record(body: str) -> FindingRecord | None:
    """None if it is missing or damaged. A finding whose box a person has ticked is dismissed."""
    try:
        record = load_json(read_hidden(KIND, body).decode(), FindingRecord)
    except ValueError:
        return None
    if record.reviewed and not are_commit_ids(record.reviewed.base, record.reviewed.head):
        return None
    return dismissing(record, ticked(body))


def dismissing(record: FindingRecord, ids: Collection[str]) -> FindingRecord:
    findings = (
        replace(each, status=FindingStatus.DISMISSED) if each.is_open and each.id in ids else each
        for each in record.findings
    )
    return replace(record, findings=tuple(findings))


def _smaller(record: FindingRecord) -> FindingRecord:
    """What was read is forgotten before any finding is, so a later run does more work and misses nothing."""
    short = tuple(
        replace(each, body=each.body[:SHORT], quote=each.quote[:SHORT], suggestion=None)
        for each in record.findings
    )
    if short != record.findings:
        return replace(record, findings=short)
    if record.audited:
        return replace(record, audited=record.audited[: len(record.audited) * 7 // 8])
    if record.reviewed:
        return replace(record, reviewed=None)
    order = [FindingStatus.DISMISSED, FindingStatus.NEW, FindingStatus.OPEN, FindingStatus.FIXED]
    kept = sorted(record.findings, key=lambda each: order.index(each.status))
    return replace(record, findings=tuple(kept[: len(kept) * 3 // 4]))
