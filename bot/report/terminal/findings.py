"""A review or an audit as the terminal and `--json` show it."""

import textwrap
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import msgspec

from bot.core.data.findings import (
    Assessment,
    Finding,
    FindingStatus,
    Place,
    ProofOutcome,
    Reproduction,
    Severity,
)
from bot.core.data.sites import Skipped
from bot.core.secrets.patterns import SECRET_FILE
from bot.core.text.terminal import format_list
from bot.core.text.wording import counted, join_first

JSON_FIELDS = (
    "id",
    "path",
    "line",
    "end_line",
    "severity",
    "category",
    "title",
    "body",
    "quote",
    "suggestion",
    "suggestion_problem",
    "status",
)
PROOF_SENTENCES = {
    ProofOutcome.PASSES_ON_BASE: "Proven: a reproduction fails here, and passes before the change.",
    ProofOutcome.PASSES_WITH_FIX: "Proven: a reproduction fails here, and passes with a fix.",
    ProofOutcome.NOT_WRITTEN: "Unproven: no reproduction could be written.",
    ProofOutcome.DID_NOT_FAIL: "Unproven: the reproduction passed, but may not have reached this case.",
    ProofOutcome.NEVER_PASSED: "Unproven: the reproduction failed, but was never seen to pass.",
    ProofOutcome.WRONG_REASON: "Unproven: the reproduction failed for another reason.",
    ProofOutcome.TIMED_OUT: "Unproven: the reproduction timed out.",
}
OUTPUT_LINES = 12
WIDTH = 100


def assessment_to_json(assessment: Assessment) -> dict[str, object]:
    """Return the `--json` keys of a review or an audit."""

    def shown(findings: Sequence[Finding]) -> list[dict[str, object]]:
        return list(map(_finding_to_json, findings))

    return {
        "commit": assessment.commit,
        "findings": shown(assessment.standing),
        "fixed": shown(assessment.with_status(FindingStatus.FIXED)),
        "dismissed": shown(assessment.with_status(FindingStatus.DISMISSED)),
        "withheld": assessment.withheld,
        "dropped": assessment.dropped,
        "coverage": {
            "files": assessment.files,
            "reviewed": _count_reviewed(assessment),
            "unchanged": assessment.unchanged,
        },
        "unreviewed": assessment.unreviewed,
        "skipped": assessment.skipped,
        "notes": assessment.notes,
    }


def assessment_from_json(job: str, fields: Mapping[str, Any]) -> Assessment:
    """Rebuild an assessment from its `--json` keys. Those that 0.1 stored quote no code."""
    findings = [
        {"blob": "", "quote": ""} | each
        for name in ("findings", "fixed", "dismissed")
        for each in fields[name]
    ]
    return msgspec.convert({**fields, **fields["coverage"], "job": job, "findings": findings}, Assessment)


def describe_assessment(assessment: Assessment) -> str:
    """Format the findings and the coverage of a review or an audit for a terminal."""
    fixed = [f"{format_location(each)}: {each.title}" for each in assessment.with_status(FindingStatus.FIXED)]
    unreviewed = [
        f"{join_first(paths, 5)}: {reason}"
        for reason, paths in group_by_reason(assessment.unreviewed).items()
    ]
    return "\n".join(
        [
            *(f"{_describe_finding(finding)}\n" for finding in assessment.standing),
            *format_list("Fixed", fixed),
            *format_list("Not reviewed", unreviewed),
            f"{format_headline(assessment)} {format_coverage(assessment)}",
            *filter(None, [format_withheld_notice(assessment)]),
            *assessment.notes,
        ]
    )


def list_secret_files(skipped: Sequence[Skipped]) -> list[str]:
    """Name the files that no model is shown, for a plan."""
    return format_list("Skipped, since they may hold secrets", group_by_reason(skipped)[SECRET_FILE])


