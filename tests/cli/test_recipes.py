import os
import shutil
from pathlib import Path

import pytest
import yaml

from bot.core.library import BUILT_IN
from bot.sites.recipes import read_recipe

BUNDLED = sorted((BUILT_IN / "recipes").iterdir())
RENAME = {
    "goal": "Use new",
    "lang": "python",
    "pattern": "old($$$)",
    "rules": [{"pattern": "old($A)", "rewrite": "new($A)", "unless": {"*.py": "def new"}}],
}
RUSTUP_HOME = os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup"))


def save(project, **keys):
    project.write({".wf-bot/recipes/mine.yml": yaml.safe_dump(RENAME | keys)})


def test_every_bundled_recipe_passes_its_cases(wf):
    recipes = wf.json("recipes", "test")["recipes"]
    assert [each["name"] for each in recipes] == [path.stem for path in BUNDLED]
    assert all(len(each["cases"]) >= 5 for each in recipes if each["name"] != "rust-2024")


@pytest.mark.skipif(not shutil.which("cargo"), reason="needs cargo")
def test_the_rust_recipe_steps_through_each_edition(project, wf, monkeypatch):
    """Its fixer is all that it has, and cases run no commands."""
    monkeypatch.setenv("RUSTUP_HOME", RUSTUP_HOME)
    manifest = '[package]\nname = "a"\nversion = "0.1.0"\nedition = "2018"\n'
    code = "pub fn gen(n: u8) -> bool {\n    matches!(n, 0...9)\n}\n"
    project.commit({"Cargo.toml": manifest, "src/lib.rs": code, ".gitignore": "target\nCargo.lock\n"})
    (batch,) = wf.json("migrate", "--recipe", "rust-2024")["batches"]
    diff = project.git("diff", "main", batch["branch"])
    assert all(new in diff for new in ('+edition = "2024"', "r#gen", "0..=9"))


@pytest.mark.parametrize(
    "path", [path for path in BUNDLED if path.stem != "rust-2024"], ids=lambda path: path.stem
)
def test_a_bundled_recipe_has_guidance_and_keeps_prompts_short(path):
    recipe = read_recipe(path)
    assert recipe.guidance and recipe.rules and not recipe.checks
    assert len(recipe.guidance + "".join(each.before + each.after for each in recipe.examples)) < 1500
    assert {"rule", "no-site"} < {case.expect for case in recipe.cases}


def test_the_list_says_where_each_is_from_and_what_it_could_not_read(wf, project, home):
    project.write(
        {".wf-bot/recipes/go-any.yml": "goal: Ours", ".wf-bot/recipes/bad.yml": "goal: a\nrulez: b"}
    )
    (home / ".config/wf-bot/recipes").mkdir(parents=True)
    (home / ".config/wf-bot/recipes/own.yaml").write_text('description: "Mine\\e[2J"')
    ran = wf("recipes", "list")
    rows = {tuple(line.split()[:2]) for line in ran.out.splitlines()}
    assert {("go-any", "repository"), ("own", "user"), ("go-ioutil", "built-in")} <= rows
    assert ("go-any", "built-in") not in rows
    assert 'bad.yml:2: unknown key "rulez"' in ran.out
    assert (ran.code, "\x1b" in ran.out) == (0, False)
    assert wf("recipes", "test").code == 1


def test_what_is_shown_is_a_recipe_to_start_from(wf, project):
    project.write({"sub/copy.yml": wf("recipes", "show", "go-ioutil").out})
    assert wf("recipes", "test", "copy.yml", "-C", "sub").code == 0
    assert wf.json("recipes", "show", "sub/copy.yml")["recipe"]["langs"] == ["go"]


@pytest.mark.parametrize(
    ("case", "problem"),
    [
        ({"before": "old(1)", "after": "new(2)"}, "-new(2)\n    +new(1)"),
        ({"before": "old(1, 2)", "after": "new(1, 2)"}, "goes to an author: line 1: no rule matches it"),
        ({"before": "old(1)", "after": "new(1)", "beside": {"b.py": "def new(): ..."}}, "goes to an author"),
        ({"before": "old(1)", "after": "new(1)", "expect": "author"}, "expected no rule to touch it"),
        ({"before": "old(1)", "expect": "left"}, "expected no rule to touch it"),
        ({"before": "old(1, 2)", "after": "old(2, 1)", "expect": "author"}, "(gate sites)"),
        ({"before": "old(1, 2)", "after": "new(1, 2)  # noqa", "expect": "author"}, "(gate suppressions)"),
        ({"before": "old(1)", "expect": "no-site"}, "line 1 has one"),
        ({"before": "old(1", "expect": "no-site"}, "does not parse"),
        ({"before": "other(1)", "expect": "left"}, "no site was found"),
    ],
)
def test_a_case_that_does_not_hold_fails_and_says_why(wf, project, case, problem):
    save(project, cases=[{"before": "old(1)\n", "after": "new(1)"}, case])
    ran = wf("recipes", "test", "mine")
    assert (ran.code, ran.out.splitlines()[0]) == (1, "mine: 1 passed, 1 failed")
    assert problem in ran.out


def test_an_example_may_not_contradict_the_rules(wf, project):
    partly = {"before": "old(1), old(1, 2)", "after": "new(1), new(3)"}
    save(project, examples=[partly, {"before": "old(1)", "after": "newer(1)"}])
    result = wf.json("recipes", "test", "mine", code=1)
    assert [case["passed"] for case in result["recipes"][0]["cases"]] == [True, False]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({}, "has no `cases`"),
        ({"cases": [{"before": "a"}]}, "mine.yml:2: the case needs an `after`"),
        ({"cases": [{"before": "a", "after": "a", "expect": "left"}]}, "takes no `after`"),
        ({"rules": [{"pattern": "a()", "rewrite": "b()", "unless": {"*": "("}}]}, "regular expression"),
    ],
)
def test_a_recipe_that_cannot_be_tested_is_refused(wf, project, keys, message):
    save(project, **keys)
    assert message in wf.json("recipes", "test", "mine", code=2)["error"]


def test_another_file_turns_a_rule_off_in_a_migration(wf, project):
    test = "def test(self):\n    self.assertEqual(a, b)\n    self.assertIn(a, b)\n"
    project.commit({"test_a.py": test, "support.py": "class Case:\n    def assertEqual(self, a, b): ...\n"})
    ran = wf("migrate", "--recipe", "python-pytest-asserts", "--json")
    assert [site["status"] for site in ran.json["sites"]] == ["failed", "migrated"]
    assert "support.py:2 matches" in ran.err


def test_authors_see_the_examples_and_not_the_cases(wf, project, model):
    save(
        project,
        examples=[{"before": "old(1, 'shown')", "after": "new('shown')"}],
        cases=[{"before": "old('unseen')", "after": "new('unseen')"}],
    )
    project.commit({"a.py": "old(1, 2)\n"})
    model.answer = lambda request: "No."
    wf("migrate", "--recipe", "mine", *model.flags)
    assert "new('shown')" in model.requests[0].text
    assert not any("unseen" in request.text for request in model.requests)
