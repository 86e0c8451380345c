"""A shard file and a recipe that 82b9cf6 saved still work."""

import shutil

from benchmarks.crew import RENAME, Crew
from tests.crew import BRANCH, statuses
from tests.stored.record import LISTER


def test_a_shard_is_published_with_the_leftover_row_of_its_ledger(restore, github):
    stored = restore("shard")

    result = stored.wf.json("publish", stored.folder, "--sites-from", LISTER, code=1)

    assert statuses(result) == {"a.py:1": "migrated", "b.py:1": "failed"}
    assert result["sites"][1]["reason"]
    assert github.git("show", f"{github.pulls[1].head}:a.py") == "value = new(1)"


def test_a_saved_recipe_runs_with_no_model(restore):
    stored = restore("recipe")

    result = stored.wf.json("migrate", "--recipe", stored.folder / "call-new.yml")

    assert [(site["status"], site["by"]) for site in result["sites"]] == [("migrated", "rule")] * 12
    assert stored.project.show(BRANCH, "m11.py") == b"value = new(11)\n"


def test_a_saved_recipe_is_recognised_as_ours_and_may_be_saved_over(restore, model):
    stored = restore("recipe")
    recipe = shutil.copy(stored.folder / "call-new.yml", stored.project.root)
    model.answer = Crew(RENAME)

    stored.wf.json("migrate", "Call newer", *RENAME.arguments[2:], "--save-recipe", recipe, *model.flags)

    assert "goal: Call newer" in (stored.project.root / "call-new.yml").read_text()
