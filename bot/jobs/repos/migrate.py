"""Runs one migration in many repositories, with one plan, budget and cap on pull requests."""

import math
import re
from collections.abc import Awaitable, Callable, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

import msgspec

from bot.core.data.repos import ListedRepo, SourceKind
from bot.core.data.usage import Usage
from bot.core.errors import Refused, RunError, Status, Stopped, explain_failure
from bot.core.ids import digest
from bot.core.serial import load_json
from bot.core.text.wording import counted
from bot.git.refs.remote import Remote
from bot.git.repo import Repo
from bot.jobs.conclusion import Conclusion
from bot.jobs.migrate import migrate
from bot.jobs.publish import publish_shards
from bot.jobs.repos.hosting import Hosts
from bot.jobs.repos.listing import Selection, find_repositories
from bot.jobs.repos.pacing import WAVE_SIZE, FirstWave, PullQuota, for_each
from bot.jobs.repos.preview import Previewer
from bot.jobs.repos.results import Results
from bot.jobs.repos.teaching import Teaching
from bot.jobs.repos.visits import RepoJob, Visit, Visitor
from bot.journal.checkpoints import Checkpoint
from bot.migrate.planning.proposal import SavedPlan
from bot.migrate.request import MigrateRequest
from bot.migrate.shards.files import read_base, require_shared_sites, require_writable
from bot.publish.hidden import are_commit_ids
from bot.publish.pulls.outcomes import PullOutcome
from bot.workflow.run import Run

MAX_STOPS_IN_A_ROW = 3
"""After this many, the cause is taken to be a service that all the repositories need."""
_LISTED = Checkpoint("listed repositories", list[ListedRepo])
_WAVE_JUDGED = Checkpoint("first wave judged", bool)
"""Once it is set, a resume goes on however the first wave went."""


async def migrate_repositories(run: Run, request: MigrateRequest, selection: Selection) -> Conclusion:
    """Show one plan for all the repositories, migrate a first wave, and then the rest with what it taught."""
    _check_request(request)
    many = await _open(run, request, selection)
    todo = await many.count_open_pulls(many.results.unfinished)
    # Rules alone cost nothing, so without a model there may be nothing to look at first.
    if run.session.model or request.publishing or request.dry_run or run.session.ask or request.needs_planner:
        todo = await many.preview(todo)
        plan = many.previewer.describe(many.results.listed)
        if request.dry_run:
            return many.results.conclude(before=plan)
        if todo:
            await run.approve(plan)
    run.session.approved = True
    many.teaching.remember()
    if not run.journal.checkpoints.get(_WAVE_JUDGED):
        todo = await many.run_first_wave(todo)
    await many.run_each(todo)
    return many.results.conclude(many.halt)


async def publish_repositories(
    run: Run, request: MigrateRequest, selection: Selection, shards: Sequence[Path]
) -> Conclusion:
    """Open the pull requests for what `migrate --out` saved. No model is called, and no test runs."""
    _check_request(request)
    run.journal.record.title = request.recipe.name
    many = await _open(run, request, selection)
    for listed in await many.count_open_pulls(many.results.unfinished):
        await many.publish_saved(listed, [path for path in shards if path.parent.name == name_folder(listed)])
    return many.results.conclude(many.halt)


def name_folder(listed: ListedRepo) -> str:
    """Return the name of the folder under `--out` that has a repository's result."""
    return f"{re.sub(r'[^A-Za-z0-9]+', '-', listed.name)[-60:].strip('-')}-{digest(listed.name, length=8)}"


def _check_request(request: MigrateRequest) -> None:
    single = {"--sites": request.sites_file, "--since": request.since, "--save-recipe": request.save_recipe}
    if given := next((option for option, value in single.items() if value), None):
        raise Refused(f"{given} is about one repository, so it cannot be used with --repos or --org.")
    if request.out:
        require_shared_sites(replace(request, shard=None))
        if not request.dry_run:
            require_writable(Path(request.out))


