import pytest

from bot.core.data.conversation import Effort
from bot.models.profiles import choose_effort, find_profile
from tests.fakes.model import status


@pytest.mark.parametrize(
    ("name", "asked", "sent"),
    [
        ("claude-opus-5-6", "xhigh", "xhigh"),
        ("claude-sonnet-4-6", "xhigh", "max"),
        ("anthropic/claude-opus-4.5", "max", "high"),
        ("claude-haiku-4-5-20251001", "low", None),
        ("gpt-4.1", "high", None),
        ("gpt-5-2025-08-07", "max", "high"),
        ("gpt-5-pro", "low", "high"),
        ("gpt-5.4-mini", "max", "xhigh"),
        ("gpt-6.2-sol", "max", "max"),
        ("qwen3:8b", "xhigh", "high"),
    ],
)
def test_a_tier_not_offered_becomes_the_next_stronger_or_the_strongest(name, asked, sent):
    assert choose_effort(Effort(asked), find_profile(name).efforts) == sent


async def test_effort_is_sent_only_when_asked_for(client, model):
    await client.ask(effort=Effort.MEDIUM)
    await client.ask()
    assert [request.effort for request in model.requests] == ["medium", None]


async def test_a_tier_that_the_server_rejects_is_not_sent_again(connect, model):
    model.answer = lambda request: status(400, "Unsupported: reasoning_effort") if request.effort else "ok"
    client = connect()
    assert [(await client.ask(effort=Effort.MEDIUM)).text for _ in range(2)] == ["ok", "ok"]
    assert [request.effort for request in model.requests] == ["medium", "high", "low", None, None]


async def test_the_output_limit_is_one_that_the_model_takes(connect, model):
    client = connect("anthropic:claude-opus-4-1")
    await client.ask()
    await client.ask(model="claude-sonnet-5-6")
    assert [request.body["max_tokens"] for request in model.requests] == [32_000, 64_000]
