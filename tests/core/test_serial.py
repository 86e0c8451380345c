import pytest

from bot.core.serial import dump, load


@pytest.mark.parametrize("value", ["\ud800", float("inf"), 10**30, {"a": [None, 1.0]}])
def test_what_is_dumped_is_loaded(value):
    assert load(dump(value), object) == value


def test_half_a_surrogate_pair_is_loaded_without_an_escape():
    assert load('"\ud800"', str) == "\ud800"
