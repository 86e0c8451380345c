"""A pull request's title and body, for the maintainer who has to decide on it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from textwrap import indent
from typing import TypeVar

from bot.core.data.changes import By, Change, GateException, Verdict
from bot.core.data.packages import NewPackage
from bot.core.data.sites import Site
from bot.core.data.sweeps import SINGLE_BATCH_NAME, Batch, CheckResult, LedgerRow, SiteStatus, Sweep
from bot.core.text.plain_text import fill_template, first_sentence, line
from bot.core.text.wording import counted, join_first
from bot.git.refs import PREFIX
from bot.report.causes import explain
from bot.report.markdown.escaping import (
    BODY_LIMIT,
    TITLE_LIMIT,
    code_block,
    code_span,
    escape_line,
    escape_paragraphs,
    format_bullets,
    format_table,
    join_within_limit,
)
from bot.report.terminal.migration import (
    NEAR_MISSES,
    describe_near_miss_count,
    format_status_counts,
    group_near_misses,
)
from bot.syntax.file_kinds import is_lock_file

T = TypeVar("T")
FULL_REPORT_HINT = "The run's report lists every site (`wf-bot runs report`)."
FOOTER = (
    "<sub>Made by wf-bot. Its next run brings this branch up to date with the base branch, unless you have "
    "pushed a commit to it. If you close this pull request, wf-bot does not open it again.</sub>"
)
MAX_READ_FIRST = 10
MAX_EXCEPTIONS = 50
MAX_FAILURE_OUTPUTS = 10
MIN_SITES_FOR_RARITY = 20
"""With fewer sites than this, every shape is rare."""
HEADINGS = {
    SiteStatus.FAILED: "Failed, for a person to do",
    SiteStatus.PENDING: "Not attempted yet",
    SiteStatus.LEFT: "Left unchanged",
}


def format_title(template: str, sweep: Sweep, batch: Batch) -> str:
    """Fill in the template of a pull request's title, adding the batch's name if there are several."""
    part = batch.branch.removeprefix(f"{PREFIX}{sweep.name}").lstrip("/")
    goal = first_sentence(sweep.goal.strip() or sweep.name, 150)
    filled = fill_template(template, goal=goal, name=sweep.name, batch=part).strip() or sweep.name
    if (len(sweep.batches) > 1 or part not in ("", SINGLE_BATCH_NAME)) and "{batch}" not in template:
        filled += fill_template(" ({batch})", batch=part)
    return line(filled, TITLE_LIMIT)


def format_body(sweep: Sweep, batch: Batch, *, issue: int | None = None, limit: int = BODY_LIMIT) -> str:
    """Format the description of a batch's pull request in at most `limit` bytes."""
    own = set(batch.files) | {site.path for change in batch.changes for site in change.sites}
    elsewhere = {path for other in sweep.batches for path in other.files} - own
    migrated = [row for row in sweep.ledger if row.site.path in own and row.status is SiteStatus.MIGRATED]
    rest = [_add_first_failure(row, sweep) for row in sweep.ledger if row.site.path not in elsewhere]
    verdicts = {verdict.change: verdict for verdict in sweep.verdicts}
    blocks = [
        _format_exceptions(batch),
        _format_section("New packages", _format_packages(batch.packages)),
        "### Summary" if batch.exceptions or batch.packages else "",
        escape_paragraphs(sweep.goal, 2000),
        _format_summary(batch, migrated, rest, issue) + describe_near_miss_count(sweep),
        _format_section("What it fixes", _format_fixed(migrated)),
        _format_section("Review", _format_review(batch, verdicts), escape_paragraphs(sweep.synthesis)),
        _format_section("Checks", _format_checks(batch.checks)),
        _format_section("Read first", _format_read_first(sweep, batch, migrated)),
        *format_unmigrated_sites(rest),
        _format_section(NEAR_MISSES, _format_near_misses(sweep)),
        _format_section("What changed", _format_changes(batch)),
        _format_section("Files not looked at", _format_skipped(sweep)),
        FOOTER,
    ]
    return join_within_limit(blocks, limit, FULL_REPORT_HINT)


def format_unmigrated_sites(ledger: Sequence[LedgerRow]) -> list[str]:
    """Format a section each for the failed, pending and left sites, grouped by reason."""
    sections = []
    for status, heading in HEADINGS.items():
        rows = [row for row in ledger if row.status is status]
        groups = _group_by(rows, lambda row: (explain(row) or "").strip() or "No reason was given.")
        items = [
            _format_reason(
                reason, group, output=status is SiteStatus.FAILED and len(groups) <= MAX_FAILURE_OUTPUTS
            )
            for reason, group in groups
        ]
        more = FULL_REPORT_HINT if len(groups) > 20 or any(len(group) > 5 for _, group in groups) else ""
        sections.append(
            _format_section(f"{heading} ({len(rows):,})", format_bullets(items, 20, "reason"), more)
        )
    return sections


