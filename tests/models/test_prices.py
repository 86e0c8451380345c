import pytest

from bot.core.data.usage import Usage
from bot.core.settings.config import Config
from bot.models.names import parse_model
from bot.models.pool import Models
from tests.fakes.model import costing


def cost(name, usage, url=None):
    return Models(Config(model=name, base_url=url)).cost(parse_model(name), usage)


def test_cached_tokens_have_their_own_prices():
    usage = Usage(1, input_tokens=10_000, output_tokens=1000, cache_read_tokens=6000, cache_write_tokens=3000)
    dollars = (1000 * 3 + 6000 * 0.3 + 3000 * 3.75 + 1000 * 15) / 1e6
    assert cost("anthropic:claude-sonnet-4-6", usage) == pytest.approx(dollars)


def test_many_short_requests_are_not_priced_as_one_long_one():
    one = cost("openai:gpt-5.5", Usage(1, 10_000, 100))
    assert cost("openai:gpt-5.5", Usage(1000, 10_000_000, 100_000)) == pytest.approx(1000 * one)


def test_a_known_host_has_its_own_prices():
    assert cost("openai:deepseek-chat", Usage(1, 1000, 1000), "https://api.deepseek.com/v1") > 0


@pytest.mark.parametrize(
    ("name", "url"),
    [
        ("openai:gpt-99", None),
        ("openai:gpt-oss-20b", "http://localhost:1/v1"),
        ("openai:x", "https://x.example"),
    ],
)
def test_an_unknown_price_is_none_and_not_zero(name, url):
    assert cost(name, Usage(1, 1000, 1000), url) is None


async def test_a_reply_carries_its_cost(connect, model):
    model.answer = lambda request: costing(1000, 100)
    client = connect("openai:gpt-4.1")
    assert (await client.ask()).usage.cost_usd == pytest.approx((1000 * 2 + 100 * 8) / 1e6)
    assert (await client.ask(model="scripted")).usage.cost_usd is None
