"""Reads a migration's earlier pull requests from GitHub, and works out what is left to do."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, count

import msgspec

from bot.core.data.changes import Entry, File, entries_apply_to
from bot.core.data.sites import Unit
from bot.core.data.sweeps import Batch, LedgerRow, Sweep
from bot.core.serial import load_json
from bot.git.content.diffs import entries_between
from bot.git.errors import GitError
from bot.git.refs import HEADS, PREFIX
from bot.github.issues import is_by_trusted_author
from bot.github.pulls import Pull, fetch_pulls_by_prefix
from bot.migrate.plan import EarlierWork, ReusableChange
from bot.migrate.planning.proposal import PublishedPlan, SavedPlan
from bot.publish.destination import Destination
from bot.publish.pulls.earlier import EarlierPull
from bot.publish.pulls.marker import Marker, read_marker
from bot.publish.pulls.outcomes import NEEDS_REDO, PullOutcome, RemoteBranch, classify_earlier_pull
from bot.publish.pulls.tracking import fetch_unedited_paths

RECEIPTS = "refs/wf-bot-receipts/"


@dataclass(frozen=True)
class Survey:
    """A snapshot of a migration's pull requests and branches on GitHub, compared with the base."""

    name: str
    base: str
    reopen: bool
    files: Mapping[str, File]
    """The files of the base commit."""
    earlier: tuple[EarlierPull, ...]
    """Newest first."""
    refs: Mapping[str, str]
    used: frozenset[str]
    """The branches that have had a pull request, against any target."""
    unopened: Mapping[str, tuple[Entry, ...]]
    """The edits on each branch that a run pushed and could not open a pull request for."""
    unedited: tuple[str, ...]
    """The files that earlier runs worked on without publishing an edit, the longest ago first."""
    outgrown: bool = False
    """The migration is atomic, and has sites that its open pull request lacks."""

    def mark_outgrown(self) -> "Survey":
        """Return the survey with its up-to-date pull requests marked to be redone.

        An atomic migration's pull request that lacks some sites would break the target if it were merged.
        """
        earlier = (
            replace(each, outcome=PullOutcome.CONFLICTED) if each.outcome is PullOutcome.CURRENT else each
            for each in self.earlier
        )
        return replace(self, earlier=tuple(earlier), outgrown=True)

    def summarize(self, units: Sequence[Unit], max_prs: int) -> EarlierWork:
        """Return what planning needs to know of the earlier pull requests."""
        return EarlierWork(
            settled={unit.path: rows for unit in units if (rows := self.find_settled_rows(unit))},
            reusable=tuple(self.find_reusable_changes(units)),
            migrated=tuple(path for each in self.earlier for path, sites in each.migrated.items() if sites),
            to_redo=frozenset(path for path, holder in self.holders.items() if holder.outcome in NEEDS_REDO),
            held={
                path: holder.pull.number
                for path, holder in self.holders.items()
                if holder.outcome not in NEEDS_REDO
            },
            unedited=self.unedited,
            room=self.count_free_slots(max_prs),
        )

    def find_settled_rows(self, unit: Unit) -> tuple[LedgerRow, ...] | None:
        """Return the ledger rows of a file that earlier pull requests settle, or None if it needs work."""
        if holder := self.holders.get(unit.path):
            return None if holder.outcome in NEEDS_REDO else holder.rows_for_changed_file(unit)
        file = self.files.get(unit.path)
        answers = (
            earlier.rows_for_left_sites(unit, file) for earlier in self._pulls_with_notes.get(unit.path, ())
        )
        return next(filter(None, answers), None)

    def find_reusable_changes(self, units: Iterable[Unit]) -> list[ReusableChange]:
        """Return the changes that are still valid in the pull requests that must be redone."""
        by_path = {unit.path: unit for unit in units}
        return [
            kept
            for earlier in self.earlier
            if earlier.outcome in NEEDS_REDO
            for kept in earlier.find_reusable_changes(self.base, self.files, by_path)
            if all(self.holders[path] is earlier for path in kept.change.files)
        ]

    def assign_branches(self, sweep: Sweep) -> tuple[Batch, ...]:
        """Give each batch the branch of the pull request that has its files, or else an unused name."""
        batches, protected = sweep.batches, self._find_branches_with_other_work(sweep)
        placed: list[Batch] = []
        asked = {batch.branch for batch in batches}
        taken = set(protected)
        later = {row.site.path for row in sweep.ledger if row.found_later}
        for batch in batches:
            # Files without sites on the base, such as a lock file, may be in several pull requests.
            sited = {site.path for change in batch.changes for site in change.sites} - later
            paths = [path for path in batch.files if path in sited] or batch.files
            holders = [self.holders[path] for path in paths if path in self.holders]
            settled = [holder.branch for holder in holders if holder.outcome not in NEEDS_REDO]
            redone = Counter(holder.branch for holder in holders if holder.branch not in taken)
            numbered = (name for number in count(2) if (name := f"{batch.branch}-{number}") not in asked)
            names = chain([batch.branch], numbered)
            unused = (name for name in names if name not in taken and name not in self.used)
            placed.append(replace(batch, branch=next(chain(settled, dict(redone.most_common()), unused))))
            taken.add(placed[-1].branch)
        return tuple(placed)

    def list_reserved_names(self, sweep: Sweep) -> set[str]:
        """Return the names that a new branch of this sweep must not take."""
        return self._find_branches_with_other_work(sweep) | self.used

    def _find_branches_with_other_work(self, sweep: Sweep) -> set[str]:
        """Find the branches that we could rewrite, but that have valid edits outside the sweep's files.

        That happens when a run is narrower than an earlier one, as with another `--path`.
        """
        covered = {row.site.path for row in sweep.ledger}
        covered |= {path for batch in sweep.batches for path in batch.files}
        covered |= {path for path, holder in self.holders.items() if holder.outcome not in NEEDS_REDO}
        edits = dict(self.unopened)
        for earlier in self.earlier:
            if earlier.outcome in NEEDS_REDO:
                edits[earlier.branch] = tuple(e for e in earlier.entries if earlier.migrated.get(e.path))
        return {
            branch
            for branch, entries in edits.items()
            if any(entry.path not in covered and entries_apply_to([entry], self.files) for entry in entries)
        }

    def count_free_slots(self, max_prs: int) -> int:
        """Return how many more pull requests may be opened before `max_prs` are open."""
        return max(max_prs - sum(earlier.pull.open for earlier in self.earlier), 0)

    def branch(self, name: str) -> RemoteBranch:
        return _look_up_branch(self.refs, name)

    def find_recording_branch(self, path: str) -> str | None:
        """Return the branch whose marker already says why this file was left unchanged."""
        file = self.files.get(path)
        return next(
            (
                each.branch
                for each in self._pulls_with_notes.get(path, ())
                if each.records_as_unchanged(path, file)
            ),
            None,
        )

    @property
    def plans(self) -> list[PublishedPlan]:
        """The plans that earlier pull requests recorded, newest first."""
        plans = []
        for each in self.earlier:
            with suppress(ValueError, msgspec.ValidationError):
                saved = load_json(each.marker.search if each.marker else "", SavedPlan)
                plans.append(PublishedPlan(saved, merged=each.outcome is PullOutcome.MERGED))
        return plans

    @cached_property
    def holders(self) -> dict[str, EarlierPull]:
        """For each changed file, the pull request that changes it: an open one, or else the newest."""
        ranked = sorted(self._respected, key=lambda each: (not each.pull.open, each.outcome in NEEDS_REDO))
        claims = {path: earlier for earlier in reversed(ranked) for path in earlier.files}
        # A merge holds a file only while the base has its old content: a stale checkout, or a revert.
        return {
            path: earlier
            for path, earlier in claims.items()
            if earlier.outcome is not PullOutcome.MERGED
            or (self.files.get(path) == earlier.files[path].old and not self.reopen)
        }

    @cached_property
    def _pulls_with_notes(self) -> Mapping[str, list[EarlierPull]]:
        """For each file, the pull requests that have notes on it."""
        pulls = defaultdict(list)
        for earlier in self._respected:
            for path in earlier.marker.judged if earlier.marker else ():
                pulls[path].append(earlier)
        return pulls

    @cached_property
    def _respected(self) -> list[EarlierPull]:
        """The earlier pull requests, without the closed ones if `reopen` is set."""
        return [each for each in self.earlier if not (self.reopen and each.outcome is PullOutcome.CLOSED)]


