"""Stores the findings of a review or an audit in a hidden line of its post, for later runs to read."""

from collections.abc import Collection
from dataclasses import replace

from bot.core.data.findings import FindingRecord, FindingStatus
from bot.core.secrets.redaction import redact_data
from bot.core.serial import dump_json, load_json
from bot.publish.hidden import are_commit_ids, format_hidden_line, pack, read_hidden_line
from bot.report.markdown.findings import find_ticked_ids

MAX_PACKED_LENGTH = 36_000
SHORTENED_TEXT_LENGTH = 300
KIND = "record"


def write_record(record: FindingRecord) -> str:
    """Encode a record as a hidden line, with secrets redacted, shrinking it until it fits."""
    while len(packed := pack(dump_json(redact_data(record)).encode())) > MAX_PACKED_LENGTH:
        record = _shrink(record)
    return format_hidden_line(KIND, packed)


def read_record(body: str) -> FindingRecord | None:
    """Decode the record in a post, or return None if it is missing or damaged.

    A finding whose box a person has ticked is marked as dismissed.
    """
    try:
        record = load_json(read_hidden_line(KIND, body).decode(), FindingRecord)
    except ValueError:
        return None
    if record.reviewed and not are_commit_ids(record.reviewed.base, record.reviewed.head):
        return None
    return mark_dismissed(record, find_ticked_ids(body))


def mark_dismissed(record: FindingRecord, ids: Collection[str]) -> FindingRecord:
    """Return the record with the unresolved findings among `ids` marked as dismissed."""
    findings = (
        replace(each, status=FindingStatus.DISMISSED) if each.is_open and each.id in ids else each
        for each in record.findings
    )
    return replace(record, findings=tuple(findings))


def _shrink(record: FindingRecord) -> FindingRecord:
    """Return a smaller record: shorten its texts, else forget what was read, else drop findings.

    In that order, a later run does more work but misses nothing.
    """
    short = tuple(
        replace(
            each,
            body=each.body[:SHORTENED_TEXT_LENGTH],
            quote=each.quote[:SHORTENED_TEXT_LENGTH],
            suggestion=None,
            also=tuple(replace(it, quote=it.quote[:SHORTENED_TEXT_LENGTH]) for it in each.also[:5]),
            reproduction=None,
        )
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
