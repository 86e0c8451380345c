"""What earlier audits know: from this machine's journal, from the issue, or from both."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from bot.core.changes import File
from bot.core.findings import Finding, FindingRecord, FindingStatus
from bot.review.scouting import FILE_KEY, file_key


def merge_audit_records(
    local: FindingRecord, posted: FindingRecord, files: Mapping[str, File]
) -> FindingRecord:
    """Forgets having read a file that has changed: were it changed back, its findings would be gone."""

    def weight(finding: Finding) -> tuple[bool, bool]:
        file = files.get(finding.path)
        return finding.status is FindingStatus.DISMISSED, file is not None and file.blob == finding.blob

    # A finding is reported as fixed until the issue has heard of it.
    untold = {finding.id for finding in posted.findings if finding.is_open}
    findings = {each.id: each for each in sorted([*posted.findings, *local.findings], key=weight)}
    kept = [each for each in findings.values() if each.status is not FindingStatus.FIXED or each.id in untold]
    present = {file_key(path, file) for path, file in files.items()}
    audited = dict.fromkeys(key for key in [*posted.audited, *local.audited] if key[:FILE_KEY] in present)
    return FindingRecord(tuple(kept), audited=tuple(audited))


def find_moved_files(findings: Iterable[Finding], files: Mapping[str, File]) -> dict[str, str]:
    """The new path of each file that is now elsewhere with the same content."""
    paths = defaultdict(list)
    for path, file in files.items():
        paths[file.blob].append(path)
    return {
        each.path: paths[each.blob][0] for each in findings if each.path not in files and paths[each.blob]
    }
