"""Everything that a gate may look at."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from bot.core.data.changes import Change
from bot.core.data.recipes import Recipe
from bot.core.data.sites import Site
from bot.verify.gates.counting import SuiteCounts, count_tests
from bot.verify.gates.edits import FileEdit
from bot.verify.gates.frameworks import RUNNER_FILES, RUNNER_NAMES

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
    tests_are_counted: bool = False
    """Whether a check will compare the tests that run with those that ran on the base."""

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

    @cached_property
    def swaps_runner(self) -> bool:
        """Tell whether one test runner takes another's place, and the checks can show what that loses."""
        if not self.tests_are_counted:
            return False
        settings = [edit for edit in self.edits if RUNNER_FILES.search(edit.path)]
        old = _find_runners(*(f"{e.old_path} {e.old.decode(errors='replace')}" for e in settings if e.old))
        new = _find_runners(*(f"{e.path} {e.new.decode(errors='replace')}" for e in settings if e.new))
        named = _find_runners(self.recipe.goal)
        return len(named) > 1 or bool(new - old and (old - new or named & (new - old)))


def _find_runners(*texts: str) -> set[str]:
    return {name.lower() for text in texts for name in RUNNER_NAMES.findall(text)}
