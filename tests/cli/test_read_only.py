import json
import os
import shutil
import subprocess

import pytest

from tests.commands import SCRIPT
from tests.crew import MIGRATE, Crew, modules

# Root ignores file modes unless it gives up this capability.
AS_A_USER = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-all"] if os.geteuid() == 0 else []


@pytest.fixture
def run_with_read_only(project, model):
    """Returns a function that runs a command while a folder is read-only, and returns its error."""
    if AS_A_USER and not shutil.which("setpriv"):
        pytest.skip("Root needs setpriv to be refused a write.")
    project.commit(modules("a"))
    model.answer = Crew()

    def run(folder, *args, code=2):
        folder.mkdir(exist_ok=True)
        folder.chmod(0o555)
        command = [*AS_A_USER, SCRIPT, *args, "--json"]
        ran = subprocess.run(command, cwd=project.root, capture_output=True, text=True)
        folder.chmod(0o755)
        error = json.loads(ran.stdout)["error"]
        assert (ran.returncode, model.requests) == (code, []), ran.stderr
        assert f"wf-bot: {error}" in ran.stderr and "Errno" not in error
        return error

    return run


def test_a_read_only_home_is_refused_with_a_remedy_that_works(
    run_with_read_only, wf, model, home, tmp_path, monkeypatch
):
    error = run_with_read_only(home, *MIGRATE, *model.flags)

    assert str(home) in error and "XDG_CACHE_HOME" in error
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    assert wf.json(*MIGRATE, *model.flags)["batches"] and not list(home.iterdir())


def test_a_read_only_git_folder_is_refused(run_with_read_only, project, model):
    assert "journal" in run_with_read_only(project.root / ".git", *MIGRATE, *model.flags)


@pytest.mark.parametrize(
    ("command", "option", "name"), [(MIGRATE, "--out", ""), (["audit"], "--sarif", "findings.sarif")]
)
def test_a_read_only_output_folder_is_refused_before_any_request(
    run_with_read_only, model, tmp_path, command, option, name
):
    folder = tmp_path / "out"
    assert option in run_with_read_only(folder, *command, option, folder / name, *model.flags)


def test_a_sarif_file_in_a_missing_folder_is_refused_before_any_request(project, wf, model):
    project.commit(modules("a"))

    error = wf.json("audit", "--sarif", "missing/findings.sarif", *model.flags, code=2)["error"]

    assert "--sarif" in error and model.requests == []


def test_a_command_that_starts_no_run_names_the_path_too(run_with_read_only, project):
    assert f"{project.root}/.wf-bot" in run_with_read_only(project.root, "init", code=1)
