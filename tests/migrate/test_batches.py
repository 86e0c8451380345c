import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.core.errors import Refused
from bot.migrate.combine.batches import BatchPlan, plan_batches, select_shard
from bot.migrate.combine.owners import Owners

NAMES = st.sampled_from(["a", "A", "a-2", "b.lock", "..x", "日本", "x y", "@{", "all", "long" * 20])
PATHS = st.sets(st.lists(NAMES, min_size=1, max_size=4).map(lambda names: "/".join(names) + ".py"))


def files(folder, count):
    return [f"{folder}/{n}.py" for n in range(count)]


def sizes(plans):
    return {plan.name: len(plan.paths) for plan in plans}


def test_a_sweep_that_fits_one_batch_has_a_plain_name():
    assert plan_batches(["b/x.py", "a.py"], Owners("* @me"), 2) == [
        BatchPlan("all", ("a.py", "b/x.py"), ("@me",))
    ]


def test_owners_come_before_folders():
    owners = Owners("/api/ @org/api @Ann\n/jobs/ @ann @org/api\n/web/ web@example.com")
    paths = files("api", 2) + files("jobs", 1) + files("web", 2) + files("lib", 1)
    assert sizes(plan_batches(paths, owners, 100)) == {"ann-api": 3, "web": 2, "unowned": 1}


def test_large_folders_are_split_evenly_and_small_ones_packed():
    paths = files("src/a", 2) + files("src/big", 12) + files("src/c", 2) + files("tests", 10)
    assert sizes(plan_batches(paths, Owners(), 10)) == {"src-a-etc": 10, "src-big": 6, "tests": 10}


def test_a_new_file_renames_no_batch():
    paths = files("a", 8) + files("b", 8) + files("c", 8)
    assert list(sizes(plan_batches([*paths, "b/new.py"], Owners(), 10))) == ["a", "b", "c"]


@given(PATHS, st.integers(1, 6), st.integers(1, 5))
def test_plans_and_shards_hold_each_path_once_under_safe_names(paths, limit, total):
    owners = Owners("a/ @a\nall/ @org/all")
    plans = plan_batches(paths, owners, limit)
    assert plans == plan_batches(sorted(paths, reverse=True), owners, limit)
    assert len(sizes(plans)) == len(plans)
    for plan in plans:
        assert re.fullmatch(r"[a-z0-9][a-z0-9-]{0,70}", plan.name)
        assert 0 < len(plan.paths) <= limit
        assert {owners.of(path) for path in plan.paths} == {plan.owners}
    shares = [[p for plan in select_shard(plans, i, total) for p in plan.paths] for i in range(1, total + 1)]
    assert sorted(path for share in shares for path in share) == sorted(paths)
    assert max(map(len, shares)) - min(map(len, shares)) <= limit


@pytest.mark.parametrize(("index", "total"), [(0, 3), (4, 3), (1, 0)])
def test_a_share_that_does_not_exist_is_refused(index, total):
    with pytest.raises(Refused, match="from 1 to N"):
        select_shard([], index, total)


def test_a_batch_with_no_room_is_refused():
    with pytest.raises(Refused, match="max-files"):
        plan_batches(["a"], Owners(), 0)
