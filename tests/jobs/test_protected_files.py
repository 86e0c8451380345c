import pytest

from tests.crew import MIGRATE, Crew, done, edit, modules
from tests.fakes.model import call
from tests.jobs.sweeps import local_branches, reasons


@pytest.mark.parametrize("path", ["AGENTS.md", "docs/guide.md"])
def test_an_author_cannot_ask_for_a_file_that_instructs_agents(project, wf, model, path):
    (project.root / "CLAUDE.md").symlink_to("docs/guide.md")
    project.commit(modules("a") | {path: "Be careful.\n"})
    edits = [edit("a.py", "old(", "new("), edit(path, "careful", "bold")]
    attempts = iter([edits])
    model.answer = Crew(lambda request: [*next(attempts, ()), done(also_changed=[path])])

    result = wf.json(*MIGRATE, *model.flags, code=1)

    assert "gate agent-instructions" in reasons(result, "failed")["a.py"]
    assert local_branches(project) == []


@pytest.mark.parametrize(("path", "is_open"), [(".github/workflows", True), ("*.yml", False)])
def test_the_user_opens_a_ci_file_by_naming_its_folder(project, wf, path, is_open):
    project.commit({".github/workflows/ci.yml": "python: 3.8\n"})

    result = wf.json("migrate", "Drop it", "--grep", r"3\.8", "--rewrite", "3.9", "--path", path)

    assert bool(result["batches"]) == is_open


def test_a_renamed_file_needs_no_leave_and_counts_once(project, wf, model):
    project.commit(modules("a"))
    move = call("move_file", file_path="a.py", new_path="lib/a.pyi")
    model.answer = Crew(lambda request: [move, edit("lib/a.pyi", "old(", "new("), done()])

    assert "/all (1 file)" in wf(*MIGRATE, *model.flags).out
