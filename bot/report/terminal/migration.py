"""Formats a migration's result for the terminal and for `--json`."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from types import MappingProxyType

from bot.core.data.sites import Site, Skipped, describe_site_count
from bot.core.data.sweeps import Batch, LedgerRow, SiteStatus, Sweep
from bot.core.text.terminal import format_list, one_line
from bot.core.text.wording import counted
from bot.report.causes import explain

MAX_REASON_LENGTH = 450
MAX_EARLIER_REASON_LENGTH = 200
TITLES = {SiteStatus.FAILED: "Failed", SiteStatus.PENDING: "Pending", SiteStatus.LEFT: "Left as they were"}
NEAR_MISSES = "Near misses, which have the pattern's names but do not match it"
UNREVIEWED = "Unreviewed: no model is configured, so no reviewer read these changes."

EarlierFailures = Mapping[str, Sequence[str]]
"""By the id of a failed site, what went wrong there before its last failure."""
NO_FAILURES: EarlierFailures = MappingProxyType({})


def sweep_to_json(sweep: Sweep, earlier: EarlierFailures = NO_FAILURES) -> dict[str, object]:
    """Return the `--json` keys of a migration: its sites, batches and skipped files."""
    return {
        "name": sweep.name,
        "sites": [
            {
                "path": row.site.path,
                "line": row.site.line,
                "status": row.status,
                "by": row.by,
                "reason": explain(row),
            }
            | ({"earlier_reasons": earlier[row.site.id]} if row.site.id in earlier else {})
            for row in sweep.ledger
        ],
        "batches": [
            {
                "branch": batch.branch,
                "commit": batch.commit,
                "files": batch.files,
                "owners": batch.owners,
                "exceptions": [
                    {**asdict(each), "tested": batch.is_tested(each)} for each in batch.exceptions
                ],
                "packages": batch.packages,
                "pr": batch.pr,
                "outcome": batch.outcome or None,
                "checks": [check.to_json() for check in batch.checks],
            }
            for batch in sweep.batches
        ],
        "skipped": sweep.skipped,
        "near_misses": [
            {"path": site.path, "line": site.line, "text": site.text} for site in sweep.near_misses
        ],
        "unreviewed": [
            {"path": path, "reason": "no model is configured"} for path in _list_unreviewed_paths(sweep)
        ],
    }


def format_status_counts(ledger: Iterable[LedgerRow], shown: Iterable[SiteStatus] = SiteStatus) -> str:
    """Count ledger rows by status, as in "40 migrated, 2 left"."""
    return format_counts(Counter(row.status for row in ledger), shown)


def format_counts(counts: Counter[SiteStatus], shown: Iterable[SiteStatus] = SiteStatus) -> str:
    """Format the number of sites of each status, leaving out zeros."""
    return ", ".join(f"{counts[status]:,} {status}" for status in shown if counts[status])


def describe_sweep(sweep: Sweep, earlier: EarlierFailures = NO_FAILURES) -> str:
    """Format a migration's result for a terminal: totals, sites not migrated, and branches."""
    lines = [_format_headline(sweep)] if sweep.ledger or not sweep.batches else []
    for status, title in TITLES.items():
        rows = [row for row in sweep.ledger if row.status is status]
        lines += format_list(title, _format_by_reason(rows, earlier))
    lines += format_near_misses(sweep.near_misses)
    lines += format_skipped_files(sweep.skipped)
    for batch in sweep.batches:
        lines += _describe_batch(batch)
    if _list_unreviewed_paths(sweep):
        lines.append(UNREVIEWED)
    return "\n".join(lines)


def format_skipped_files(skipped: Sequence[Skipped]) -> list[str]:
    return format_list("Not looked at", [f"{file.path}: {file.reason}" for file in skipped], most=5)


def format_near_misses(sites: Sequence[Site]) -> list[str]:
    """List near misses with one example of each shape."""
    lines = [
        f"{first.path}:{first.line}{f' and {len(more):,} more' if more else ''}: {one_line(first.text, 100)}"
        for first, *more in group_near_misses(sites)
    ]
    return format_list(NEAR_MISSES, lines, most=5)


def group_near_misses(sites: Sequence[Site]) -> list[list[Site]]:
    """Group near misses by shape, the largest group first."""
    groups = defaultdict(list)
    for site in sites:
        groups[site.shape].append(site)
    return sorted(groups.values(), key=len, reverse=True)


def describe_near_miss_count(sweep: Sweep) -> str:
    """Return a sentence that counts the near misses, with a space before it, or "" if there are none."""
    count = len(sweep.near_misses)
    return f" {count:,} near miss{'' if count == 1 else 'es'} to look at." if count else ""


def _format_headline(sweep: Sweep) -> str:
    near_misses = describe_near_miss_count(sweep)
    if not sweep.ledger:
        return "No sites found." + (near_misses or " Nothing to do.")
    sites = describe_site_count([row.site for row in sweep.ledger])
    return f"{sites}: {format_status_counts(sweep.ledger)}.{near_misses}"


def _format_by_reason(rows: Sequence[LedgerRow], earlier: EarlierFailures) -> list[str]:
    groups = defaultdict(list)
    for row in rows:
        last = " ".join((explain(row) or "").split())[:MAX_REASON_LENGTH]
        before = [one_line(reason, MAX_EARLIER_REASON_LENGTH) for reason in earlier.get(row.site.id, ())]
        groups[f"{last} (Before that: {'; then '.join(before)})" if before else last].append(row.site)
    return [
        f"{first.path}:{first.line}{f' and {len(more):,} more' if more else ''}: {reason}"
        for reason, (first, *more) in groups.items()
    ]


def _describe_batch(batch: Batch) -> list[str]:
    fate = f": {batch.outcome} {batch.pr or ''}".rstrip() if batch.outcome else ""
    lines = [f"Branch {batch.branch} ({counted(batch.file_count, 'file')}){fate}"]
    exceptions = [
        f"{each.path} (gate {each.gate}{'' if batch.is_tested(each) else ', untested'}): {each.reason}"
        for each in batch.exceptions
    ]
    lines += ["  " + line for line in format_list("Exceptions that a reviewer granted", exceptions)]
    lines += ["  " + line for line in format_list("New packages", list(map(str, batch.packages)))]
    for check in batch.checks:
        lines.append(
            f"  {one_line(check.command)}: {check.detail or ('passed' if check.passed else 'failed')}"
        )
        lines += ["  " + line for line in format_list("It does not cover", check.uncovered, most=5)]
    return lines if batch.checks else [*lines, "  No check ran. Give your tests with --check."]


def _list_unreviewed_paths(sweep: Sweep) -> list[str]:
    unread = {verdict.change for verdict in sweep.verdicts if verdict.model is None}
    changes = (change for batch in sweep.batches for change in batch.changes if change.id in unread)
    return [path for change in changes for path in change.files]
