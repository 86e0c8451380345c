import pytest

from bot.core.serial import dump_json, load_json


@pytest.mark.parametrize("value", ["\ud800", float("inf"), 10**30, {"a": [None, 1.0]}])
def test_what_is_dumped_is_loaded(value):
    assert load_json(dump_json(value), object) == value


def test_half_a_surrogate_pair_is_loaded_without_an_escape():
    assert load_json('"\ud800"', str) == "\ud800"
