"""The work that a review or an audit gives to its agents."""

from collections.abc import Sequence
from dataclasses import dataclass

from bot.core.data.findings import Finding
from bot.git.content.log import list_recent_changes
from bot.review.diff.context import RelatedCode, find_mentions, find_related_code
from bot.review.diff.passages import Passage, pack_into_units
from bot.review.diff.project_facts import find_untouched_partners, list_toolchain_versions
from bot.review.effort import Lens, choose_review_lenses
from bot.review.scouting import ScoutedDiff
from bot.review.subject import ReviewSubject
from bot.workflow.run import Run
from bot.workspace.lazy_tree import LazyTree


@dataclass(frozen=True)
class FindTask:
    """A task to look for defects in some passages. `known` findings need not be reported again."""

    passages: Sequence[Passage]
    lenses: Sequence[Lens]
    related: Sequence[RelatedCode] = ()
    facts: Sequence[str] = ()
    """The toolchain's versions, and the files that usually change with these."""
    known: Sequence[Finding] = ()

    @property
    def paths(self) -> list[str]:
        return list(dict.fromkeys(passage.path for passage in self.passages))


@dataclass(frozen=True)
class RecheckTask:
    """A task to decide whether an earlier finding has been fixed."""

    finding: Finding
    prompt: str

    @property
    def paths(self) -> list[str]:
        return [self.finding.path]


ReviewTask = FindTask | RecheckTask


async def create_diff_tasks(run: Run, subject: ReviewSubject, scouted: ScoutedDiff) -> list[FindTask]:
    """Pack a change into units, and give each its finders and the context from outside the diff."""
    if not scouted.passages:
        return []
    tree = LazyTree(run.repo, run.checkouts, subject.head)
    mentions = await find_mentions(tree, scouted.passages)
    partners = find_untouched_partners(
        await list_recent_changes(run.repo, subject.base),
        {file.path for file in scouted.patch.files},
        await run.repo.files(subject.head),
    )
    tasks = []
    for unit in pack_into_units(scouted.passages):
        paths = dict.fromkeys(passage.path for passage in unit)
        facts = await list_toolchain_versions(run.repo, subject.head, paths)
        facts += (row for path in paths for row in partners.get(path, ()))
        related = await find_related_code(tree, unit, mentions)
        tasks.append(FindTask(unit, choose_review_lenses(unit), related, facts))
    return tasks
