import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.core.errors import Refused
from bot.core.settings.config import Config
from bot.models.names import ModelName, choose_model, parse_model
from bot.models.pool import Models
from bot.models.providers import PROVIDERS


@given(st.sampled_from(sorted(PROVIDERS)), st.text(min_size=1).map(str.strip).filter(bool))
def test_a_printed_name_parses_back(provider, name):
    assert parse_model(str(ModelName(provider, name))) == ModelName(provider, name)


def test_a_bare_name_takes_the_default_provider_even_with_a_colon():
    default = ModelName("openai", "main")
    assert parse_model("qwen3:8b", default) == ModelName("openai", "qwen3:8b")
    assert parse_model(" Anthropic: claude ", default) == ModelName("anthropic", "claude")


@pytest.mark.parametrize("text", ["", "gpt-5", "openai:", "qwen3:8b"])
def test_a_name_without_a_known_provider_is_refused(text):
    with pytest.raises(Refused, match="PROVIDER:NAME"):
        parse_model(text)


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_a_key_alone_picks_a_default_that_exists_and_has_a_price(provider, monkeypatch):
    from anthropic.types import Model
    from openai.types import ChatModel

    monkeypatch.setenv("ANTHROPIC_API_KEY", "")
    monkeypatch.setenv(f"{provider.upper()}_API_KEY", "a-made-up-key")
    name = choose_model(Config())
    assert name.prefix == provider
    assert repr(name.name) in f"{Model} {ChatModel}"
    assert Models(Config()).has_price(name)


def test_no_key_means_no_model():
    assert choose_model(Config()) is None


def test_a_base_url_never_gets_a_guessed_providers_key(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "a-made-up-key")
    with pytest.raises(Refused, match="--model"):
        choose_model(Config(base_url="http://127.0.0.1:1/v1"))


def test_only_the_sdk_in_use_is_imported_and_only_for_a_request(model):
    script = f"""
import asyncio, sys
from bot.core.settings.config import Config
from bot.core.data.conversation import Conversation, Prompt
from bot.models.names import parse_model
from bot.models.pool import Models
def show(): print(sorted({{"openai", "anthropic", "pydantic_ai", "boto3", "google"}} & set(sys.modules)))
name = parse_model("openai:scripted")
models = Models(Config(model=str(name), base_url={model.url!r}))
models.require(name), models.has_price(name), show()
asyncio.run(models.reply(name, Conversation(messages=[Prompt("hello")]))), show()
"""
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert printed.stdout.splitlines() == ["[]", "['openai', 'pydantic_ai']"]
