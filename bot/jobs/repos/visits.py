"""Opens a run in one repository of many, with that repository's own settings, journal and test command."""

import os
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from bot.core.data.recipes import Recipe
from bot.core.data.repos import ListedRepo, SourceKind
from bot.core.data.usage import Usage
from bot.core.errors import Refused, RunError, Stopped
from bot.core.ids import digest
from bot.core.library import Kind, Library
from bot.core.settings.config import Config
from bot.core.settings.loading import load_config
from bot.git.clones import Clone, CloneCache
from bot.git.errors import GitError
from bot.git.refs.remote import AccessDenied
from bot.git.repo import Repo
from bot.github.access import is_on_default_host
from bot.jobs.conclusion import Conclusion
from bot.jobs.repos.hosting import Hosts, locate_folder
from bot.jobs.setup.projects import build_setup_command, detect_test_setups
from bot.journal.checkpoints import Checkpoint, CheckpointStore
from bot.journal.journal import Journal
from bot.journal.runs import Runs
from bot.migrate.learn.lessons import Lessons
from bot.migrate.request import MigrateRequest
from bot.workflow.run import Run, add_default_commands, open_run

RepoJob = Callable[[Run, MigrateRequest], Awaitable[Conclusion]]
_INHERITED = Checkpoint("lessons", Lessons)
"""What a repository's run began with. A resume must send the same prompts, or it would pay for them again."""
_NOT_FOR_ONE: dict[str, object] = {"repos": None, "org": None, "topics": [], "shard": None, "out": None}


@dataclass(frozen=True)
class _EarlierRun:
    id: str
    base: str


_EARLIER_RUN = Checkpoint("run of {}", _EarlierRun)
"""In a repository's memory, the run of a request whose work no pull request records."""


@dataclass(frozen=True)
class Visit:
    """A repository on disk, ready for a run."""

    listed: ListedRepo
    clone: Clone
    """For a listed folder too, which is never deleted."""
    config: Config
    is_public: bool
    """False if that is not known."""

    @property
    def root(self) -> Path:
        return self.clone.location.root

    @property
    def instructs_agents(self) -> bool:
        """Whether it has workflows, roles, prompts or servers of its own, which decide what agents do."""
        kinds, library = (Kind.WORKFLOW, Kind.ROLE, Kind.PROMPT), Library(self.root)
        folders = (folder for kind in kinds for folder in library.list_repository_folders(kind))
        return any(map(Path.exists, folders)) or any(s.sandboxed for s in self.config.mcp_servers.values())


