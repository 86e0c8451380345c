"""A review or an audit in Markdown: an inline comment, and the summary for a pull request, issue or step."""

import re
import textwrap
from collections.abc import Mapping, Sequence

from bot.core.data.findings import Assessment, Finding, FindingStatus
from bot.core.data.sites import Skipped
from bot.core.text.wording import counted, join_first
from bot.report.markdown.escaping import (
    code_block,
    code_span,
    escape_line,
    escape_paragraphs,
    format_bullets,
    join_within_limit,
)
from bot.report.terminal.findings import (
    PROOF_SENTENCES,
    format_coverage,
    format_headline,
    format_location,
    format_withheld_notice,
    group_by_reason,
)

MAX_DETAILED = 25
MAX_LISTED = 20
MAX_SUGGESTION_LENGTH = 8000
MAX_OUTPUT_LENGTH = 2000
TICKED = re.compile(r"^[-*] \[[xX]\] .*<!-- wf-bot:id (\w+) -->\s*?$", re.MULTILINE)
FULL_OUTPUT_HINT = "The job's `--json` or `--sarif` output has everything."


def format_comment(finding: Finding) -> str:
    """Format a finding as an inline review comment, with its suggested change if that is safe."""
    blocks = [f"**{escape_line(finding.title)}** ({_format_tags(finding)})", escape_paragraphs(finding.body)]
    if finding.suggestion and len(finding.suggestion) <= MAX_SUGGESTION_LENGTH:
        block = code_block(finding.suggestion, "suggestion")
        # Text that had to be made harmless is no longer the code that was checked.
        if block.split("\n")[1:-1] == finding.suggestion.split("\n"):
            blocks.append(block)
    blocks += _format_evidence(finding)
    blocks.append("<sub>With write access, resolve this thread or give it a thumbs-down to dismiss it.</sub>")
    return "\n\n".join(filter(None, blocks))


def format_summary(
    assessment: Assessment, limit: int, *, links: Mapping[str, str] | None = None, boxes: bool = False
) -> str:
    """Format the summary of a review or an audit in at most `limit` bytes.

    `links` maps finding ids to their inline comments. `boxes` adds a checkbox that dismisses each finding.
    """
    blocks = [
        f"### wf-bot {assessment.job} of {assessment.commit[:10]}",
        f"**{format_headline(assessment)}** {format_coverage(assessment)}",
    ]
    if assessment.unreviewed:
        warning = f"> [!WARNING]\n> {counted(len(assessment.unreviewed), 'file')} could not be reviewed."
        blocks += warning, _format_files(assessment.unreviewed)
    if assessment.withheld:
        blocks.append(f"> {format_withheld_notice(assessment)}")
    blocks += [escape_line(note, 500) for note in assessment.notes]
    detailed = {finding.id for finding in assessment.standing[:MAX_DETAILED]}
    for title, status in ("New", FindingStatus.NEW), ("Still open", FindingStatus.OPEN):
        if findings := assessment.with_status(status):
            blocks.append(f"#### {title}")
            blocks += (
                _format_item(each, (links or {}).get(each.id), each.id in detailed, boxes)
                for each in findings
            )
    for title, status in ("Fixed", FindingStatus.FIXED), ("Dismissed", FindingStatus.DISMISSED):
        if rows := [
            f"{code_span(each.path, 200)}: {escape_line(each.title)}"
            for each in assessment.with_status(status)
        ]:
            blocks.append(f"#### {title}\n\n{format_bullets(rows, MAX_LISTED, 'finding')}")
    if assessment.skipped:
        blocks.append(
            f"<details><summary>Skipped files</summary>\n\n{_format_files(assessment.skipped)}\n\n</details>"
        )
    if boxes and assessment.standing:
        blocks.append("<sub>Tick a finding's box to dismiss it for good.</sub>")
    return join_within_limit(blocks, limit, FULL_OUTPUT_HINT)


def find_ticked_ids(markdown: str) -> set[str]:
    """Return the ids of the findings whose checkbox is ticked."""
    return set(TICKED.findall(markdown))


def _format_item(finding: Finding, link: str | None, detailed: bool, box: bool) -> str:
    where = code_span(format_location(finding), 300)
    where = f"[{where}]({link})" if link else where
    row = f"**{escape_line(finding.title)}** ({_format_tags(finding)}) {where}"
    row = f"- [ ] {row} <!-- wf-bot:id {finding.id} -->" if box else f"- {row}"
    if link or not detailed or not finding.body:
        return row
    details = "\n\n".join([escape_paragraphs(finding.body, 1000), *_format_evidence(finding)])
    return f"{row}\n\n{textwrap.indent(details, '  ')}"


def _format_evidence(finding: Finding) -> list[str]:
    """Format a finding's other places, and its reproduction with the output."""
    places = [code_span(format_location(each), 300) for each in finding.also]
    blocks = [f"Also at {', '.join(places)}."] if places else []
    if proof := finding.reproduction:
        blocks.append(PROOF_SENTENCES[proof.outcome])
    if proof and proof.proven:
        run = code_block(f"$ {proof.command}\n{proof.output[-MAX_OUTPUT_LENGTH:]}")
        file = f"{code_span(proof.path, 300)}\n\n{code_block(proof.content.rstrip())}"
        blocks.append(f"<details><summary>Reproduction</summary>\n\n{file}\n\n{run}\n\n</details>")
    return blocks


def _format_tags(finding: Finding) -> str:
    return f"{finding.severity}, {escape_line(finding.category)}"


def _format_files(files: Sequence[Skipped]) -> str:
    rows = [
        f"{join_first([code_span(path, 120) for path in paths], MAX_LISTED)}: {escape_line(reason, 300)}"
        for reason, paths in group_by_reason(files).items()
    ]
    return format_bullets(rows, 5, "reason")
