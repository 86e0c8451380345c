"""Finds what may be published when the suite fails on some changes together, in few runs."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Generic, TypeVar

C = TypeVar("C")
F = TypeVar("F")

MAX_RUNS = 100
"""For finding culprits. Showing that each group passes as it stands comes on top."""
CHANGES_A_RUN = 3
"""So many changes shown to pass earn one more run: a large, mostly good sweep is searched to its end."""
FEW = 6
"""How many suspects are tried in pairs, and how many groups are a sample."""

Chosen = frozenset[int]
"""Changes, by their place in the sweep."""


@dataclass(frozen=True)
class Culprit(Generic[C, F]):
    """A change that makes the suite fail."""

    change: C
    failure: F
    """What the suite said of this change on top of those that pass."""
    conflicts_with: C | None = None
    """Set when it passes alone: a published change that it fails with."""


@dataclass(frozen=True)
class BisectResult(Generic[C, F]):
    groups: dict[str, tuple[C, ...]]
    """Each passed as it stands, and so did their union. Merged groups have the first one's name."""
    culprits: tuple[Culprit[C, F], ...]
    undecided: tuple[C, ...]
    """Neither shown to pass nor to be at fault when the runs were spent."""
    atomic: bool
    """Nearly every group failed alone, so all became one."""
    failure: F | None
    """What the suite said of all the changes together."""


async def bisect(
    groups: Mapping[str, Sequence[C]],
    passes: Callable[[Sequence[C], bool], Awaitable[F | None]],
    max_runs: int = MAX_RUNS,
) -> BisectResult[C, F]:
    """Find the changes that break the suite, and group the others so that each group passes.

    `passes(changes, confirm)` runs the suite and gives its failure, or None. The base is known to pass.
    `confirm` marks a run whose failure would blame a change, so that only that one needs a retry.
    """
    changes = [change for group in groups.values() for change in group]
    suite = _SuiteRuns(
        lambda chosen, confirm: passes([changes[n] for n in sorted(chosen)], confirm), max_runs
    )
    good, suspects, undecided = await _grow_passing_set(suite, list(range(len(changes))))
    if undecided and len(suspects) > max(FEW, len(good)):
        # Most failed, and that looks the same whether they are bad or need the ones not yet tried.
        good, suspects, undecided = await _leave_one_out(suite, good, [*undecided, *suspects])
    good, suspects = await _clear_suspects(suite, good, suspects, complete=not undecided)
    culprits = []
    for n in suspects:
        failure = suite.failures.get(good | {n})
        if failure is None or good | {n} not in suite.confirmed:
            undecided.append(n)
        else:
            conflict = await _find_conflict(suite, good, n)
            culprits.append(Culprit(changes[n], failure, None if conflict is None else changes[conflict]))
    names = [name for name, group in groups.items() for _ in group]
    members: dict[str, list[int]] = {}
    for n in sorted(good):
        members.setdefault(names[n], []).append(n)
    standing, atomic = await _merge_failing_groups(suite, [frozenset(group) for group in members.values()])
    return BisectResult(
        {names[min(group)]: tuple(changes[n] for n in sorted(group)) for group in sorted(standing, key=min)},
        tuple(culprits),
        tuple(changes[n] for n in sorted(undecided)),
        atomic,
        suite.failures.get(frozenset(range(len(changes)))),
    )


class _SuiteRuns(Generic[F]):
    """Counts runs, and asks nothing twice except to confirm a failure before blame."""

    def __init__(self, run: Callable[[Chosen, bool], Awaitable[F | None]], max_runs: int) -> None:
        self._run = run
        self.failures: dict[Chosen, F | None] = {frozenset(): None}
        self.confirmed: set[Chosen] = set()
        self.left = max_runs

    async def passes(self, chosen: Chosen, confirm: bool = False) -> bool:
        doubted = confirm and self.failures.get(chosen) is not None and chosen not in self.confirmed
        if doubted or chosen not in self.failures:
            self.left -= 1
            self.failures[chosen] = await self._run(chosen, confirm)
            if confirm:
                self.confirmed.add(chosen)
        return self.failures[chosen] is None

    async def each(self, choices: Iterable[Chosen], confirm: bool = False) -> list[bool]:
        runs = [asyncio.ensure_future(self.passes(chosen, confirm)) for chosen in choices]
        try:
            return await asyncio.gather(*runs)
        finally:  # One run's error must not leave the others running.
            for run in runs:
                run.cancel()
            await asyncio.gather(*runs, return_exceptions=True)

    async def find_turning_point(self, start: Chosen, steps: Sequence[Chosen], to: bool) -> int:
        """Find the step at which the result becomes `to`, as it is with all steps and not with none."""
        low, high = 0, len(steps)
        while high - low > 1:
            middle = (low + high) // 2
            if await self.passes(start.union(*steps[:middle])) == to:
                high = middle
            else:
                low = middle
        return low


