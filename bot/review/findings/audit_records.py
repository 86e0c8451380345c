"""Combines what earlier audits recorded in this machine's journal and in the GitHub issue."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from bot.core.data.changes import File
from bot.core.data.findings import Finding, FindingRecord, FindingStatus
from bot.review.scouting import FILE_KEY, file_key


def merge_audit_records(
    local: FindingRecord, posted: FindingRecord, files: Mapping[str, File]
) -> FindingRecord:
    """Merge the local and the posted record of earlier audits.

    A file that has changed no longer counts as audited: if it were changed back, its findings would be
    missing.
    """

    def weight(finding: Finding) -> tuple[bool, bool]:
        file = files.get(finding.path)
        return finding.status is FindingStatus.DISMISSED, file is not None and file.blob == finding.blob

    # A finding is reported as fixed until the issue has been updated.
    untold = {finding.id for finding in posted.findings if finding.is_open}
    findings = {each.id: each for each in sorted([*posted.findings, *local.findings], key=weight)}
    kept = [each for each in findings.values() if each.status is not FindingStatus.FIXED or each.id in untold]
    present = {file_key(path, file) for path, file in files.items()}
    audited = dict.fromkeys(key for key in [*posted.audited, *local.audited] if key[:FILE_KEY] in present)
    return FindingRecord(tuple(kept), audited=tuple(audited))


def find_moved_files(findings: Iterable[Finding], files: Mapping[str, File]) -> dict[str, str]:
    """Map the old path of each finding's file to its new one, if it moved with the same content."""
    paths = defaultdict(list)
    for path, file in files.items():
        paths[file.blob].append(path)
    return {
        each.path: paths[each.blob][0] for each in findings if each.path not in files and paths[each.blob]
    }
