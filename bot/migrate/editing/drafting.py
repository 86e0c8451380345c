"""Has the rules draft many files on every core, and stores the drafts so that a resume makes none again."""

from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import aclosing, suppress
from dataclasses import replace
from functools import partial

from bot.core.data.changes import Entry, File
from bot.core.data.recipes import Recipe, Rule
from bot.core.data.sites import Site, Skipped
from bot.core.errors import RunError
from bot.core.ids import digest
from bot.core.workers import map_on_cores
from bot.git.content.objects import REGULAR
from bot.git.refs import keep_blobs
from bot.journal.checkpoints import Checkpoint
from bot.rewrite.imports.importers import find_imports_used_elsewhere
from bot.rewrite.rules import create_rewriter
from bot.rewrite.unless import select_applicable_rules
from bot.sites.matcher import FileScan, Matcher
from bot.syntax.skips import scan_source_files
from bot.verify.drafts import Draft, Drafter, DraftTask, SearchingDrafter, load_tasks
from bot.verify.verifier import build_gates
from bot.workflow.run import Run

MAX_UNSAVED_BYTES = 4 << 20
MAX_UNSAVED_DRAFTS = 1000
_DRAFT = Checkpoint("draft {}", Draft)


async def make_drafts(
    run: Run, recipe: Recipe, base: str, rules: Sequence[Rule], tasks: Sequence[DraftTask]
) -> list[Draft]:
    """Return a draft for each task, and make only those that the journal does not have.

    A draft that drops an import which another file takes from it is made again, and keeps that import.
    """
    store = _DraftStore(run, recipe, base, rules)
    drafts = {task.unit.path: draft for task in tasks if (draft := store.get(task.start, task.unit.sites))}

    async def make(to_do: Sequence[DraftTask]) -> None:
        drafter = await _create_drafter(run, recipe, base, rules)
        async with aclosing(map_on_cores(drafter.draft, to_do, partial(load_tasks, run.repo))) as results:
            async for task, (draft, data) in results:
                drafts[task.unit.path] = draft
                await store.add(task.start, task.unit.sites, draft, data)
        await store.save()

    if missing := [task for task in tasks if task.unit.path not in drafts]:
        await make(missing)
    dropped = {path: draft.dropped_imports for path, draft in drafts.items() if draft.dropped_imports}
    if used := await find_imports_used_elsewhere(run.repo, base, dropped):
        await make(
            [replace(task, kept_imports=used[task.unit.path]) for task in tasks if task.unit.path in used]
        )
    return [drafts[task.unit.path] for task in tasks]


async def scan_and_draft(
    run: Run, recipe: Recipe, base: str, paths: Iterable[str], matcher: Matcher
) -> AsyncIterator[tuple[str, FileScan | Skipped]]:
    """Search files for sites, and store a draft of each for `make_drafts`, so that it is parsed only once.

    A failure to store, such as a full disk, is left for `make_drafts` to meet, once there is a ledger.
    """
    rules = await select_applicable_rules(run.repo, base, recipe.rules, lambda _: None)
    files, store = await run.repo.files(base), _DraftStore(run, recipe, base, rules)
    modes = {path: file.mode for path, file in files.items() if file.mode != REGULAR}
    work = SearchingDrafter(matcher, await _create_drafter(run, recipe, base, rules), base, modes)
    async for path, result in scan_source_files(run.repo, base, paths, work.scan, in_parallel=True):
        if isinstance(result, Skipped):
            yield path, result
            continue
        scan, drafted = result
        if drafted:
            with suppress(RunError):
                await store.add(files[path], scan.sites, *drafted)
        yield path, scan
    with suppress(RunError):
        await store.save()


async def _create_drafter(run: Run, recipe: Recipe, base: str, rules: Sequence[Rule]) -> Drafter:
    # Counted tests only excuse failures, and the verifier runs the gates again on a draft that has any.
    judge = await build_gates(run.repo, recipe).create_judge(base, tests_are_counted=False)
    rewriter = await create_rewriter(run.repo, base, rules, recipe.langs)
    return Drafter(rewriter, run.repo.objects.algorithm, judge)


class _DraftStore:
    """The journal's drafts for one set of rules. It writes new ones and their blobs in bulk."""

    def __init__(self, run: Run, recipe: Recipe, base: str, rules: Sequence[Rule]) -> None:
        self._repo, self._journal = run.repo, run.journal
        self._settings = digest(base, recipe, rules)
        self._drafts: dict[Checkpoint[Draft], Draft] = {}
        self._contents: dict[Entry, bytes] = {}
        self._size = 0

    def get(self, start: File, sites: Sequence[Site]) -> Draft | None:
        return self._journal.checkpoints.get(self._find_checkpoint(start, sites))

    async def add(self, start: File, sites: Sequence[Site], draft: Draft, data: bytes) -> None:
        """Take the draft that was made from `start`, with its content. It is stored by the next `save`."""
        self._drafts[self._find_checkpoint(start, sites)] = draft
        if draft.new != start:
            self._contents[Entry(sites[0].path, start, draft.new)] = data
            self._size += len(data)
        if self._size > MAX_UNSAVED_BYTES or len(self._drafts) >= MAX_UNSAVED_DRAFTS:
            await self.save()

    async def save(self) -> None:
        drafts, contents = self._drafts, self._contents
        self._drafts, self._contents, self._size = {}, {}, 0
        await self._repo.write_all(list(contents.values()))
        await keep_blobs(self._repo, self._journal.record.id, contents)
        self._journal.checkpoints.put_all(drafts)

    def _find_checkpoint(self, start: File, sites: Sequence[Site]) -> Checkpoint[Draft]:
        return _DRAFT.of(digest(self._settings, start.blob, [site.id for site in sites]))
