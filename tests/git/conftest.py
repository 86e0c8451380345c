import pytest

from bot.git.locate import locate
from bot.git.repo import Repo
from bot.workspace.checkouts import CheckoutPool


@pytest.fixture
def open_repo():
    opened = []

    def open_repo(folder):
        opened.append(Repo(locate(folder)))
        return opened[-1]

    yield open_repo
    for repo in opened:
        repo.close()


@pytest.fixture
def repo(project, open_repo):
    return open_repo(project.root)


@pytest.fixture
def checkouts(repo):
    return CheckoutPool(repo)


@pytest.fixture
def trap(tmp_path):
    """A program that must not run. `sprung` appears if it does."""
    program = tmp_path / "trap"
    program.write_text(f"#!/bin/sh\ntouch {tmp_path}/sprung\ncat\n")
    program.chmod(0o755)
    yield program
    assert not (tmp_path / "sprung").exists()