def format_headline(assessment: Assessment) -> str:
    """Say in one sentence how many findings there are of each severity."""
    counts = Counter(finding.severity for finding in assessment.standing)
    if counts:
        each = ", ".join(f"{counts[severity]:,} {severity}" for severity in Severity if counts[severity])
        return f"{counted(counts.total(), 'finding')}: {each}."
    if assessment.unreviewed:
        return f"The {assessment.job} is incomplete."
    if not assessment.files:
        return "Nothing to review."
    return "No findings that can be shown." if assessment.withheld else "No findings."


def format_coverage(assessment: Assessment) -> str:
    """Say how many files were reviewed or skipped, and how many findings were dismissed or dropped."""
    earlier = f" ({assessment.unchanged:,} unchanged since an earlier {assessment.job})"
    skipped = ", ".join(
        f"{len(paths):,} {reason}" for reason, paths in group_by_reason(assessment.skipped).items()
    )
    dismissed = len(assessment.with_status(FindingStatus.DISMISSED))
    sentences = [
        f"{counted(dismissed, 'finding')} dismissed" * bool(dismissed),
        f"Covered {_count_reviewed(assessment):,} of {counted(assessment.files, 'file')}"
        * bool(assessment.files)
        + earlier * bool(assessment.unchanged),
        f"Skipped: {skipped}" * bool(skipped),
        f"Checked and dropped: {counted(assessment.dropped, 'suspected defect')}" * bool(assessment.dropped),
    ]
    return " ".join(f"{sentence}." for sentence in sentences if sentence)


def format_withheld_notice(assessment: Assessment) -> str:
    """Say how many security findings were withheld, or return "" if none were."""
    if not assessment.withheld:
        return ""
    return (
        f"Withheld, since this repository is public: {counted(assessment.withheld, 'security finding')}. "
        "To read what is withheld, use --sarif, or run `wf-bot audit` on your own machine without --post."
    )


def format_location(place: Finding | Place) -> str:
    return f"{place.path}:{place.line}"


def group_by_reason(files: Sequence[Skipped]) -> dict[str, list[str]]:
    """Group the paths of skipped files by the reason for skipping them."""
    paths = defaultdict(list)
    for file in files:
        paths[file.reason].append(file.path)
    return paths


def _count_reviewed(assessment: Assessment) -> int:
    return max(assessment.files - len(assessment.unreviewed), 0)


def _describe_finding(finding: Finding) -> str:
    tags = finding.category + (", still open" if finding.status is FindingStatus.OPEN else "")
    body = [row for paragraph in finding.body.splitlines() for row in textwrap.wrap(paragraph, WIDTH)]
    if finding.suggestion is None:
        code = [f"| {row}" for row in finding.quote.split("\n")[:8]]
    else:
        sides = ("-", finding.quote), ("+", finding.suggestion)
        code = [f"{mark} {row}" for mark, text in sides for row in text.split("\n")]
    head = f"{format_location(finding)}: {finding.severity}: {finding.title} [{tags}]"
    also = [f"Also at {', '.join(map(format_location, finding.also))}"] if finding.also else []
    proof = _describe_reproduction(finding.reproduction) if finding.reproduction else []
    return "\n  ".join([head, *body, *code, *also, *proof])


def _describe_reproduction(proof: Reproduction) -> list[str]:
    if not proof.proven:
        return [PROOF_SENTENCES[proof.outcome]]
    file = [f"| {row}" for row in proof.content.splitlines()]
    run = [f"$ {proof.command}", *proof.output.splitlines()[-OUTPUT_LINES:]]
    return [PROOF_SENTENCES[proof.outcome], f"{proof.path}:", *file, *run]


def _finding_to_json(finding: Finding) -> dict[str, object]:
    proof = finding.reproduction
    return {name: getattr(finding, name) for name in JSON_FIELDS} | {
        "also": [asdict(place) for place in finding.also],
        "reproduction": proof and {"proven": proof.proven, **asdict(proof)},
    }