async def fetch_survey(destination: Destination, name: str, base: str, *, reopen: bool = False) -> Survey:
    """Fetch the migration's pull requests and branches, and classify each against `base`.

    With `reopen`, work that people closed or reverted counts as still to do.
    """
    prefix = f"{PREFIX}{name}"
    pulls = await fetch_pulls_by_prefix(destination.github, prefix)
    refs = await destination.remote.refs(f"{HEADS}{prefix}*", f"{RECEIPTS}{prefix}*")
    marked = [
        (pull, read_marker(pull.body or "") if is_by_trusted_author(pull, destination.login) else None)
        for pull in pulls
        if pull.base.ref == destination.target
    ]
    await _fetch_marker_commits(destination, [marker for _, marker in marked if marker])
    files = await destination.repo.files(base)
    earlier = []
    for pull, written in marked:
        if not pull.open and (written is None or written.base == written.pushed):
            continue
        marker, entries = await _read_pull_edits(destination, pull, written)
        holds = entries_apply_to(entries, files)
        if pull.open and marker and not holds:
            # A checkout that is behind the pull request is no reason to redo it on an older base.
            holds = await destination.remote.merge_base(base, marker.base) == base
        outcome = classify_earlier_pull(
            is_open=pull.open,
            merged=pull.merged_at is not None,
            branch=_look_up_branch(refs, pull.head.branch),
            pushed=written.pushed if written else None,
            applies=holds,
        )
        earlier.append(EarlierPull(pull, outcome, marker, entries))
    used = frozenset(pull.head.branch for pull in pulls)
    unopened = await _read_unopened_edits(destination, base, refs, used)
    return Survey(
        name,
        base,
        reopen,
        files,
        tuple(earlier),
        refs,
        used,
        unopened,
        await fetch_unedited_paths(destination, name),
    )


