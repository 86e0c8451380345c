from tests.crew import BRANCH, MIGRATE, Crew, asked, done, migrating, modules, path_of, statuses

FILES = modules("a") | {"b.py": "values = map(old, [1])\n", "c.py": "old(1, 2)\n"}


def test_with_no_model_the_result_lists_near_misses_beside_its_totals(project, wf):
    project.commit(FILES)

    text = wf(*MIGRATE, "--rewrite", "new($A)").out

    assert "1 site in 1 file: 1 migrated. 2 near misses to look at." in text
    assert "b.py:1: values = map(old, [1])" in text
    assert wf.json(*MIGRATE, "--dry-run")["near_misses"][1] == {
        "path": "c.py",
        "line": 1,
        "text": "old(1, 2)",
    }


def test_an_author_changes_or_leaves_each_near_miss(project, wf, model):
    project.commit(FILES)
    model.answer = Crew(lambda r: done([("b.py:1", "No call.")]) if path_of(r) == "b.py" else migrating(r))

    result = wf.json(*MIGRATE, "--rewrite", "new($A)", *model.flags)

    assert statuses(result) == {"a.py:1": "migrated", "b.py:1": "left", "c.py:1": "migrated"}
    assert result["near_misses"] == []
    assert project.show(BRANCH, "c.py") == b"new(1, 2)\n"
    assert all("a near miss" in request.prompt for request in asked(model, "author"))