def _add_first_failure(row: LedgerRow, sweep: Sweep) -> LedgerRow:
    """Make the reason of a site whose repair failed begin with why it needed the repair."""
    first = sweep.repaired.get(row.site.path, "")
    if row.status is not SiteStatus.FAILED or not row.reason or row.reason.startswith(first):
        return row
    return replace(row, reason=f"{line(first, 150).rstrip('.')}. After a repair: {row.reason}")


def _format_reason(reason: str, rows: Sequence[LedgerRow], *, output: bool) -> str:
    """Format a reason and its sites. With `output`, show its later lines as a command's output.

    Long output keeps its start, which names the tests, and its end, which has the error.
    """
    places = _format_locations([row.site for row in rows])
    first, *later = filter(str.strip, reason.splitlines())
    if not (output and later):
        return f"{escape_line(reason, 300)} — {places}"
    shown = later if len(later) <= 9 else [*later[:3], "…", *later[-5:]]
    block = code_block("\n".join(line(each, 160) for each in shown))
    return f"{escape_line(first, 300)} — {places}\n{indent(block, '  ')}"


def _format_section(heading: str, *blocks: str) -> str:
    return "\n\n".join([f"### {heading}", *filter(None, blocks)]) if any(blocks) else ""


def _format_exceptions(batch: Batch) -> str:
    """List the exceptions to gates, grouped by reason, and say which of them no check tested."""
    if not batch.exceptions:
        return ""

    def describe(each: GateException) -> str:
        untested = "" if batch.is_tested(each) else " **This exception is untested.**"
        return f"{code_span(each.gate)}: {escape_line(each.reason, 300)}{untested}"

    items = [
        f"{words} — {join_first([code_span(each.path, 120) for each in group], MAX_EXCEPTIONS)}"
        for words, group in _group_by(batch.exceptions, describe)
    ]
    return _format_section(
        "Exceptions",
        "wf-bot normally refuses edits like these. The model that made them gave the reasons below, and a "
        "reviewing model accepted them. Check each one before you mark this pull request as ready.",
        format_bullets(items, MAX_EXCEPTIONS, "exception"),
    )


def _format_summary(
    batch: Batch, migrated: Sequence[LedgerRow], rest: Sequence[LedgerRow], issue: int | None
) -> str:
    makers = Counter(row.by for row in migrated)
    words = {By.RULE: "by a rule", By.AGENT: "by an agent"}
    how = ", ".join(f"{makers[by]:,} {said}" for by, said in words.items() if makers[by])
    summary = f"**{counted(len(migrated), 'site')} migrated in {counted(batch.file_count, 'file')}**"
    summary += f" ({how})." if how else "."
    if others := format_status_counts(rest, HEADINGS):
        summary += f" Not migrated: {others}."
    return summary + (f" This is one batch of the migration tracked in #{issue}." if issue else "")


def _format_packages(packages: Sequence[NewPackage]) -> str:
    items = [
        f"{code_span(f'{each.name} {each.version}'.strip(), 200)} in {code_span(each.manifest, 120)}: "
        f"{each.describe_age()}; "
        f"repository {code_span(each.repository, 220) if each.repository else 'unknown'}"
        for each in packages
    ]
    return format_bullets(items, 50, "package")


def _format_fixed(migrated: Sequence[LedgerRow]) -> str:
    """List the findings or the compiler's or linter's messages that the migrated sites had."""
    groups = _group_by([row.site for row in migrated if row.site.note], lambda site: site.note)
    items = [f"{escape_line(note, 300)} — {_format_locations(sites)}" for note, sites in groups]
    return format_bullets(items, 20, "finding")


def _format_review(batch: Batch, verdicts: dict[str, Verdict]) -> str:
    models = [verdict.model if (verdict := verdicts.get(change.id)) else None for change in batch.changes]
    unread = [change for change, model in zip(batch.changes, models, strict=True) if model is None]
    if len(unread) == len(models):
        return (
            "> [!WARNING]\n> **Unreviewed: no reviewer read this.** Only gates and any checks below saw it."
        )
    reviewers = join_first([code_span(model) for model in sorted(set(filter(None, models)))], 5)
    if not unread:
        locks = " It may not have read the lock files." if any(map(is_lock_file, batch.files)) else ""
        return (
            f"A read-only model ({reviewers}) approved every change, without seeing its author's reasoning."
            + locks
        )
    paths = [code_span(path, 120) for change in unread for path in change.files or change.scope]
    return (
        f"> [!WARNING]\n> **Partly unreviewed: no reviewer read this** in {join_first(paths, 10)}. "
        f"A read-only model ({reviewers}) approved the rest."
    )


