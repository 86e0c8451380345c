"""Keeps each repository's result in the command's journal, and concludes the command from them."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec

from bot.core.data.repos import ListedRepo, PullState, PullStatus, RepoStatus
from bot.core.data.sweeps import Cause, SiteStatus
from bot.core.data.usage import Usage
from bot.core.errors import RunError, Status, Stopped
from bot.core.text.terminal import format_command, format_list, one_line
from bot.core.text.wording import counted
from bot.jobs.conclusion import Conclusion
from bot.journal.checkpoints import REPOSITORIES, Checkpoint
from bot.publish.pulls.outcomes import PullOutcome
from bot.report.summary import usage_to_json
from bot.report.terminal.repos import describe_repositories, format_site_counts
from bot.workflow.run import Run

NOT_STARTED = "The run stopped before it came to this repository."
_ENDED = {
    PullOutcome.MERGED: PullState.MERGED,
    PullOutcome.CLOSED: PullState.CLOSED,
    PullOutcome.SUPERSEDED: PullState.CLOSED,
}


@dataclass(frozen=True)
class _Result:
    row: RepoStatus
    fields: dict[str, Any] = field(default_factory=dict)
    """The keys that `migrate --json` has for one repository."""
    waits: bool = False
    """Some of its sites wait for room for a pull request."""


_RESULT = Checkpoint("result of {}", _Result)


class Results:
    def __init__(self, run: Run, name: str, listed: Sequence[ListedRepo]) -> None:
        self._run, self._name, self.listed = run, name, listed
        self._usage: dict[ListedRepo, Usage] = defaultdict(Usage)
        self._count = len(listed) - len(self.unfinished)
        self._save_rows()

    @property
    def unfinished(self) -> list[ListedRepo]:
        """The repositories that no earlier attempt of this run has finished."""
        results = map(self._read, self.listed)
        return [each.row.repo for each in results if each.row.status is not Status.DONE or each.waits]

    def charge(self, listed: ListedRepo, usage: Usage) -> None:
        self._usage[listed] += usage

    def add(self, listed: ListedRepo, conclusion: Conclusion, folder: str | None = None) -> None:
        """Record how a repository's run ended, and say so in the progress."""
        fields: dict[str, Any] = msgspec.to_builtins(conclusion.fields)
        batches = fields.get("batches", ())
        counts = Counter(site["status"] for site in fields.get("sites", ()))
        pulls = (each for each in (*batches, *fields.get("earlier", ())) if each["pr"])
        row = RepoStatus(
            listed,
            conclusion.status,
            _explain_error(conclusion.error, fields.get("sites", ())),
            {status: counts[status] for status in SiteStatus if counts[status]},
            tuple(batch["branch"] for batch in batches if not (batch["pr"] or "shard" in fields)),
            tuple(
                PullStatus(each["pr"], each["branch"], _ENDED.get(each["outcome"], PullState.OPEN))
                for each in pulls
            ),
            any(not batch["checks"] for batch in batches),
            folder,
        )
        ledger = conclusion.sweep.ledger if conclusion.sweep else ()
        waits = any(each.cause is Cause.TOO_MANY_PULL_REQUESTS for each in ledger)
        self._run.journal.checkpoints.put(_RESULT.of(listed.name), _Result(row, fields, waits))
        self._count = min(self._count + 1, len(self.listed))
        outcome = one_line(row.error or "") or format_site_counts(row) or "no sites"
        self._run.note(f"[{self._count}/{len(self.listed)}] {listed.name}: {outcome}")

    def conclude(self, halt: RunError | None = None, *, before: str = "") -> Conclusion:
        results, folder = self._save_rows(), self._run.repo.root
        rows = [each.row for each in results]
        lines = [before, describe_repositories(rows)]
        followed = [pull["pr"] for each in results for pull in each.fields.get("follow_ups", ())]
        lines += format_list("Pull requests with new feedback or failed CI", list(dict.fromkeys(followed)))
        if waiting := sum(each.waits for each in results):
            lines.append(
                f"Sites in {counted(waiting, 'repository', 'repositories')} wait for a pull request. "
                "Run this again when some are merged, or raise --max-prs."
            )
        if any(row.pulls for row in rows):
            lines.append(f"For CI and reviews: {format_command(folder, 'status', self._name)}")
        elif any(row.branches for row in rows):
            lines.append("Nothing was pushed. To open pull requests, repeat the command with --pr.")
        repos: list[dict[str, Any]] = [
            {"repo": each.row.repo.name, "status": each.row.status, "error": each.row.error}
            | {"sites": [], "batches": [], **each.fields}
            | {"usage": usage_to_json(self._usage[each.row.repo])}
            | {"untested": each.row.untested, "folder": each.row.folder}
            for each in results
        ]
        fields: dict[str, object] = {"name": self._name, "repos": repos}
        return Conclusion("\n".join(filter(None, lines)), fields, halt or _summarize_errors(rows))

    def _read(self, listed: ListedRepo) -> _Result:
        stored = self._run.journal.checkpoints.get(_RESULT.of(listed.name))
        # The journal hides a URL's password, so the repository is taken from the list.
        result = stored or _Result(RepoStatus(listed, Status.STOPPED, NOT_STARTED))
        return replace(result, row=replace(result.row, repo=listed))

    def _save_rows(self) -> list[_Result]:
        results = list(map(self._read, self.listed))
        self._run.journal.checkpoints.put(REPOSITORIES, [each.row for each in results])
        return results


def _explain_error(error: RunError | None, sites: Sequence[dict[str, Any]]) -> str | None:
    """Return a run's error with its first failed site, since no ledger is printed."""
    failed = next((site for site in sites if site["status"] == SiteStatus.FAILED), None)
    example = f" {failed['path']}:{failed['line']}: {one_line(failed['reason'] or '')}" if failed else ""
    return f"{error}{example}" if error else None


def _summarize_errors(rows: Sequence[RepoStatus]) -> RunError | None:
    if not (undone := [row for row in rows if row.status is not Status.DONE]):
        return None
    words = f"{len(undone):,} of {counted(len(rows), 'repository', 'repositories')} could not be finished."
    if stopped := next((row for row in undone if row.status in (Status.STOPPED, Status.WAITING)), None):
        return Stopped(f"{words} {stopped.error}")
    return RunError(words)
