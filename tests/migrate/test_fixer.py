"""`--fixer`: a tool's own fixer goes first, and rules and authors get what it leaves."""

from tests.crew import Crew, asked, done, edit, statuses

# Like a linter: it fixes the plain calls, reports the others, and exits with 1 if there are any.
FIX = """
sed -i 's/old(1)/new(1)/; /^# drop/d' "$@"
if grep -Hn 'old(' "$@" | sed 's/: *[a-z] = .*/:1: X1 old is gone/' | grep .; then exit 1; fi
"""
FILES = {
    "a.py": "x = old(1)\n",
    "b.py": "# drop\nx = old(1)\nkept = 0\ny = old(2)\n",
    "c.py": "z = 3\n",
    "fix.sh": FIX,
}
MIGRATE = ("migrate", "Use new", "--lang", "python")
FIXER = (*MIGRATE, "--fixer", "sh fix.sh {files}")


def shown(project, result, path):
    return project.git("show", f"{result.json['batches'][0]['branch']}:{path}").strip()


def test_alone_its_edits_and_the_errors_that_it_leaves_are_the_sites(project, wf):
    project.commit(FILES)
    result = wf(*FIXER, "--json")
    assert statuses(result.json) == {"a.py:1": "migrated", "b.py:1": "migrated", "b.py:3": "failed"}
    assert shown(project, result, "b.py") == "x = new(1)\nkept = 0\ny = old(2)"


def test_rules_get_the_sites_that_it_leaves_on_lines_that_it_moved(project, wf):
    project.commit(FILES)
    result = wf(*FIXER, "--pattern", "old($A)", "--rewrite", "other($A)", "--json")
    assert statuses(result.json) == {"a.py:1": "migrated", "b.py:2": "migrated", "b.py:4": "migrated"}
    assert shown(project, result, "b.py") == "x = new(1)\nkept = 0\ny = other(2)"


def test_an_author_gets_only_what_it_leaves(project, wf, model):
    project.commit(FILES)
    model.answer = Crew(lambda request: [edit("b.py", "old(2)", "new(2)"), done()])
    result = wf(*FIXER, "--sites-from", "grep -Hn 'old(' *.py", "--json", *model.flags)
    assert set(statuses(result.json).values()) == {"migrated"}
    assert [site["by"] for site in result.json["sites"]] == ["rule", "rule", "agent"]
    assert len(asked(model, "author")) == 1
    assert shown(project, result, "b.py") == "x = new(1)\nkept = 0\ny = new(2)"


def test_an_edit_that_fails_a_gate_fails_its_file_alone(project, wf):
    project.commit(FILES)
    result = wf(*MIGRATE, "--fixer", "sed -i 's/old(2)/(/; s/old/new/' {files}; touch extra.py", "--json")
    assert statuses(result.json) == {"a.py:1": "migrated", "b.py:1": "failed"}
    assert "extra.py" in str(result.json["skipped"])


def test_a_fixer_that_fails_without_a_finding_is_not_taken_for_a_clean_run(project, wf):
    project.commit(FILES)
    result = wf(*MIGRATE, "--fixer", "echo no such rule; exit 1")
    assert "no such rule" in result.err
    assert not project.git("branch", "--list", "wf-bot/*")


def test_a_fixer_that_crashes_midway_is_not_excused_by_an_edit_to_another_file(project, wf):
    project.commit(FILES | {"fix.log": ""})
    result = wf(*MIGRATE, "--fixer", "sed -i s/old/new/ a.py; echo ran >> fix.log; echo crashed; exit 1")
    assert "cannot be verified" in result.err
    assert not project.git("branch", "--list", "wf-bot/*")
