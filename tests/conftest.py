import os

import pytest
from hypothesis import settings

from bot.models.providers import PROVIDERS
from tests.commands import WfBot
from tests.projects import Project

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")

pytest_plugins = ["tests.fakes.fixtures_model", "tests.fakes.fixtures_github"]

CLEARED = ("OPENAI_", "ANTHROPIC_", "GITHUB_", "GH_", "WF_BOT_", "XDG_", "GIT_", "RUNNER_")
CLEARED += ("AWS_", "AZURE_", "GOOGLE_", "GEMINI_", "CLOUDSDK_")
CLEARED += tuple(name for each in PROVIDERS.values() for name in (each.url_variable, *each.key_variables))
NO_METADATA_SERVER = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "NO_GCE_CHECK": "true",
    "AZURE_TOKEN_CREDENTIALS": "AzureCliCredential",
}
"""With no other credentials, each cloud's SDK would ask the machine's metadata server."""


def clear_environment(monkeypatch, home):
    for name in list(os.environ):
        if name.startswith(CLEARED) or name == "CI" or name.upper().endswith("_PROXY"):
            monkeypatch.delenv(name)
    for name, value in NO_METADATA_SERVER.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """An empty home folder, and an environment with no provider, GitHub or proxy settings."""
    folder = tmp_path_factory.mktemp("home")
    clear_environment(monkeypatch, folder)
    return folder


@pytest.fixture
def project(tmp_path):
    return Project.create(tmp_path / "project")


@pytest.fixture
def wf(project, monkeypatch):
    """wf-bot in the project's folder, with its pauses cut short."""
    monkeypatch.setenv("WF_BOT_RETRY_SECONDS", "0.001")
    monkeypatch.setenv("WF_BOT_WRITE_SECONDS", "0")
    return WfBot(project.root)


@pytest.fixture
def author_per_file(monkeypatch):
    """For tests whose scripted authors each act on one file."""
    monkeypatch.setenv("WF_BOT_FILES_PER_AUTHOR", "1")
