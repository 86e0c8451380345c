import json
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.commands import WfBot
from tests.projects import Project
from tests.stored.snapshots import DATA, WORKSPACE, empty_project, restore_github, restore_project


@dataclass(frozen=True)
class Stored:
    folder: Path
    project: Project
    wf: WfBot
    result: dict
    """What the released command printed."""


@pytest.fixture
def restore(github, monkeypatch):
    """Returns a function that puts a fixture's repository, journal and posts back in place."""
    if WORKSPACE.resolve() != WORKSPACE:
        pytest.skip(f"The fixtures were recorded in {WORKSPACE}, which is behind a link here.")
    monkeypatch.setenv("WF_BOT_RETRY_SECONDS", "0.001")
    monkeypatch.setenv("WF_BOT_WRITE_SECONDS", "0")

    def restore(name):
        folder, project = DATA / name, stack.enter_context(empty_project(name, monkeypatch))
        restore_project(project, folder)
        github.host(project)
        if (folder / "github.json").exists():
            restore_github(github, folder)
        return Stored(folder, project, WfBot(project.root), json.loads((folder / "result.json").read_text()))

    with ExitStack() as stack:
        yield restore
