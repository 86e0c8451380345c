"""What a migration takes from one repository to the next."""

from dataclasses import dataclass, replace

from bot.core.data.recipes import Rule
from bot.migrate.planning.proposal import SavedPlan


@dataclass(frozen=True)
class Lessons:
    plan: SavedPlan | None = None
    rules: tuple[Rule, ...] = ()
    """Learned elsewhere. Their changes are gated, checked and reviewed like an author's."""
    examples: tuple[str, ...] = ()
    """Approved edits, for authors."""
    objections: tuple[str, ...] = ()
    """Why reviewers sent changes back."""
    has_private_plan: bool = False
    """Whether the plan was written in a repository that is not known to be public."""
    has_private_examples: bool = False
    """Whether such a repository gave examples or objections."""

    def without_private(self) -> "Lessons":
        """Return what a public repository may be given. Its pull requests record the plan for all to read."""
        lessons = replace(self, plan=None) if self.has_private_plan else self
        return replace(lessons, examples=(), objections=()) if self.has_private_examples else lessons


def generalize_plan(saved: SavedPlan) -> SavedPlan | None:
    """Return the plan without the files and folders that it names, or None if it cannot do without them."""
    search, approach = saved.search, saved.approach
    general = replace(
        search,
        paths=search.paths if all(map(_fits_any_layout, search.paths)) else (),
        exclude=tuple(filter(_fits_any_layout, search.exclude)),
    )
    if approach.groundwork or approach.dependencies or general.is_empty != search.is_empty:
        return None
    return replace(
        saved, search=general, approach=replace(approach, groups=(), exceptions=()), groundwork=None
    )


def _fits_any_layout(glob: str) -> bool:
    return glob.startswith("*") and "/" not in glob.removeprefix("**/")
