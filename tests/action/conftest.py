import pytest

from tests.action.events import RECIPE, Events
from tests.panel import Panel, module


@pytest.fixture
def events(project, github, github_events, model):
    """A repository on GitHub with a bug in `g` and a site for the recipe `call-new`."""
    files = {"a.py": module("f", "g", bugs="g"), "b.py": "value = old(1)\n"}
    project.commit(files | {".wf-bot/recipes/call-new.yml": RECIPE})
    github.host(project)
    model.answer = Panel()
    return Events(github)
