import pytest

from tests.crew import MIGRATE, Crew, done, edit, modules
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
