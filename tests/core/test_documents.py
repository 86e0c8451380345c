import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from bot.core.data.recipes import Recipe, Rule
from bot.core.documents import load_yaml, read_text, split_front_matter
from bot.core.errors import Refused


def parsed(text):
    return load_yaml(text, "r.yml").parse(Recipe)


def test_a_file_saved_by_another_editor_reads_the_same(tmp_path):
    path = tmp_path / "r.yml"
    path.write_bytes(
        b"\xef\xbb\xbf\r\nGoal: |\r\n  One\r\n  two\r\n\r\nSites-From: lint\r\ncheck: test\r\nsetup:\r\n"
    )

    assert parsed(read_text(path)) == Recipe(goal="One\ntwo\n", sites_from="lint", checks=("test",))


def test_the_names_in_a_map_keep_their_spelling():
    assert parsed("rules: {pattern: a, rewrite: b, where: {Names: x}}").rules == (
        Rule("a", "b", where={"Names": "x"}),
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "goal: a\nrules:\n  - pattern: a\n    rewrite: b\n    imprts: c",
            'r.yml:5: unknown key "imprts". Did you mean "imports"',
        ),
        ("goal: a\natomic: perhaps", "r.yml:2: atomic"),
        ("goal: a\n\ngoal: b", 'r.yml:3: "goal" is given twice'),
        ("check: a\nchecks: b", 'r.yml:1: unknown key "check"'),
        ("goal: a\n\tname: b", "r.yml:2: not valid YAML"),
        ("name: b\ngoal:\xa0a\nlang: c", "Line 2 has a tab or a no-break space"),
        ("- a", "r.yml:1: the file"),
        ("[" * 500 + "]" * 500, "nests deeper"),
        ("a: &a [*a]", "nests deeper"),
        (
            "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)),
            "more than the limit",
        ),
    ],
    ids=range(10),
)
def test_a_problem_names_its_place_and_cause(text, message):
    with pytest.raises(Refused, match=message):
        parsed(text)


def test_a_file_that_is_not_utf_8_is_refused_by_name(tmp_path):
    (tmp_path / "r.yml").write_text("goal: a", encoding="utf-16")

    with pytest.raises(Refused, match="is not UTF-8"):
        read_text(tmp_path / "r.yml")


def test_front_matter_keeps_its_line_numbers():
    header, body = split_front_matter("\n---\nname: a\n---\nOne\n---\nTwo\n", "role.md")

    assert (header.data, header.line("name"), body) == ({"name": "a"}, 3, "One\n---\nTwo")


@given(st.text(), st.lists(st.text()))
def test_any_text_survives_being_saved_and_read(goal, checks):
    assert parsed(yaml.safe_dump({"goal": goal, "checks": checks})) == Recipe(goal=goal, checks=tuple(checks))