def _format_checks(checks: Sequence[CheckResult]) -> str:
    if not checks:
        return "**No check ran.** The changes passed the built-in gates, which do not run the code."
    rows = []
    for command, results in _group_by(checks, lambda check: check.command):
        details = {check.detail for check in results}
        detail = escape_line(details.pop(), 200) if len(details) == 1 else ""
        passed = all(check.passed for check in results)
        result = (detail or "passes") if passed else f"**failed** {detail}".rstrip()
        uncovered = sorted({path for check in results for path in check.uncovered})
        rows.append(
            [code_span(command, 200), result, join_first([code_span(path, 120) for path in uncovered], 5)]
        )
    head = ["Command", "Result", "Does not cover"]
    width = 3 if any(row[2] for row in rows) else 2
    return format_table(head[:width], [row[:width] for row in rows])


def _format_read_first(sweep: Sweep, batch: Batch, migrated: Sequence[LedgerRow]) -> str:
    """List the files that most need a maintainer's attention, with the reasons."""
    shapes = Counter(row.site.shape for row in sweep.ledger if row.status is SiteStatus.MIGRATED)
    common = shapes.total() >= MIN_SITES_FOR_RARITY and len(shapes) < shapes.total() / 2
    rare = {row.site.path: row.site for row in migrated if common and shapes[row.site.shape] == 1}
    uncovered = {path for check in batch.checks for path in check.uncovered}
    mixed = len({change.by for change in batch.changes if change.entries and change.sites}) > 1
    sited = {site.path for change in batch.changes for site in change.sites}
    sited |= {new for new, old in batch.renames.items() if old in sited}
    old_names = set(batch.renames.values())
    by_agent = {path for change in batch.changes if mixed and change.by is By.AGENT for path in change.files}

    def reasons(path: str) -> list[str]:
        """List the reasons to read this file, the most important first."""
        return [
            f"needed a repair ({escape_line(sweep.repaired[path], 200)})" if path in sweep.repaired else "",
            "has no site of its own" if sited and path not in sited else "",
            "not covered by a check" if path in uncovered else "",
            f"a rare shape on line {rare[path].line}, {code_span(rare[path].text, 80)}"
            if path in rare
            else "",
            "written by an agent, not a rule" if path in by_agent else "",
        ]

    found = {path: why for path in batch.files if path not in old_names and any(why := reasons(path))}
    ranked = sorted(found, key=lambda path: [not reason for reason in found[path]])
    items = [f"{code_span(path, 120)}: {'; '.join(filter(None, found[path]))}" for path in ranked]
    return format_bullets(items, MAX_READ_FIRST, "file")


def _format_changes(batch: Batch) -> str:
    old_names = set(batch.renames.values())

    def summary(change: Change) -> str:
        return change.summary.strip() or (
            "Rewritten by a rule" if change.by is By.RULE else "Edited by an agent"
        )

    groups = _group_by([change for change in batch.changes if change.entries], summary)
    items = [
        f"{escape_line(words, 300)} — "
        + join_first(
            [code_span(path, 120) for each in group for path in each.files if path not in old_names], 3
        )
        for words, group in groups
    ]
    return format_bullets(items, 15, "change")


def _format_near_misses(sweep: Sweep) -> str:
    groups = group_near_misses(sweep.near_misses)
    items = [f"{code_span(group[0].text, 120)} — {_format_locations(group)}" for group in groups]
    return format_bullets(items, 10, "form")


def _format_skipped(sweep: Sweep) -> str:
    items = [
        f"{escape_line(reason, 200)} — {join_first([code_span(file.path, 120) for file in group], 5)}"
        for reason, group in _group_by(sweep.skipped, lambda file: file.reason)
    ]
    return format_bullets(items, 10, "reason")


def _format_locations(sites: Sequence[Site]) -> str:
    return join_first(sites, 5, lambda site: code_span(f"{site.path}:{site.line}", 120))


def _group_by(items: Iterable[T], key: Callable[[T], str]) -> list[tuple[str, list[T]]]:
    """Group items by key, with the largest group first."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return sorted(groups.items(), key=lambda group: -len(group[1]))
