"""A review or an audit in Markdown: an inline comment, and the summary for a pull request, issue or step."""

import re
import textwrap
from collections.abc import Mapping, Sequence

from bot.core.findings import Assessment, Finding, FindingStatus
from bot.core.sites import Skipped
from bot.core.wording import counted, join_first
from bot.report.markdown.escaping import bullets, code, fence, paragraphs, shorten, text
from bot.report.terminal.findings import by_reason, coverage, headline, place, withholding

MOST_DETAILED = 25
MOST_LISTED = 20
LONGEST_SUGGESTION = 8000
TICKED = re.compile(r"^[-*] \[[xX]\] .*<!-- wf-bot:id (\w+) -->\s*?$", re.MULTILINE)
REST = "The job's `--json` or `--sarif` output has everything."


def comment(finding: Finding) -> str:
    blocks = [f"**{text(finding.title)}** ({_tags(finding)})", paragraphs(finding.body)]
    if finding.suggestion and len(finding.suggestion) <= LONGEST_SUGGESTION:
        block = fence(finding.suggestion, "suggestion")
        # Text that had to be made harmless is no longer the code that was checked.
        if block.split("\n")[1:-1] == finding.suggestion.split("\n"):
            blocks.append(block)
    blocks.append("<sub>With write access, resolve this thread or give it a thumbs-down to dismiss it.</sub>")
    return "\n\n".join(filter(None, blocks))


def summary(
    assessment: Assessment, limit: int, *, links: Mapping[str, str] | None = None, boxes: bool = False
) -> str:
    """`links` lead to the findings that have an inline comment. With `boxes`, people can dismiss any."""
    blocks = [
        f"### wf-bot {assessment.job} of {assessment.commit[:10]}",
        f"**{headline(assessment)}** {coverage(assessment)}",
    ]
    if assessment.unreviewed:
        warning = f"> [!WARNING]\n> {counted(len(assessment.unreviewed), 'file')} could not be reviewed."
        blocks += warning, _files(assessment.unreviewed)
    if assessment.withheld:
        blocks.append(f"> {withholding(assessment)}")
    blocks += [text(note, 500) for note in assessment.notes]
    detailed = {finding.id for finding in assessment.standing[:MOST_DETAILED]}
    for title, status in ("New", FindingStatus.NEW), ("Still open", FindingStatus.OPEN):
        if findings := assessment.with_status(status):
            blocks.append(f"#### {title}")
            blocks += (
                _item(each, (links or {}).get(each.id), each.id in detailed, boxes) for each in findings
            )
    for title, status in ("Fixed", FindingStatus.FIXED), ("Dismissed", FindingStatus.DISMISSED):
        if rows := [f"{code(each.path, 200)}: {text(each.title)}" for each in assessment.with_status(status)]:
            blocks.append(f"#### {title}\n\n{bullets(rows, MOST_LISTED, 'finding')}")
    if assessment.skipped:
        blocks.append(
            f"<details><summary>Skipped files</summary>\n\n{_files(assessment.skipped)}\n\n</details>"
        )
    if boxes and assessment.standing:
        blocks.append("<sub>Tick a finding's box to dismiss it for good.</sub>")
    return shorten(blocks, limit, REST)


def ticked(markdown: str) -> set[str]:
    """The ids of the findings whose box is ticked."""
    return set(TICKED.findall(markdown))


def _item(finding: Finding, link: str | None, detailed: bool, box: bool) -> str:
    where = code(place(finding), 300)
    row = f"**{text(finding.title)}** ({_tags(finding)}) {f'[{where}]({link})' if link else where}"
    row = f"- [ ] {row} <!-- wf-bot:id {finding.id} -->" if box else f"- {row}"
    if link or not detailed or not finding.body:
        return row
    return f"{row}\n\n{textwrap.indent(paragraphs(finding.body, 1000), '  ')}"


def _tags(finding: Finding) -> str:
    return f"{finding.severity}, {text(finding.category)}"


def _files(files: Sequence[Skipped]) -> str:
    rows = [
        f"{join_first([code(path, 120) for path in paths], MOST_LISTED)}: {text(reason, 300)}"
        for reason, paths in by_reason(files).items()
    ]
    return bullets(rows, 5, "reason")
