"""Changes that touch one file are never merged: the later is done again on top of the earlier."""

from collections.abc import Iterator, Sequence

from bot.core.changes import Change, Left, stacked
from bot.migrate.work import Task, Work
from bot.workflow.changes.briefs import diff_of

NOT_DONE = "not done yet"


async def untangle(work: Work) -> None:
    """Afterwards no two approved changes share a file."""
    while pairs := list(overlaps(work.edits)):
        tasks = [await _on_top(work, earlier, later) for earlier, later in pairs]
        for _, later in pairs:
            del work.approved[later.id]
        joined = {site.id for change in await work.do(tasks, "Join") for site in change.sites}
        for change in (change for earlier, _ in pairs for change in earlier):
            if joined.issuperset(site.id for site in change.sites):
                work.approved.pop(change.id)
            else:  # It stands as it was, and only the later one has failed.
                for site in change.sites:
                    work.failed.pop(site.id, None)


def overlaps(changes: Sequence[Change]) -> Iterator[tuple[list[Change], Change]]:
    """Changes with the earlier ones that they overlap. None appears twice, so all can be redone at once."""
    holders: dict[str, Change] = {}
    busy: set[str] = set()
    for change in changes:
        earlier = {holders[path].id: holders[path] for path in change.files if path in holders}
        if not earlier:
            holders |= dict.fromkeys(change.files, change)
        elif busy.isdisjoint(earlier):
            busy.update(earlier)
            yield list(earlier.values()), change


async def _on_top(work: Work, earlier: list[Change], later: Change) -> Task:
    both = [*earlier, later]
    start = Change(
        later.base,
        stacked(earlier),
        tuple(dict.fromkeys(path for change in both for path in change.scope)),
        tuple(site for change in both for site in change.sites),
        (*(left for change in earlier for left in change.left), *(Left(s.id, NOT_DONE) for s in later.sites)),
    )
    return Task(start, work.run.library.prompt("overlap", diff=await diff_of(work.run.repo, later)))
