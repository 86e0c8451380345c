"""Everything that a gate may look at."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from bot.core.data.changes import Change
from bot.core.data.recipes import Recipe
from bot.core.data.sites import Site
from bot.verify.gates.counting import SuiteCounts, count_tests
from bot.verify.gates.edits import FileEdit

Rescan = Callable[[str, bytes], Sequence[Site]]


@dataclass(frozen=True)
class GateInput:
    """The change that a gate judges, with its files' contents and its recipe."""

    change: Change
    edits: Sequence[FileEdit]
    recipe: Recipe
    rescan: Rescan | None
    linked_instructions: frozenset[str] = frozenset()
    """The paths that files such as `CLAUDE.md` are links to."""

    @cached_property
    def sites(self) -> dict[str, list[Site]]:
        """Return the change's sites by path."""
        by_path: dict[str, list[Site]] = {}
        for site in self.change.sites:
            by_path.setdefault(site.path, []).append(site)
        return by_path

    @cached_property
    def tests(self) -> list[tuple[FileEdit, SuiteCounts, SuiteCounts]]:
        """Return each edited file, with the counts of its tests before and after the edit."""
        return [
            (edit, count_tests(edit.old_path, edit.old), count_tests(edit.path, edit.new))
            for edit in self.edits
        ]
