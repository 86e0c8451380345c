import pytest

from bot.core.errors import Refused
from bot.git.locate import locate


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
