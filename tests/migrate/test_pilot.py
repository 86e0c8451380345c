from hypothesis import given
from hypothesis import strategies as st

from bot.core.data.sites import Site, Unit
from bot.migrate.learn.pilot import split_pilot


def units_with(shapes):
    return [
        Unit(f"f{n}", tuple(Site(f"f{n}:{i}", f"f{n}", i, i, "x", shape=s) for i, s in enumerate(each, 1)))
        for n, each in enumerate(shapes)
    ]


def shapes_of(units):
    return sorted("".join(site.shape for site in unit.sites) for unit in units)


def test_the_pilot_has_the_cheapest_units_of_each_common_shape_and_no_large_one_for_a_rare_shape():
    pilot, _ = split_pilot(units_with(["aaaa"] * 20 + ["a"] * 3 + ["bb"] * 9 + ["a" * 50 + "c"]))

    assert shapes_of(pilot) == ["a"] * 3 + ["bb"] * 3


@given(st.lists(st.text("abcdefgh", min_size=1, max_size=6), max_size=60))
def test_every_unit_is_in_the_pilot_or_the_rest_and_the_pilot_is_small(shapes):
    units = units_with(shapes)

    pilot, rest = split_pilot(units)

    assert sorted(unit.path for unit in pilot + rest) == sorted(unit.path for unit in units)
    assert 5 <= len(pilot) <= min(12, len(units) // 3) if len(units) >= 20 else not pilot
