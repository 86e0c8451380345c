"""The status job: where a migration stands, from GitHub and from this folder's last run of it."""

from collections import Counter
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace

from bot.core.data.repos import ListedRepo, PullState, PullStatus, RepoStatus, SourceKind
from bot.core.data.sweeps import SiteStatus
from bot.core.errors import Refused, RunError
from bot.core.settings.config import Config
from bot.core.text.wording import did_you_mean
from bot.git.refs.remote import origin_url
from bot.git.repo import Repo
from bot.github.access import find_access
from bot.github.client import GitHub
from bot.github.progress import fetch_ci_state, fetch_review_state
from bot.github.pulls import Pull
from bot.jobs.repos.hosting import Hosts
from bot.jobs.repos.listing import Selection, find_repositories
from bot.jobs.repos.pacing import for_each
from bot.journal.checkpoints import REPOSITORIES, SWEEP
from bot.journal.journal import Journal
from bot.journal.runs import Runs
from bot.migrate.request import slug
from bot.publish.pulls.marker import FileNotes, Marker


@dataclass(frozen=True)
class MigrationStatus:
    name: str
    rows: list[RepoStatus]
    unread: int
    """For how many repositories GitHub should have been read and could not."""


async def find_status(
    repo: Repo, config: Config, runs: Runs, name: str, selection: Selection
) -> MigrationStatus:
    """Look at the selected repositories, or else at those of the last run, or else at this one."""
    titles = list(dict.fromkeys(each.title for each in runs.all() if each.job in ("migrate", "publish")))
    name = _choose_name(name, titles)
    journal = _find_last_run(runs, name)
    known = (journal and journal.checkpoints.get(REPOSITORIES)) or []
    hosts = Hosts(config)
    if selection:
        earlier = {hosts.identify(row.repo): row for row in known}
        listed = await find_repositories(selection, hosts)
        rows = [replace(earlier.get(hosts.identify(each)) or RepoStatus(each), repo=each) for each in listed]
    else:
        rows = known or [await _describe_own_repository(repo, hosts, journal)]
    unread = 0

    async def update(index: int) -> None:
        nonlocal unread
        row = rows[index]
        try:
            rows[index] = await _add_pulls(hosts, row, name)
        except RunError as error:
            # A run that published nothing needs no GitHub.
            if row.pulls or row.status is None or not isinstance(error, Refused):
                rows[index], unread = replace(row, error=str(error)), unread + 1

    await for_each(range(len(rows)), update, config.repos_at_once)
    if not (journal or unread or any(row.pulls for row in rows)):
        raise Refused(
            f'No run here and no pull request is of a migration "{name}".{did_you_mean(name, titles)}'
        )
    if journal and rows is known and journal.record.ended and not unread:
        journal.checkpoints.put(REPOSITORIES, rows)  # For the report page.
    return MigrationStatus(name, rows, unread)


def _choose_name(given: str, titles: Sequence[str]) -> str:
    """Take a name, a goal, or the end of the name of one migration that was run here."""
    name = slug(given)
    ending = [title for title in titles if title.endswith(f"-{name}")]
    return ending[0] if name not in titles and len(ending) == 1 else name


def _find_last_run(runs: Runs, name: str) -> Journal | None:
    journals = (runs.find(record.id) for record in runs.all() if record.title == name)
    return next(
        (each for each in journals if each.checkpoints.get(REPOSITORIES) or each.checkpoints.get(SWEEP)), None
    )


async def _describe_own_repository(repo: Repo, hosts: Hosts, journal: Journal | None) -> RepoStatus:
    if repo.location.common_dir is None:
        raise Refused(
            f"{repo.root} is no repository, and has no run of that migration. Give --repos or --org."
        )
    listed = ListedRepo(repo.root.name, SourceKind.FOLDER, str(repo.root))
    with suppress(Refused):  # Its row gives the reason, if GitHub is needed.
        access = await find_access(await origin_url(repo))
        listed = replace(listed, name=access.repository)
        hosts.assign(listed, access)
    if not (journal and (sweep := journal.checkpoints.get(SWEEP))):
        return RepoStatus(listed)
    return RepoStatus(
        listed,
        journal.record.status,
        journal.record.error,
        dict(Counter(row.status for row in sweep.ledger)),
        tuple(batch.branch for batch in sweep.batches if not batch.pr),
        tuple(PullStatus(batch.pr, batch.branch, PullState.OPEN) for batch in sweep.batches if batch.pr),
        any(not batch.checks for batch in sweep.batches),
        str(repo.root),
    )


async def _add_pulls(hosts: Hosts, row: RepoStatus, name: str) -> RepoStatus:
    marked = (await hosts.fetch_pulls(row.repo, name))[::-1]
    if not marked:
        return row
    with closing(hosts.connect((await hosts.find(row.repo)).access)) as github:
        pulls = tuple([await _describe_pull(github, pull) for pull, _ in marked])
    sites = _count_sites(marked)
    # Pull requests do not record the sites that wait, nor all that failed or were left.
    for status in SiteStatus.LEFT, SiteStatus.FAILED, SiteStatus.PENDING:
        sites[status] = max(sites[status], row.sites.get(status, 0))
    branches = tuple(branch for branch in row.branches if branch not in {pull.branch for pull in pulls})
    return replace(row, sites=dict(+sites), pulls=pulls, branches=branches)


def _count_sites(marked: Sequence[tuple[Pull, Marker | None]]) -> Counter[SiteStatus]:
    """Count the sites that pull requests record, oldest first. As in a ledger, a closed one's are left."""
    sites: Counter[SiteStatus] = Counter()
    notes: dict[str, FileNotes] = {}
    for pull, marker in marked:
        if marker is None:
            continue
        if pull.open or pull.merged_at:
            sites[SiteStatus.MIGRATED] += sum(marker.migrated)
        elif not any(_is_redone(pull, later) for later, _ in marked):
            sites[SiteStatus.LEFT] += sum(marker.migrated)
        notes |= marker.judged
    return sites + Counter(note.status for file in notes.values() for note in file.notes)


def _is_redone(closed: Pull, other: Pull) -> bool:
    """Tell whether `--reopen` has opened the closed pull request's batch again, under a numbered name."""
    return other.head.branch.rpartition("-")[0] == closed.head.branch and other.number > closed.number


async def _describe_pull(github: GitHub, pull: Pull) -> PullStatus:
    if not pull.open:
        return PullStatus(
            pull.html_url, pull.head.branch, PullState.MERGED if pull.merged_at else PullState.CLOSED
        )
    return PullStatus(
        pull.html_url,
        pull.head.branch,
        PullState.DRAFT if pull.draft else PullState.OPEN,
        await fetch_ci_state(github, pull.head.sha),
        await fetch_review_state(github, pull.number),
    )
