import pytest

from bot.git.locate import locate
from bot.git.repo import Repo


@pytest.fixture
def repo(project):
    opened = Repo(locate(project.root))
    yield opened
    opened.close()
