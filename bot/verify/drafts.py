"""Rewrites a file by rules and runs the gates on the result in one step, so that both use the same parses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from bot.core.data.changes import By, Change, Entry, File, LeftSite, empty_change
from bot.core.data.sites import Site, Unit
from bot.git.content.objects import REGULAR, compute_object_id
from bot.git.repo import Repo
from bot.rewrite.rules import Rewriter
from bot.sites.matcher import FileScan, Matcher
from bot.verify.gates import Judge
from bot.verify.gates.edits import FileEdit

NOT_FIXED = "the fixer did not fix it"


@dataclass(frozen=True)
class FixedFile:
    """A file as the fixer left it."""

    file: File
    unfixed: Mapping[str, Site]
    """The sites that remain, as they now are, by their ids in the ledger."""


@dataclass(frozen=True)
class Draft:
    """What the fixer and the rules made of a file."""

    new: File
    left: tuple[LeftSite, ...]
    passed_gates: bool = False
    dropped_imports: tuple[str, ...] = ()


@dataclass(frozen=True)
class DraftTask:
    """A unit for the rules, with its file in the base and, if there is a fixer, after that."""

    base: str
    unit: Unit
    old: File
    fixed: FixedFile | None = None
    kept_imports: frozenset[str] = frozenset()
    """The names that other files take from this one's imports."""

    @property
    def start(self) -> File:
        """The file that the rules begin with: the fixer's output, or else the original."""
        return self.fixed.file if self.fixed else self.old

    def to_change(self, draft: Draft) -> Change:
        return replace(
            empty_change(self.base, [self.unit]),
            entries=(Entry(self.unit.path, self.old, draft.new),) if draft.new != self.old else (),
            left=draft.left,
            summary="Edited by the fixer" if self.start != self.old else "",
            by=By.RULE,
        )


class LoadedTask(NamedTuple):
    """A draft task with the contents of its original and starting files."""

    task: DraftTask
    old: bytes
    start: bytes


async def load_tasks(repo: Repo, tasks: Sequence[DraftTask]) -> list[LoadedTask]:
    """Read the tasks' files."""

    def load(task: DraftTask) -> LoadedTask:
        old = repo.objects.read(task.old.blob)
        return LoadedTask(task, old, old if task.start == task.old else repo.objects.read(task.start.blob))

    return await repo.objects.pipe.call(list, map(load, tasks))


@dataclass(frozen=True)
class Drafter:
    """Makes drafts. It touches no repository, so it can run in another process."""

    rewriter: Rewriter
    object_format: str
    judge: Judge | None = None

    def draft(self, loaded: LoadedTask) -> tuple[Draft, bytes]:
        """Return a draft with its file's content, which is not stored yet."""
        task, old, data = loaded
        path, sites = task.unit.path, task.unit.sites
        to_do = task.fixed.unfixed if task.fixed else {site.id: site for site in sites}
        doubts = dict.fromkeys(to_do, NOT_FIXED)
        dropped: tuple[str, ...] = ()
        if to_do and (self.rewriter.rules or not task.fixed):
            data, _, reasons, dropped = self.rewriter.apply(
                path, data, list(to_do.values()), task.kept_imports
            )
            doubts = {name: reasons[site.id] for name, site in to_do.items() if site.id in reasons}
        new = replace(task.old, blob=compute_object_id(self.object_format, "blob", data))
        left = tuple(LeftSite(site.id, doubts[site.id]) for site in sites if site.id in doubts)
        draft = Draft(new, left, dropped_imports=dropped)
        if self.judge and new != task.old:
            edit = FileEdit(path, path, task.old, new, old, data, is_parsed=task.start == task.old)
            report = self.judge(task.to_change(draft), [edit])
            draft = replace(draft, passed_gates=not report.failures)
        return draft, data


@dataclass(frozen=True)
class SearchingDrafter:
    """Finds a file's sites and drafts it at once, while its syntax tree is at hand."""

    matcher: Matcher
    drafter: Drafter
    base: str
    modes: Mapping[str, str]
    """By path, the modes that are not that of a regular file."""

    def scan(self, path: str, data: bytes) -> tuple[FileScan, tuple[Draft, bytes] | None]:
        """Return what the search finds and, if there are sites, a draft with its content."""
        scan = self.matcher.scan(path, data)
        if not scan.sites:
            return scan, None
        old = File(self.modes.get(path, REGULAR), compute_object_id(self.drafter.object_format, "blob", data))
        task = DraftTask(self.base, Unit(path, tuple(scan.sites)), old)
        return scan, self.drafter.draft(LoadedTask(task, data, data))
