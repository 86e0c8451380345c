"""A pull request's title and body, for the maintainer who has to decide on it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from textwrap import indent
from typing import TypeVar

from bot.core.changes import By, Change, Verdict
from bot.core.plain_text import fill_template, first_sentence, line
from bot.core.sites import Site
from bot.core.sweeps import SINGLE_BATCH_NAME, Batch, CheckResult, LedgerRow, SiteStatus, Sweep
from bot.core.wording import counted, join_first
from bot.git.refs import PREFIX
from bot.report.causes import explain
from bot.report.markdown.escaping import (
    BODY_LIMIT,
    TITLE_LIMIT,
    bullets,
    code,
    fence,
    paragraphs,
    shorten,
    table,
    text,
)
from bot.report.terminal.migration import by_status

T = TypeVar("T")
LEDGER = "The run's report lists every site (`wf-bot runs report`)."
READ_FIRST = 10
MOST_OUTPUTS = 10
RARE_AMONG = 20
"""With fewer sites than this, every shape is rare."""
HEADINGS = {
    SiteStatus.FAILED: "Failed, for a person to do",
    SiteStatus.PENDING: "Not attempted yet",
    SiteStatus.LEFT: "Left unchanged",
}


def title(template: str, sweep: Sweep, batch: Batch) -> str:
    part = batch.branch.removeprefix(f"{PREFIX}{sweep.name}").lstrip("/")
    goal = first_sentence(sweep.goal.strip() or sweep.name, 150)
    filled = fill_template(template, goal=goal, name=sweep.name, batch=part).strip() or sweep.name
    if (len(sweep.batches) > 1 or part not in ("", SINGLE_BATCH_NAME)) and "{batch}" not in template:
        filled += fill_template(" ({batch})", batch=part)
    return line(filled, TITLE_LIMIT)


def body(sweep: Sweep, batch: Batch, *, issue: int | None = None, limit: int = BODY_LIMIT) -> str:
    own = set(batch.files) | {site.path for change in batch.changes for site in change.sites}
    elsewhere = {path for other in sweep.batches for path in other.files} - own
    migrated = [row for row in sweep.ledger if row.site.path in own and row.status is SiteStatus.MIGRATED]
    rest = [row for row in sweep.ledger if row.site.path not in elsewhere]
    verdicts = {verdict.change: verdict for verdict in sweep.verdicts}
    blocks = [
        paragraphs(sweep.goal, 2000),
        _summary(batch, migrated, rest, issue),
        _section("What it fixes", _fixed(migrated)),
        _section("Review", _review(batch, verdicts), paragraphs(sweep.synthesis)),
        _section("Checks", _checks(batch.checks)),
        _section("Read first", _read_first(sweep, batch, migrated)),
        *not_migrated(rest),
        _section("What changed", _changes(batch.changes)),
        _section("Files not looked at", _skipped(sweep)),
        "<sub>Made by wf-bot, whose next run redoes what the target has changed meanwhile. Push a commit "
        "and it leaves the branch to you; close the pull request and it does not come back.</sub>",
    ]
    return shorten(blocks, limit, LEDGER)


def not_migrated(ledger: Sequence[LedgerRow]) -> list[str]:
    """A section for each status, with the sites grouped by reason."""
    sections = []
    for status, heading in HEADINGS.items():
        rows = [row for row in ledger if row.status is status]
        groups = _grouped(rows, lambda row: (explain(row) or "").strip() or "No reason was given.")
        items = [
            _reasoned(reason, group, output=status is SiteStatus.FAILED and len(groups) <= MOST_OUTPUTS)
            for reason, group in groups
        ]
        more = LEDGER if len(groups) > 20 or any(len(group) > 5 for _, group in groups) else ""
        sections.append(_section(f"{heading} ({len(rows):,})", bullets(items, 20, "reason"), more))
    return sections


def _reasoned(reason: str, rows: Sequence[LedgerRow], *, output: bool) -> str:
    """A failure's later lines are a command's output, whose start names the tests and whose end the error."""
    places = _places([row.site for row in rows])
    first, *later = filter(str.strip, reason.splitlines())
    if not (output and later):
        return f"{text(reason, 300)} — {places}"
    shown = later if len(later) <= 9 else [*later[:3], "…", *later[-5:]]
    block = fence("\n".join(line(each, 160) for each in shown))
    return f"{text(first, 300)} — {places}\n{indent(block, '  ')}"


def _section(heading: str, *blocks: str) -> str:
    return "\n\n".join([f"### {heading}", *filter(None, blocks)]) if any(blocks) else ""


def _summary(
    batch: Batch, migrated: Sequence[LedgerRow], rest: Sequence[LedgerRow], issue: int | None
) -> str:
    makers = Counter(row.by for row in migrated)
    words = {By.RULE: "by a rule", By.AGENT: "by an agent"}
    how = ", ".join(f"{makers[by]:,} {said}" for by, said in words.items() if makers[by])
    summary = f"**{counted(len(migrated), 'site')} migrated in {counted(len(batch.files), 'file')}**"
    summary += f" ({how})." if how else "."
    if others := by_status(rest, HEADINGS):
        summary += f" Not migrated: {others}."
    return summary + (f" This is one batch of the migration tracked in #{issue}." if issue else "")


def _fixed(migrated: Sequence[LedgerRow]) -> str:
    """What the findings, or a compiler or linter, said of the sites."""
    groups = _grouped([row.site for row in migrated if row.site.note], lambda site: site.note)
    items = [f"{text(note, 300)} — {_places(sites)}" for note, sites in groups]
    return bullets(items, 20, "finding")


def _review(batch: Batch, verdicts: dict[str, Verdict]) -> str:
    models = [verdict.model if (verdict := verdicts.get(change.id)) else None for change in batch.changes]
    unread = [change for change, model in zip(batch.changes, models, strict=True) if model is None]
    if len(unread) == len(models):
        return (
            "> [!WARNING]\n> **Unreviewed: no reviewer read this.** Only gates and any checks below saw it."
        )
    reviewers = join_first([code(model) for model in sorted(set(filter(None, models)))], 5)
    if not unread:
        return (
            f"A read-only model ({reviewers}) approved every change, without seeing its author's reasoning."
        )
    paths = [code(path, 120) for change in unread for path in change.files or change.scope]
    return (
        f"> [!WARNING]\n> **Partly unreviewed: no reviewer read this** in {join_first(paths, 10)}. "
        f"A read-only model ({reviewers}) approved the rest."
    )


def _checks(checks: Sequence[CheckResult]) -> str:
    if not checks:
        return "**No check ran.** The changes passed the built-in gates, which do not run the code."
    rows = []
    for command, results in _grouped(checks, lambda check: check.command):
        result = "passed" if all(check.passed for check in results) else "**failed**"
        details = {check.detail for check in results}
        if len(details) == 1 and (detail := details.pop().removeprefix("passes").lstrip("; ")):
            result += f": {text(detail, 200)}"
        uncovered = sorted({path for check in results for path in check.uncovered})
        rows.append([code(command, 200), result, join_first([code(path, 120) for path in uncovered], 5)])
    head = ["Command", "Result", "Does not cover"]
    width = 3 if any(row[2] for row in rows) else 2
    return table(head[:width], [row[:width] for row in rows])


def _read_first(sweep: Sweep, batch: Batch, migrated: Sequence[LedgerRow]) -> str:
    shapes = Counter(row.site.shape for row in sweep.ledger if row.status is SiteStatus.MIGRATED)
    common = shapes.total() >= RARE_AMONG and len(shapes) < shapes.total() / 2
    rare = {row.site.path: row.site for row in migrated if common and shapes[row.site.shape] == 1}
    uncovered = {path for check in batch.checks for path in check.uncovered}
    mixed = len({change.by for change in batch.changes if change.entries and change.sites}) > 1
    sited = {site.path for change in batch.changes for site in change.sites}
    by_agent = {path for change in batch.changes if mixed and change.by is By.AGENT for path in change.files}

    def reasons(path: str) -> list[str]:
        """Weightiest first."""
        return [
            f"needed a repair ({text(sweep.repaired[path], 200)})" if path in sweep.repaired else "",
            "has no site of its own" if sited and path not in sited else "",
            "not covered by a check" if path in uncovered else "",
            f"a rare shape on line {rare[path].line}, {code(rare[path].text, 80)}" if path in rare else "",
            "written by an agent, not a rule" if path in by_agent else "",
        ]

    found = {path: why for path in batch.files if any(why := reasons(path))}
    ranked = sorted(found, key=lambda path: [not reason for reason in found[path]])
    items = [f"{code(path, 120)}: {'; '.join(filter(None, found[path]))}" for path in ranked]
    return bullets(items, READ_FIRST, "file")


def _changes(changes: Sequence[Change]) -> str:
    def summary(change: Change) -> str:
        return change.summary.strip() or (
            "Rewritten by a rule" if change.by is By.RULE else "Edited by an agent"
        )

    groups = _grouped([change for change in changes if change.entries], summary)
    items = [
        f"{text(words, 300)} — "
        + join_first([code(path, 120) for change in group for path in change.files], 3)
        for words, group in groups
    ]
    return bullets(items, 15, "change")


def _skipped(sweep: Sweep) -> str:
    items = [
        f"{text(reason, 200)} — {join_first([code(file.path, 120) for file in group], 5)}"
        for reason, group in _grouped(sweep.skipped, lambda file: file.reason)
    ]
    return bullets(items, 10, "reason")


def _places(sites: Sequence[Site]) -> str:
    return join_first(sites, 5, lambda site: code(f"{site.path}:{site.line}", 120))


def _grouped(items: Iterable[T], key: Callable[[T], str]) -> list[tuple[str, list[T]]]:
    """Largest first."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return sorted(groups.items(), key=lambda group: -len(group[1]))