async def _read_unopened_edits(
    destination: Destination, base: str, refs: Mapping[str, str], used: frozenset[str]
) -> dict[str, tuple[Entry, ...]]:
    """Return the edits on each branch that was pushed but never got a pull request."""
    edits = {}
    for ref, tip in refs.items():
        name = ref.removeprefix(RECEIPTS)
        if name not in used and _look_up_branch(refs, name).unfinished:
            fork = await destination.remote.merge_base(base, tip)
            edits[name] = await entries_between(destination.repo, fork, tip)
    return edits


async def _fetch_marker_commits(destination: Destination, markers: Sequence[Marker]) -> None:
    """Fetch the markers' commits in one request, or marker by marker if a commit is gone."""
    try:
        await destination.remote.fetch(*(commit for each in markers for commit in (each.base, each.pushed)))
    except GitError:
        for each in markers:
            with suppress(GitError):
                await destination.remote.fetch(each.base, each.pushed)


def _look_up_branch(refs: Mapping[str, str], name: str) -> RemoteBranch:
    return RemoteBranch(refs.get(HEADS + name), refs.get(RECEIPTS + name))


async def _read_pull_edits(
    destination: Destination, pull: Pull, marker: Marker | None
) -> tuple[Marker | None, tuple[Entry, ...]]:
    """Return the marker and the edits that wf-bot pushed.

    If the marker is missing or unusable, return None and the pull request's current edits.
    """
    repo, remote = destination.repo, destination.remote
    if marker:
        with suppress(GitError):
            entries = await entries_between(repo, marker.base, marker.pushed)
            if all(0 <= index < len(entries) for made in marker.changes for index in made.files):
                return marker, entries
    fork = await remote.merge_base(pull.base.sha, pull.head.sha)
    return None, await entries_between(repo, fork, pull.head.sha)
