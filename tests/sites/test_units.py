from bot.core.data.recipes import Recipe
from bot.core.data.sites import Site
from bot.sites.matcher import Matcher
from bot.sites.units import format_excerpt, group_into_units

MATCHER = Matcher(Recipe(patterns=("old()",), langs=("python",)))


def test_a_unit_is_one_files_sites():
    sites = MATCHER.sites("b.py", b"old()\nold()") + MATCHER.sites("a.py", b"old()")
    assert [(unit.path, len(unit.sites)) for unit in group_into_units(sites)] == [("a.py", 1), ("b.py", 2)]


def test_a_small_file_is_shown_whole():
    assert format_excerpt("a.py", b"a\r\nold()\r\n", []) == "1\ta\n2\told()"


def test_a_large_file_shows_imports_definitions_and_sites():
    data = b"import os\n" + b"x = 1\n" * 100 + b"def f():\n" + b"    y = 2\n" * 50 + b"    old()\n"
    rows = format_excerpt("a.py", data, MATCHER.sites("a.py", data)).split("\n")
    assert rows[:3] == ["1\timport os", "… lines 2-101 not shown", "102\tdef f():"]
    assert rows[-1] == "153\t    old()"
    assert len(rows) == 9


def test_one_line_is_shown_rather_than_named_as_missing():
    data = b"import a\n\nimport b\n" + b"x = 1\n" * 100 + b"old()\n"
    assert format_excerpt("a.py", data, MATCHER.sites("a.py", data)).startswith(
        "1\timport a\n2\t\n3\timport b"
    )


def test_a_definition_whose_header_is_a_site_is_shown_whole():
    data = b"x = 1\n" * 100 + b"def f(a=old()):\n" + b"    y = 2\n" * 50 + b"    return y\n"
    assert format_excerpt("a.py", data, MATCHER.sites("a.py", data)).endswith("152\t    return y")


def test_a_licence_header_is_shown_only_if_a_site_is_in_it():
    data = b"# Copyright 2020\n" + b"# Terms.\n" * 9 + b"old()\n"
    whole_file = Site("a.py:1", "a.py", 1, 11, "")
    assert format_excerpt("a.py", data, MATCHER.sites("a.py", data)) == "… lines 1-10 not shown\n11\told()"
    assert "Copyright" in format_excerpt("a.py", data, [whole_file])
