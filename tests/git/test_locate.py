import os
import shutil

import pytest

from bot.core.errors import Refused
from bot.git.locate import locate
from tests.crew import MIGRATE, modules
from tests.jobs.sweeps import BY_RULE, local_branches


def test_a_subfolder_and_a_linked_worktree_share_the_repositorys_state(project, tmp_path):
    project.commit({"sub/a": ""})
    project.git("worktree", "add", "--detach", tmp_path / "linked")
    main, linked = locate(project.root / "sub"), locate(tmp_path / "linked/sub")
    assert (main.root, main.linked) == (project.root, False)
    assert (linked.root, linked.linked) == (tmp_path / "linked", True)
    assert main.state_dir == linked.state_dir == project.root / ".git/wf-bot"
    assert main.cache_dir == linked.cache_dir


async def test_a_plain_folder_keeps_its_state_in_the_cache_and_refuses_git_work(tmp_path, home, open_repo):
    repo = open_repo(tmp_path)
    assert repo.location.state_dir.is_relative_to(home)
    with pytest.raises(Refused, match="is not a git repository"):
        await repo.resolve("HEAD")


def test_a_missing_folder_and_a_bare_repository_are_refused(project, tmp_path):
    project.git("init", "--bare", tmp_path / "bare")
    with pytest.raises(Refused, match="is not a folder"):
        locate(tmp_path / "missing")
    with pytest.raises(Refused, match="not a checkout"):
        locate(tmp_path / "bare")


@pytest.fixture
def install_git(tmp_path, monkeypatch):
    """Puts a git on PATH that claims another version, and that lacks `worktree list -z` as 2.34 does."""

    def install(version):
        program = tmp_path / "bin/git"
        program.parent.mkdir()
        program.write_text(f"""#!/bin/sh
case "$*" in
    *"worktree list"*-z*) echo "error: unknown switch z" >&2; exit 129;;
    version | *" version") echo "git version {version}";;
    *) exec {shutil.which("git")} "$@";;
esac
""")
        program.chmod(0o755)
        monkeypatch.setenv("PATH", f"{program.parent}:{os.environ['PATH']}")

    return install


def test_a_git_that_is_too_old_is_refused_before_any_work(project, wf, model, install_git):
    project.commit(modules("a"))
    install_git("2.30.2")
    assert "git 2.30.2 is too old. Install 2.34" in wf.json(*MIGRATE, *model.flags, code=2)["error"]
    assert not model.requests


def test_a_missing_git_is_named(wf, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "git is not installed" in wf.json(*BY_RULE, code=2)["error"]


async def test_git_and_the_programs_that_it_starts_get_no_secret(project, open_repo, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "a-key-for-this-test")
    monkeypatch.setenv("GIT_INDEX_FILE", "left-by-a-hook")
    monkeypatch.setenv("COLOUR", "green")
    seen = await open_repo(project.root).line("-c", "alias.variables=!env", "variables")
    assert "COLOUR=green" in seen and "OPENAI_API_KEY" not in seen and "GIT_INDEX_FILE" not in seen


def test_a_second_migration_moves_the_branch_with_the_oldest_git(project, wf, install_git):
    install_git("2.34.1")
    for value in "12":
        base = project.commit({"a.py": f"old({value})\n"})
        wf.json(*BY_RULE)
    assert [project.git("rev-parse", f"{name}^") for name in local_branches(project)] == [base]
