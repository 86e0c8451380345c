"""Formats where a migration stands in each of its repositories."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import msgspec

from bot.core.data.repos import PullStatus, RepoStatus, SourceKind
from bot.core.data.sweeps import SiteStatus
from bot.core.text.terminal import align_columns, format_list, one_line
from bot.core.text.wording import counted
from bot.report.terminal.migration import format_counts

HEADINGS = ("REPOSITORY", "RUN", "SITES", "PULL REQUEST OR BRANCH", "STATE", "CI", "REVIEW")


def describe_repositories(rows: Sequence[RepoStatus]) -> str:
    """Format a table with a line for each pull request, followed by the totals and the problems."""
    table = [HEADINGS, *(cells for row in rows for cells in _format_cells(row))]
    used = [index for index in range(len(HEADINGS)) if any(cells[index] for cells in table[1:])]
    lines = [*align_columns([[cells[index] for index in used] for cells in table]), _format_totals(rows)]
    problems = defaultdict(list)
    for row in rows:
        if row.error:
            problems[one_line(row.error, 600)].append(row.repo.name)
    reasons = [
        f"{first}{f' and {len(more):,} more' if more else ''}: {why}"
        for why, (first, *more) in problems.items()
    ]
    lines += format_list("Problems", reasons, most=50)
    lines += format_list(
        "Not tested, since no test command is set or was found", [r.repo.name for r in rows if r.untested]
    )
    clones = [r for r in rows if r.branches and r.folder and r.repo.kind is not SourceKind.FOLDER]
    lines += format_list(
        "The branches are in these clones", [f"{row.repo.name}: {row.folder}" for row in clones]
    )
    return "\n".join(lines)


def format_site_counts(row: RepoStatus) -> str:
    return format_counts(Counter(row.sites))


def repo_status_to_json(row: RepoStatus) -> dict[str, object]:
    fields: dict[str, object] = msgspec.to_builtins(row)
    return fields | {
        "repo": row.repo.name,
        "sites": {status.value: row.sites.get(status, 0) for status in SiteStatus},
    }


def _format_cells(row: RepoStatus) -> list[tuple[str, ...]]:
    sites = format_site_counts(row) or ("" if row.error else "none" if row.status else "none recorded")
    own = (one_line(row.repo.name), row.status or "", sites)
    work = [*map(_format_pull, row.pulls), *((branch, "", "", "") for branch in row.branches)] or [("",) * 4]
    return [(*(own if index == 0 else ("",) * 3), *cells) for index, cells in enumerate(work)]


def _format_pull(pull: PullStatus) -> tuple[str, str, str, str]:
    return pull.url, pull.state, pull.ci or "", pull.review or ""


def _format_totals(rows: Sequence[RepoStatus]) -> str:
    sites = format_counts(sum((Counter(row.sites) for row in rows), Counter()))
    states = Counter(pull.state for row in rows for pull in row.pulls)
    pulls = ", ".join(f"{count:,} {state}" for state, count in states.items())
    words = f"{counted(len(rows), 'repository', 'repositories')}. Sites: {sites or 'none'}."
    return f"{words} Pull requests: {pulls}." if pulls else words
