import pytest

from bot.core.data.conversation import Conversation, Prompt
from bot.core.settings.config import Config
from bot.models.names import parse_model
from bot.models.pool import Models


class Client:
    """A run's models, pointed at the scripted server."""

    def __init__(self, config):
        self.name = parse_model(config.model)
        self.models = Models(config)

    async def ask(self, conversation="hello", *, model=None, **options):
        if isinstance(conversation, str):
            conversation = Conversation(messages=[Prompt(conversation)])
        return await self.models.reply(
            parse_model(model or str(self.name), self.name), conversation, **options
        )


@pytest.fixture
async def connect(model):
    clients = []

    def connect(name="openai:scripted", **settings):
        settings = {"model": name, "base_url": model.url, "retry_seconds": 0.0002, **settings}
        clients.append(Client(Config(**settings)))
        return clients[-1]

    yield connect
    for client in clients:
        await client.models.close()


@pytest.fixture(params=["openai", "openai-responses", "anthropic"])
def provider(request):
    return request.param


@pytest.fixture
def client(connect, provider):
    """One for each wire format."""
    return connect(f"{provider}:scripted")