def _singletons(numbers: Iterable[int]) -> list[Chosen]:
    return [frozenset([n]) for n in numbers]


async def _grow_passing_set(suite: _SuiteRuns[F], rest: list[int]) -> tuple[Chosen, list[int], list[int]]:
    """Grows a set that passes, setting aside each change that breaks it. Gives those two and the rest."""
    good: Chosen = frozenset()
    suspects: list[int] = []
    step = len(rest)
    while rest:
        chunk, earned = rest[:step], len(good) // CHANGES_A_RUN
        if await suite.passes(good.union(chunk)):
            good, rest, step = good.union(chunk), rest[step:], step * 2
        elif suite.left < len(chunk).bit_length() + 2 * len(suspects):  # Suspects need runs of their own.
            break
        else:
            turn = await suite.find_turning_point(good, _singletons(chunk), to=False)
            good, rest = good.union(chunk[:turn]), rest[turn + 1 :]
            suspects.append(chunk[turn])
            # Once several have failed, expect the next about as soon.
            step = len(rest) if len(suspects) < 3 else 1 + len(good) // len(suspects)
        suite.left += len(good) // CHANGES_A_RUN - earned
        if suite.left <= 2 * len(suspects):
            break
    return good, suspects, rest


async def _leave_one_out(
    suite: _SuiteRuns[F], good: Chosen, rest: list[int]
) -> tuple[Chosen, list[int], list[int]]:
    """Look for one change without which all the others pass."""
    whole = good.union(rest)
    for n in rest[: max(0, suite.left - 1)]:
        if await suite.passes(whole - {n}):
            return whole - {n}, [n], []
    return good, [], rest


async def _clear_suspects(
    suite: _SuiteRuns[F], good: Chosen, suspects: list[int], complete: bool
) -> tuple[Chosen, list[int]]:
    """Takes back suspects that only lacked a later change, or each other, or that met a flaky run."""
    while suspects and suite.left > 0:
        alone = _singletons(suspects[: suite.left])
        results = await suite.each((good | one for one in alone), confirm=True)
        cleared = [one for one, passed in zip(alone, results, strict=True) if passed]
        if cleared:
            choices = [frozenset().union(*cleared), cleared[0]]
        else:
            choices = [frozenset(suspects) - one for one in alone if complete and len(suspects) > 2]
            choices += map(frozenset, combinations(suspects, 2) if len(suspects) <= FEW else ())
        for chosen in choices:
            if (suite.left > 0 or chosen in cleared) and await suite.passes(good | chosen):
                good, suspects = good | chosen, [n for n in suspects if n not in chosen]
                break
        else:
            break
    return good, suspects


async def _find_conflict(suite: _SuiteRuns[F], good: Chosen, culprit: int) -> int | None:
    """Return a passing change that the culprit fails with, if the culprit passes alone."""
    alone, others = frozenset([culprit]), sorted(good)
    if suite.left <= len(others).bit_length() or not await suite.passes(alone):
        return None
    return others[await suite.find_turning_point(alone, _singletons(others), to=False)] if others else None


async def _merge_failing_groups(suite: _SuiteRuns[F], groups: list[Chosen]) -> tuple[list[Chosen], bool]:
    """Merges groups, whose union passes, until each one passes too."""
    sample = groups[:: max(1, len(groups) // FEW)][:FEW]
    for tried in (sample, groups):
        results = await suite.each(tried)
        if results and results.count(False) >= 0.8 * len(results):
            return [frozenset().union(*groups)], True
    passing = [group for group, passed in zip(groups, results, strict=True) if passed]
    failing = [group for group, passed in zip(groups, results, strict=True) if not passed]
    while failing:
        merged = await _add_needed_groups(suite, failing.pop(0), passing, failing)
        passing = [*(group for group in passing if not group <= merged), merged]
        failing = [group for group in failing if not group <= merged]
    return passing, False


async def _add_needed_groups(
    suite: _SuiteRuns[F], group: Chosen, passing: list[Chosen], failing: list[Chosen]
) -> Chosen:
    """Return the group merged with the other groups that it needs in order to pass."""
    # A failing group muddies the search below, so the likeliest partners are tried on their own first.
    for partner in failing[:FEW] if not await suite.passes(group.union(*passing)) else ():
        if await suite.passes(group | partner):
            return group | partner
    others = passing if await suite.passes(group.union(*passing)) else [*passing, *failing]
    while not await suite.passes(group):
        turn = await suite.find_turning_point(group, others, to=True)
        group, others = group | others[turn], others[:turn]
    return group