async def _open(run: Run, request: MigrateRequest, selection: Selection) -> "_ManyRepositories":
    hosts = Hosts(run.config, run.session.github_pace)
    if selection.org and run.journal.record.attempt > 1 and (earlier := run.journal.checkpoints.get(_LISTED)):
        listed = earlier
    else:
        listed = await find_repositories(selection, hosts)
        run.journal.checkpoints.put(_LISTED, listed)
    cap = run.config.max_prs
    if request.shard:  # A repository keeps its share when others are added to the list or taken from it.
        index, total = request.shard
        listed = [each for each in listed if int(digest(each.name), 16) % total == index - 1]
        cap = math.ceil(cap / total)
    run.session.budget.shared_journal = run.journal
    return _ManyRepositories(run, replace(request, shard=None), hosts, listed, cap)


class _ManyRepositories:
    def __init__(
        self, run: Run, request: MigrateRequest, hosts: Hosts, listed: Sequence[ListedRepo], cap: int
    ) -> None:
        self._run, self._request, self._hosts, self._cap = run, request, hosts, cap
        self._visitor = Visitor(run, request, run.journal.record.options, hosts, listed)
        self._open_pulls: dict[ListedRepo, int] = {}
        self._quota = PullQuota(cap)
        self._stops_in_a_row = 0
        self.results = Results(run, request.recipe.name, listed)
        self.teaching = Teaching(run, request, self._visitor)
        self.previewer = Previewer(run, request, self._visitor, self.teaching)
        self._wave = FirstWave()
        self.halt: RunError | None = None
        """Why no more repositories are started."""

    async def count_open_pulls(self, todo: Sequence[ListedRepo]) -> list[ListedRepo]:
        """Read every repository's pull requests. Return those of `todo` that could be read."""

        async def count(listed: ListedRepo) -> None:
            try:
                pulls = await self._hosts.fetch_pulls(listed, self._request.recipe.name)
            except Stopped:  # Without this repository's count, the cap could not be kept.
                raise
            except RunError as error:
                self.results.add(listed, Conclusion(error=error))
                return
            self._open_pulls[listed] = sum(pull.open for pull, _ in pulls)
            for marker in filter(None, (marker for _, marker in pulls)):
                with suppress(ValueError, msgspec.ValidationError):
                    await self.teaching.offer_published_plan(listed, load_json(marker.search, SavedPlan))

        if not self._request.publishing:
            return list(todo)
        await for_each(self.results.listed, count, self._run.config.repos_at_once)
        self._quota = PullQuota(self._cap - sum(self._open_pulls.values()))
        return [each for each in todo if each in self._open_pulls]

    async def preview(self, todo: Sequence[ListedRepo]) -> list[ListedRepo]:
        """Find the sites of each repository. Return those that need a real run."""
        request, needed = self._request, set()

        async def look(listed: ListedRepo) -> None:
            conclusion, usage = await self.previewer.look(listed)
            plan = conclusion.plan
            has_work = plan and (plan.found.sites or plan.start.prepared or plan.needs_groundwork)
            self.results.charge(listed, usage)
            if plan and not request.dry_run and (has_work or request.publishing or request.out):
                needed.add(listed)
            else:
                self.results.add(listed, conclusion)

        self._run.note(f"Looking for sites in {counted(len(todo), 'repository', 'repositories')}")
        queue = list(reversed(todo))
        while queue and self.teaching.waits_for_plan:
            await look(queue.pop())
        await for_each(queue[::-1], look, self._run.config.repos_at_once)
        return [each for each in todo if each in needed]

    async def run_first_wave(self, todo: Sequence[ListedRepo]) -> list[ListedRepo]:
        """Migrate the first repositories, and halt if that goes badly. Return the others."""
        run, wave, queue = self._run, self._wave, list(reversed(todo))
        while queue and wave.room and not wave.went_badly:
            await self.run_each([queue.pop() for _ in range(min(wave.room, len(queue)))])
        if wave.went_badly or not wave.room:
            run.journal.checkpoints.put(_WAVE_JUDGED, True)
        if queue and wave.went_badly:
            self.halt = RunError(
                f"Most sites failed in {wave.failed} of the first {WAVE_SIZE} repositories, so nothing was "
                f"spent on the other {len(queue):,}. Mend the goal or the recipe. "
                f"To go on as it is: {run.resume_command}"
            )
        return queue[::-1]

    async def run_each(self, todo: Sequence[ListedRepo]) -> None:
        await for_each(todo, self._migrate, self._run.config.repos_at_once)

    async def _migrate(self, listed: ListedRepo) -> None:
        async def job(run: Run, request: MigrateRequest) -> Conclusion:
            conclusion = await migrate(run, request)
            await self.teaching.collect(listed, run, conclusion)
            return conclusion

        if self.halt:
            return
        preview = self.previewer.previews.get(listed)
        try:
            if preview and preview.units:
                self._run.session.budget.check()
                await self.teaching.learn(self.previewer.recipe, self.previewer.take_remaining_units(listed))
        except Stopped as stop:
            self.halt = stop
            return
        out = self._request.out and str(Path(self._request.out, name_folder(listed)))
        conclusion = await self._visit(
            listed, job, replace(self._request, out=out), preview.pulls if preview else 0
        )
        if conclusion.sweep:
            self._wave.add(conclusion.sweep)

    async def publish_saved(self, listed: ListedRepo, shards: Sequence[Path]) -> None:
        async def job(run: Run, request: MigrateRequest) -> Conclusion:
            return await publish_shards(run, request, shards)

        async def fetch_base(visit: Visit) -> str:
            """The branch may have moved on. Publishing refuses a base that it does not contain."""
            if not are_commit_ids(base := read_base(shards[0])):
                raise Refused("Its saved result is damaged.")
            hosted = await self._hosts.find(listed)
            with closing(Repo(visit.clone.location)) as repo:
                url, token = hosted.repository.clone_url, hosted.access.token
                await Remote(repo, url, token, visit.config.retry_seconds).fetch(base)
            return base

        if not shards:
            self.results.add(
                listed, Conclusion(error=RunError("No shard saved a result for it. See their logs."))
            )
        elif not self.halt:
            await self._visit(listed, job, self._request, self._cap, fetch_base)

    async def _visit(
        self,
        listed: ListedRepo,
        job: RepoJob,
        request: MigrateRequest,
        pulls: int,
        find_base: Callable[[Visit], Awaitable[str]] | None = None,
    ) -> Conclusion:
        """Run the job in a repository that may open up to `pulls` pull requests, and record its result."""
        usage, folder = Usage(), None
        async with self._quota.reserve(pulls if request.publishing else 0) as reservation:
            try:
                async with self._visitor.open(listed) as visit:
                    if request.publishing:
                        allowed = min(visit.config.max_prs, self._open_pulls[listed] + reservation.granted)
                        visit = replace(visit, config=replace(visit.config, max_prs=allowed))
                    if (
                        find_base or listed.kind is not SourceKind.FOLDER
                    ):  # A clone is of the branch asked for.
                        request = replace(request, base=await find_base(visit) if find_base else "HEAD")
                    request = replace(request, lessons=self.teaching.select_lessons(visit))
                    conclusion, usage = await self._visitor.run_journaled(visit, job, request)
                    folder = str(visit.root)
            except Exception as error:  # One repository must not stop the others.
                conclusion = Conclusion(error=explain_failure(error))
            batches = conclusion.sweep.batches if conclusion.sweep else ()
            # A failed one may have been saved, to be opened by the next run.
            counts = ("",) if request.out else (PullOutcome.OPENED, PullOutcome.FAILED)
            reservation.used = sum(batch.outcome in counts for batch in batches)
        self.results.charge(listed, usage)
        self.results.add(listed, conclusion, folder)
        self._stops_in_a_row = self._stops_in_a_row + 1 if conclusion.status is Status.STOPPED else 0
        if self._stops_in_a_row >= MAX_STOPS_IN_A_ROW:
            self.halt = conclusion.error
        return conclusion
