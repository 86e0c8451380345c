"""Prompt caching, under the rules in tests/fakes/model_cache.py."""

import asyncio
from itertools import pairwise

import pytest

from bot.core.data.conversation import Conversation, Prompt, ToolResult, ToolSpec
from bot.core.data.usage import Usage
from tests.fakes.model import call, delay, status

TOOLS = [ToolSpec("read", "Reads.", {"type": "object", "properties": {}})]
SYSTEM, CODE = "A convention of the project. " * 700, "value = old(1)\n" * 1500
MODELS = [
    "anthropic:claude-sonnet-5-6",
    "bedrock:us.anthropic.claude-sonnet-4-6",
    "openrouter:anthropic/claude-sonnet-4.6",
    "openrouter:openai/gpt-5.6-sol",
    "openai-responses:gpt-6.2-sol",
    "openai-responses:gpt-5.5",
    "azure:gpt-6.2-sol",
    "google:gemini-3.8-flash",
]


@pytest.fixture(params=MODELS)
def cached(request, connect, model, monkeypatch):
    monkeypatch.setenv("AWS_REGION", "us-east-1")
    is_cloud = request.param.startswith(("bedrock", "azure", "google"))
    return connect(request.param, base_url=model.url.removesuffix("/v1" * is_cloud), send_key=False)


def finder(code, lens):
    return Conversation(SYSTEM, TOOLS, [Prompt(f"{code}Your lens is {lens}.", len(code))])


async def test_siblings_that_start_together_pay_once_for_what_they_share(cached, model):
    model.answer = lambda request: delay(0.05)
    finders = [finder(f"{unit}\n{CODE}", lens) for unit in "ab" for lens in "xyz"]
    usage = sum((reply.usage for reply in await asyncio.gather(*map(cached.ask, finders))), Usage())
    assert usage.input_tokens - usage.cache_read_tokens < 1.2 * (len(SYSTEM) + 2 * len(CODE)) / 4
    assert model.requests[0].prompt == finders[0].messages[0].text


async def test_a_later_turn_reads_the_earlier_ones_even_after_many_calls(cached, model):
    model.answer = lambda request: [call("read")] * 12
    conversation = Conversation(SYSTEM, TOOLS, [Prompt(CODE)])
    replies = []
    for _ in range(3):
        replies.append(await cached.ask(conversation))
        conversation.messages += [replies[-1], *(ToolResult(c.id, CODE[:2000]) for c in replies[-1].calls)]
    for earlier, later in pairwise(replies):
        assert later.usage.cache_read_tokens > 0.95 * earlier.usage.input_tokens


async def test_when_the_first_request_fails_another_takes_its_place(connect, model):
    model.answer = lambda request: status(400) if len(model.requests) == 1 else delay(0.05)
    client = connect(MODELS[0])
    _, *replies = await asyncio.gather(
        *(client.ask(finder(CODE, n)) for n in range(4)), return_exceptions=True
    )
    assert sorted(reply.usage.cache_read_tokens > 0 for reply in replies) == [False, True, True]


async def test_a_prefix_below_the_models_minimum_is_not_cached(connect):
    client = connect("anthropic:claude-haiku-4-5")
    replies = [await client.ask(Conversation(SYSTEM[:8000], TOOLS, [Prompt("Go.")])) for _ in range(2)]
    assert [reply.usage.cache_read_tokens + reply.usage.cache_write_tokens for reply in replies] == [0, 0]