class Visitor:
    """Brings repositories to disk and runs jobs in them, on behalf of the command's own run."""

    def __init__(
        self,
        parent: Run,
        request: MigrateRequest,
        flags: Mapping[str, object],
        hosts: Hosts,
        listed: Sequence[ListedRepo],
    ) -> None:
        self._folders = [
            Path(os.path.realpath(each.location)) for each in listed if each.kind is SourceKind.FOLDER
        ]
        self._parent, self._request, self._flags, self._hosts = parent, request, flags, hosts
        self._clones = CloneCache(parent.config.clone_cache_mb << 20, parent.config.retry_seconds)
        self._calls = 0

    @asynccontextmanager
    async def open(self, listed: ListedRepo) -> AsyncIterator[Visit]:
        """Find a folder, or clone or refresh any other repository, and read its settings."""
        if listed.kind is SourceKind.FOLDER:
            location = await locate_folder(listed)
            config = load_config(location.root, {**self._flags, "folder": location.root})
            yield Visit(listed, Clone(location, keep=True), config, self._hosts.is_known_public(listed))
            return
        request, is_open = self._request, False
        url, token = await self._find_url_and_token(listed)
        branch = request.target if request.base == "HEAD" else request.base
        try:
            async with self._clones.open(url, token, branch, request.recipe.name) as clone:
                is_open, root = True, clone.location.root
                config = load_config(root, {**self._flags, "folder": root}, may_trust=False)
                yield Visit(listed, clone, config, self._hosts.is_known_public(listed))
        except (AccessDenied, GitError) as error:
            if is_open:
                raise
            reason = "it does not exist, or access is denied" if isinstance(error, AccessDenied) else error
            raise Refused(f"It could not be fetched: {reason}") from None

    async def _find_url_and_token(self, listed: ListedRepo) -> tuple[str, str]:
        if listed.kind is SourceKind.URL:
            if not (listed.location.lower().startswith("http") and is_on_default_host(listed.location)):
                return listed.location, ""
            try:
                await self._hosts.find_default_access()
            except Refused:  # A public repository needs no token.
                return listed.location, ""
        hosted = await self._hosts.find(listed)
        if hosted.repository.archived:
            raise Refused(f"{hosted.repository.full_name} is archived.")
        return hosted.repository.clone_url, hosted.access.token

    async def run_journaled(
        self, visit: Visit, job: RepoJob, request: MigrateRequest
    ) -> tuple[Conclusion, Usage]:
        """Resume the repository's earlier run of this request, whose calls are then free, or start one."""
        parent, clone = self._parent.journal.record, visit.clone
        session, recipe = self._parent.session, request.recipe
        key = _EARLIER_RUN.of(
            digest(
                parent.job,
                recipe,
                visit.config.checks,
                request.limit,
                str(session.model),
                str(session.review_model),
            )
        )
        options = parent.options | _NOT_FOR_ONE | {"base": request.base}
        with closing(Repo(clone.location)) as repo:
            base = await repo.resolve(request.base)
        with closing(Runs(None if request.dry_run else clone.location.state_dir)) as runs:
            earlier = runs.memory.get(key)
            known = earlier and next((each for each in runs.all() if each.id == earlier.id), None)
            if not (
                earlier and known and (earlier.base == base or (parent.attempt > 1 and known.unfinished))
            ):
                earlier = None
            with runs.resume(earlier.id, options) if earlier else runs.start(parent.job, options) as journal:
                was_kept, clone.keep, journal.record.title = clone.keep, True, recipe.name
                runs.memory.put(key, earlier or _EarlierRun(journal.record.id, base))
                lessons = journal.checkpoints.get(_INHERITED) or request.lessons or Lessons()
                journal.checkpoints.put(_INHERITED, lessons)
                conclusion = await self.run_job(
                    visit, journal, runs.memory, job, replace(request, lessons=lessons)
                )
                conclusion.save(journal)
                clone.keep = _has_local_work(conclusion, request) or (was_kept and conclusion.sweep is None)
                if not _is_worth_resuming(conclusion, journal):
                    runs.memory.drop(key)
                if journal.idle and not earlier:
                    runs.delete(journal.record.id)
                return conclusion, journal.record.usage

    async def run_job(
        self, visit: Visit, journal: Journal, memory: CheckpointStore, job: RepoJob, request: MigrateRequest
    ) -> Conclusion:
        """Run a job with the repository's checks. Its error is returned in the conclusion."""
        root = visit.root
        others = [
            each for each in self._folders if not (root.is_relative_to(each) or each.is_relative_to(root))
        ]
        parent, repo = self._parent, Repo(visit.clone.location, others)
        try:
            async with open_run(
                parent.session, repo, visit.config, Library(visit.root), journal, memory
            ) as run:
                if request.publishing:
                    run.access = (await self._hosts.find(visit.listed)).access
                *first_tries, last = await _choose_checks(run, visit, request)
                if request.publishing and not last.checks:  # The user may not know that it has no tests.
                    request = replace(request, publishing=replace(request.publishing, draft=True))
                for recipe in first_tries:
                    with suppress(Refused):
                        return await job(run, replace(request, recipe=recipe))
                return await job(run, replace(request, recipe=last))
        except RunError as error:
            return Conclusion(error=error)
        finally:
            self.copy_calls(visit.listed.name, journal)

    def copy_calls(self, name: str, journal: Journal) -> None:
        """Copy a run's agents into the command's journal, so that its summary and page show them all."""
        for call in journal.calls():
            self._calls += 1
            copy = msgspec.structs.replace(
                call, key=f"{journal.record.id} {call.key}", number=self._calls, label=f"{name} {call.label}"
            )
            if transcript := journal.transcript(call.key):
                self._parent.journal.save_progress(copy, transcript)
            else:
                self._parent.journal.save_call(copy)


def _has_local_work(conclusion: Conclusion, request: MigrateRequest) -> bool:
    batches = conclusion.sweep.batches if conclusion.sweep and not request.out else ()
    return isinstance(conclusion.error, Stopped) or any(not batch.pr for batch in batches)


def _is_worth_resuming(conclusion: Conclusion, journal: Journal) -> bool:
    """Tell whether the next command should replay this run. GitHub itself knows what is published."""
    if isinstance(conclusion.error, Stopped) or journal.idle:
        return True
    batches = conclusion.sweep.batches if conclusion.sweep else ()
    is_published = any(batch.pr for batch in batches) or conclusion.fields.get("earlier")
    return not (is_published or conclusion.error)


async def _choose_checks(run: Run, visit: Visit, request: MigrateRequest) -> list[Recipe]:
    """Return the recipe with the repository's own commands, or else with the detected test commands.

    A fresh clone may lack what those need. For it, a second recipe installs that first.
    """
    recipe = add_default_commands(request.recipe, visit.config)
    if recipe.checks:
        return [recipe]
    paths = list(await run.repo.files(await run.base(request.base)))
    as_it_is = replace(recipe, checks=tuple(each.check for each in detect_test_setups(visit.root, paths)))
    found = detect_test_setups(visit.root, paths, create_venv=True)
    setup = build_setup_command(found)
    if recipe.setup or not setup or visit.listed.kind is SourceKind.FOLDER:
        return [as_it_is]
    return [as_it_is, replace(recipe, checks=tuple(each.check for each in found), setup=setup)]
