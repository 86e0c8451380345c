"""Works out from a run's journal who made each change, and what became of it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from bot.core.data.changes import Change, Verdict
from bot.core.data.sweeps import Batch, LedgerRow, SiteStatus, Sweep
from bot.journal.checkpoints import WITHDRAWN
from bot.journal.journal import Journal
from bot.journal.records import Call
from bot.report.causes import explain


class ChangeState(StrEnum):
    APPROVED = "approved"
    UNREVIEWED = "unreviewed"
    REJECTED = "rejected"
    FAILED = "failed"
    """It was approved, and then failed a check or failed with the rest of an atomic migration."""
    REPLACED = "replaced"
    """A later version includes it."""
    UNUSED = "on no branch"


@dataclass
class ChangeRecord:
    """One change, with the agents that worked on it."""

    number: int
    """Its position in the order that the changes were made."""
    change: Change
    batch: Batch | None = None
    verdicts: list[Verdict] = field(default_factory=list)
    authors: list[Call] = field(default_factory=list)
    reviewers: list[Call] = field(default_factory=list)
    state: ChangeState = ChangeState.APPROVED
    reason: str = ""
    """Why it is rejected, failed or unused."""

    @property
    def paths(self) -> list[str]:
        """Return the files that it was made for. Changes that share one are versions of the same work."""
        return sorted({site.path for site in self.change.sites}) or self.change.files


class ChangeHistory:
    """All of a run's changes, with those that were rejected, repaired or merged on the way."""

    def __init__(self, journal: Journal, calls: Sequence[Call], sweep: Sweep | None) -> None:
        self._journal, self._sweep = journal, sweep
        self._rows = {row.site.id: row for row in sweep.ledger} if sweep else {}
        self.records = {change.id: ChangeRecord(n, change) for n, change in enumerate(journal.changes(), 1)}
        self._by_path: dict[str, list[ChangeRecord]] = defaultdict(list)
        for record in self.records.values():
            for path in record.paths:
                self._by_path[path].append(record)
        for batch in sweep.batches if sweep else ():
            for record in self._find(change.id for change in batch.changes):
                record.batch = batch
        for verdict in journal.verdicts():
            for record in self._find([verdict.change]):
                record.verdicts.append(verdict)
        self._add_agents(calls)
        for record in self.records.values():
            record.state, record.reason = self._judge(record)

    def list_versions(self, paths: Iterable[str]) -> list[ChangeRecord]:
        """Return the changes that were made for these files, oldest first."""
        found = {record.number: record for path in paths for record in self._by_path.get(path, ())}
        return [found[number] for number in sorted(found)]

    def list_earlier_failures(self, row: LedgerRow) -> list[str]:
        """List in order what went wrong at a site before the failure that its row gives."""
        last, path = explain(row) or "", row.site.path
        failed = (ChangeState.REJECTED, ChangeState.FAILED)
        reasons = [each.reason for each in self.list_versions([path]) if each.state in failed]
        # A rule's change that a gate sent back is not in the journal. Only the reason's first line is kept.
        sent_back = self._sweep.repaired.get(path, "") if self._sweep else ""
        if not any(reason.startswith(sent_back) for reason in [*reasons, last]):
            reasons.insert(0, sent_back)
        return [reason for reason in dict.fromkeys(reasons) if reason and reason != last]

    def _find(self, ids: Iterable[str]) -> list[ChangeRecord]:
        return [self.records[each] for each in ids if each in self.records]

    def _add_agents(self, calls: Sequence[Call]) -> None:
        reviewed = defaultdict(list)
        for change_id, source in self._journal.verdict_sources():
            reviewed[source].append(change_id)
        for call in calls if self.records else ():
            for record in self._find(reviewed[call.key]):
                record.reviewers.append(call)
            if (result := self._journal.result(call.key)) and (effect := result.effect):
                for record in self._find(change.id for change in (effect.change, *effect.parts) if change):
                    record.authors.append(call)

    def _judge(self, record: ChangeRecord) -> tuple[ChangeState, str]:
        """Return what became of a change in the end, and why."""
        if rejections := [verdict.reason for verdict in record.verdicts if not verdict.approved]:
            return ChangeState.REJECTED, f"a reviewer rejected it: {rejections[-1]}"
        was_read = any(verdict.model for verdict in record.verdicts)
        as_reviewed = ChangeState.APPROVED if was_read else ChangeState.UNREVIEWED, ""
        if record.batch:
            return as_reviewed
        if reason := self._journal.checkpoints.get(WITHDRAWN.of(record.change.id)):
            return ChangeState.FAILED, reason
        if not (self._sweep and record.verdicts and record.change.entries):
            return as_reviewed
        versions = self.list_versions(record.paths)
        if any(each.batch or each.number > record.number for each in versions):
            return ChangeState.REPLACED, ""
        for row in filter(None, (self._rows.get(site.id) for site in record.change.sites)):
            if row.status in (SiteStatus.FAILED, SiteStatus.PENDING):
                state = ChangeState.FAILED if row.status is SiteStatus.FAILED else ChangeState.UNUSED
                return state, explain(row) or ""
        return ChangeState.UNUSED, ""


def find_earlier_failures(journal: Journal, sweep: Sweep) -> dict[str, list[str]]:
    """Return, by the id of each failed site, what went wrong there before its last failure."""
    if not (failed := [row for row in sweep.ledger if row.status is SiteStatus.FAILED]):
        return {}
    history = ChangeHistory(journal, (), sweep)
    return {row.site.id: history.list_earlier_failures(row) for row in failed}
