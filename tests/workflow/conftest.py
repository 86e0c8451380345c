import pytest


@pytest.fixture
def run(project, wf, model, tmp_path):
    """Runs a script, kept outside the checkout, in a repository with one commit."""
    project.commit({"a.txt": "one\n"})

    def run(source, *options, code=0):
        (tmp_path / "script.js").write_text(source)
        return wf.json("run", tmp_path / "script.js", *model.flags_with(*options), code=code)

    return run
