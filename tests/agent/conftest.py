from dataclasses import replace

import pytest

from bot.agent.assignment import Assignment
from bot.agent.loop import AgentRunner
from bot.agent.roles import DEFAULT_ROLE, load_role
from bot.core.data.conversation import Conversation
from bot.core.data.usage import Usage
from bot.core.errors import Stopped
from bot.core.library import Library
from bot.core.settings.config import Config
from bot.git.locate import locate
from bot.git.repo import Repo
from bot.models.names import parse_model
from bot.models.pool import Models
from bot.sandbox.commands import CommandRunner
from bot.workspace.folder_tree import FolderTree
from tests.fakes.model import turns


class Budget:
    def __init__(self, requests=100):
        self.requests, self.usage = requests, Usage()

    def check(self):
        if self.usage.requests >= self.requests:
            raise Stopped("the budget is spent")

    def add(self, usage):
        self.usage += usage


class Crew:
    """Runs agents in the project's checkout against the scripted model."""

    def __init__(self, project, model):
        self.model, self.repo, self.library = model, Repo(locate(project.root)), Library(project.root)
        self.config = Config(model="openai:scripted", base_url=model.url, retry_seconds=0.001)
        self.budget, self.agents = Budget(), None

    def configure(self, **settings):
        self.config = replace(self.config, **settings)

    def assignment(self, role=DEFAULT_ROLE, **options):
        if self.agents is None:
            self.models = Models(self.config)
            commands = CommandRunner(self.repo, self.config)
            self.agents = AgentRunner(self.repo, self.config, self.models, commands, self.library)
        role = load_role(self.library, role) if isinstance(role, str) else role
        options.setdefault("tree", FolderTree(self.repo, self.repo.root))
        return Assignment("Do the task.", role, parse_model(self.config.model), **options)

    async def run(self, *answers, conversation=None, **options):
        if answers:
            self.model.answer = turns(*answers)
        assignment = self.assignment(**options)
        self.conversation = conversation or Conversation()
        return await self.agents.run(assignment, self.conversation, self.budget)

    async def results(self, *calls, **options):
        """What the model is told when it makes these calls in one reply."""
        await self.run(list(calls), "done", **options)
        return self.model.requests[-1].results

    async def close(self):
        if self.agents:
            await self.agents.close()
            await self.models.close()
        self.repo.close()


@pytest.fixture
async def crew(project, model):
    project.commit({"a.py": "one = 1\ntwo = 2\n", "src/b.py": "three = 3\n", ".gitignore": ".env\n"}, "Begin")
    crew = Crew(project, model)
    yield crew
    await crew.close()
