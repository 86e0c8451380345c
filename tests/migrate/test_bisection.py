import asyncio
import random
from dataclasses import dataclass, field

import pytest

from bot.migrate.combine.bisection import MAX_RUNS, bisect


@dataclass
class World:
    """Changes are numbers. The suite knows which are bad, which clash, and which need another."""

    bad: tuple = ()
    clashes: tuple = ()
    needs: tuple = ()
    flaky_run: int | None = None
    runs: list = field(default_factory=list)

    def failure(self, changes):
        present = set(changes)
        faults = [f"bad {a}" for a in self.bad if a in present]
        faults += [f"{a} clashes with {b}" for a, b in self.clashes if {a, b} <= present]
        faults += [f"{a} needs {b}" for a, b in self.needs if a in present and b not in present]
        return ", ".join(faults) or None

    async def passes(self, changes, blaming):
        self.runs.append(blaming)
        return "flake" if len(self.runs) == self.flaky_run and not blaming else self.failure(changes)

    async def bisect(self, count, size=100, **options):
        groups = {f"g{n // size}": range(n, min(n + size, count)) for n in range(0, count, size)}
        result = await bisect(groups, self.passes, **options)
        shipped = [change for group in result.groups.values() for change in group]
        assert sorted([*shipped, *blamed(result), *result.undecided]) == list(range(count))
        assert self.failure(shipped) is None
        assert all(group and self.failure(group) is None for group in result.groups.values())
        for culprit in result.culprits:
            assert culprit.failure == self.failure([*shipped, culprit.change]) is not None
        return result


def blamed(result):
    return [culprit.change for culprit in result.culprits]


@pytest.mark.parametrize(("count", "size", "runs"), [(0, 1, 0), (64, 64, 1), (64, 16, 5)])
async def test_a_good_sweep_costs_a_run_for_the_union_and_one_a_group(count, size, runs):
    world = World()
    result = await world.bisect(count, size)
    assert (len(result.groups), len(world.runs)) == (count // size, runs)


async def test_one_bad_change_in_64_takes_nine_runs_and_one_retry():
    for bad in range(64):
        world = World(bad=(bad,))
        result = await world.bisect(64)
        assert (blamed(result), result.undecided) == ([bad], ())
        assert world.runs.count(False) <= 9
        assert world.runs.count(True) == 1


async def test_of_two_changes_that_fail_only_together_one_is_blamed_and_names_the_other():
    result = await World(clashes=((5, 40),)).bisect(64, 16)
    assert [(culprit.change, culprit.conflicts_with) for culprit in result.culprits] == [(40, 5)]


async def test_changes_that_only_pass_together_share_a_batch_and_are_not_blamed():
    result = await World(bad=(20,), needs=((1, 50), (50, 1), (9, 60), (60, 9))).bisect(64, 8)
    assert blamed(result) == [20]
    assert list(result.groups) == ["g0", "g1", "g2", "g3", "g4", "g5"]
    assert {1, 50} <= set(result.groups["g0"])
    assert not result.atomic


@pytest.mark.parametrize("bad", [(), (30,)])
async def test_a_flaky_run_blames_nobody(bad):
    for run in range(1, 10):
        result = await World(bad=bad, flaky_run=run).bisect(64)
        assert (blamed(result), result.undecided) == (list(bad), ())


async def test_groups_that_nearly_all_fail_alone_go_atomic_at_once():
    world = World(needs=tuple(pair for n in range(1, 200) for pair in ((0, n), (n, 0))))
    result = await world.bisect(200, 2)
    assert (result.atomic, list(result.groups), len(world.runs)) == (True, ["g0"], 7)


async def test_one_bad_change_beside_a_rename_does_not_get_the_callers_blamed():
    needs = tuple(pair for n in range(1, 30) for pair in ((0, n), (n, 0)))
    result = await World(bad=(35,), needs=needs).bisect(40)
    assert (blamed(result), result.undecided) == ([35], ())


async def test_runs_stay_bounded_when_most_changes_are_bad():
    world = World(bad=tuple(n for n in range(1000) if n % 10))
    result = await world.bisect(1000, 1000)
    assert len(world.runs) <= MAX_RUNS
    assert len(result.undecided) > 900
    assert result.failure == world.failure(range(1000))


async def test_a_large_sweep_with_one_bad_change_in_a_hundred_is_searched_to_its_end():
    bad = sorted(random.Random(1).sample(range(2000), 20))
    result = await World(bad=bad).bisect(2000, 2000)
    assert (blamed(result), result.undecided) == (bad, ())


async def test_groups_run_side_by_side_and_an_error_ends_them_all():
    running = set()

    async def passes(changes, blaming):
        if changes == [2]:
            assert running == {1}
            raise OSError
        if changes == [1]:
            running.add(1)
            try:
                await asyncio.Event().wait()
            finally:
                running.clear()

    with pytest.raises(OSError):
        await bisect({"a": [1], "b": [2]}, passes)
    assert not running


async def test_random_faults_and_dependencies_never_get_a_failing_group_published():
    for seed in range(400):
        draw = random.Random(seed)
        count, limit = draw.randint(2, 60), draw.choice([0, 1, 8, 30, 100])
        pairs = [tuple(draw.sample(range(count), 2)) for _ in range(10)]
        bad = tuple(draw.sample(range(count), draw.choice([0, 1, 2, count // 2])))
        world = World(bad, tuple(pairs[: draw.randint(0, 2)]), tuple(pairs[draw.randint(2, 10) :]))
        await world.bisect(count, draw.randint(1, count), max_runs=limit)


async def test_a_few_random_faults_cost_only_the_changes_at_fault():
    for seed in range(300):
        draw = random.Random(seed)
        count = draw.randint(8, 64)
        bad, a, b, c, d, e, f = draw.sample(range(count), 7)
        clashes = ((e, f),) if seed % 2 else ()
        result = await World((bad,), clashes, ((a, b), (b, a), (c, d))).bisect(count, draw.randint(2, count))
        assert not result.undecided, seed
        assert set(blamed(result)) in ([{bad, e}, {bad, f}] if clashes else [{bad}]), seed
