import pytest

from bot.core.data.recipes import Example, Recipe, Rule
from bot.core.errors import Refused
from bot.core.library import Library
from bot.sites.recipes import dump_recipe, load_recipe


def load(project, text, name="mine"):
    project.write({".wf-bot/recipes/mine.yml": text})
    return load_recipe(Library(project.root), name)


def test_a_recipe_may_be_spelled_as_the_options_are(project):
    recipe = load(project, "\ufefflang: Python\r\npattern: old($A)\r\nrewrite: new($A)\r\ncheck: make\r\n")
    assert (recipe.name, recipe.checks, recipe.rules) == ("mine", ("make",), (Rule("old($A)", "new($A)"),))


def test_a_saved_recipe_loads_as_it_was(project):
    rule = Rule("old($A)", "new($A)", where={"A": r"\d+"}, imports=("from m import new",))
    recipe = Recipe("Go: é", "no", langs=("python",), rules=(rule,), examples=(Example(" a \nb\n", "c\r\n"),))
    assert load(project, dump_recipe(recipe), ".wf-bot/recipes/mine.yml") == recipe


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("goal: a\npaterns: b", ':2: unknown key "paterns"'),
        ("goal: a\nlang: pyton", ":2: unknown language"),
        ("lang: go\npatterns:\n- a()\n- b(", ":4: the pattern `b\\(`"),
        ("goal: a\ngrep: (", ":2: .* regular expression"),
        (
            "lang: go\nrules:\n- {pattern: a(), rewrite: b()}\n- {pattern: a(), rewrite: $B}",
            ":4: .*uses \\$B",
        ),
        ("goal: a\nrewrite: b", ":2: .*needs a --pattern"),
    ],
)
def test_errors_name_the_line(project, text, message):
    with pytest.raises(Refused, match=message):
        load(project, text)


def test_an_unknown_recipe_names_the_nearest(project):
    with pytest.raises(Refused, match='Did you mean "mine"'):
        load(project, "goal: a", "mime")


def test_a_rewrite_for_a_pattern_is_not_used_as_text_for_grep(project):
    assert load(project, "pattern: old($A)\ngrep: old\nrewrite: new($A)").rules == (
        Rule("old($A)", "new($A)"),
    )
