"""A planner's answer: how it becomes a recipe, and how it is kept for later runs."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from bot.core.data.changes import EXCEPTION_GATES, Change, GateException, Verdict
from bot.core.data.packages import DependencyChange
from bot.core.data.recipes import Recipe
from bot.core.library import Library
from bot.journal.checkpoints import Checkpoint
from bot.migrate.planning.search import Search

MAX_GUIDE_SHOWN = 8000
"""The characters of a guide that every author and reviewer is given. The planner picks from a longer one."""


@dataclass(frozen=True)
class Approach:
    """All that a planner decides besides the search."""

    summary: str = ""
    decisions: tuple[str, ...] = ()
    groundwork: str = ""
    dependencies: tuple[DependencyChange, ...] = ()
    groups: tuple[tuple[str, ...], ...] = ()
    atomic: bool = False
    exceptions: tuple[GateException, ...] = ()
    """Those that the planner expects the work to need. Expecting one grants nothing."""
    guide_lines: tuple[tuple[int, int], ...] = ()
    """The first and last line of each passage of a long guide that authors need."""

    @property
    def grantable(self) -> list[GateException]:
        """Return the exceptions that a reviewer can grant. The others are for the user to decide."""
        return [each for each in self.exceptions if each.gate in EXCEPTION_GATES]

    def apply_to(self, recipe: Recipe, guide: str, library: Library) -> Recipe:
        """Return the recipe with these decisions. What the recipe already says is kept."""
        sections = {
            "plan-decisions": "\n".join(f"- {decision}" for decision in self.decisions),
            "plan-groundwork": self.groundwork,
            "plan-exceptions": "\n".join(f"- {e.path} (gate {e.gate}): {e.reason}" for e in self.grantable),
            "plan-guide": select_passages(guide, self.guide_lines),
        }
        guidance = [library.prompt(name, text=text) for name, text in sections.items() if text]
        return replace(
            recipe,
            description=recipe.description or self.summary,
            guidance="\n\n".join(filter(None, [recipe.guidance, *guidance])),
            groundwork=recipe.groundwork or self.groundwork,
            dependencies=recipe.dependencies or self.dependencies,
            groups=(*recipe.groups, *self.groups),
            atomic=recipe.atomic or self.atomic,
            protected=(
                *recipe.protected,
                *(e.path for e in self.exceptions if e.gate not in EXCEPTION_GATES),
            ),
        )


@dataclass(frozen=True)
class SavedGroundwork:
    """The approved first commit of a migration, which a later run need not pay for again."""

    key: str
    """Identifies the instructions that it was made from."""
    change: Change
    verdict: Verdict
    closed: tuple[str, ...] = ()
    """The protected files that its author had to leave."""


@dataclass(frozen=True)
class SavedPlan:
    """What a clone and a migration's pull requests remember of the work before its sites."""

    search: Search
    run: str
    """The id of the run whose planner wrote it."""
    key: str = ""
    """Identifies the goal and options that it was written for. Empty if no planner ran."""
    approach: Approach = field(default_factory=Approach)
    groundwork: SavedGroundwork | None = None


RUN_PLAN = Checkpoint("search", SavedPlan)
"""The plan that a run follows."""


@dataclass(frozen=True)
class PublishedPlan:
    """A plan that a pull request records."""

    saved: SavedPlan
    merged: bool


def select_passages(guide: str, ranges: Sequence[tuple[int, int]]) -> str:
    """Return a short guide whole, and of a long one the lines in the ranges."""
    if len(guide) <= MAX_GUIDE_SHOWN:
        return guide
    lines = guide.split("\n")
    return "\n[…]\n".join("\n".join(lines[max(first, 1) - 1 : last]) for first, last in ranges)
