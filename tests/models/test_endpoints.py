import pytest

from bot.core.errors import AgentFailed, Refused, Stopped
from bot.core.settings.config import Config
from bot.models.endpoints import format_install_command, resolve_endpoint
from bot.models.names import parse_model
from bot.models.providers import ANTHROPIC, OLLAMA, OPENAI
from tests.fakes.model import ModelServer, status


@pytest.mark.parametrize(
    ("url", "official", "operator"),
    [
        (None, True, "openai"),
        ("https://eu.api.openai.com/v1/", True, "openai"),
        ("https://api.openai.com.example/v1", False, "openai"),
        ("https://openrouter.ai/api/v1", False, "openrouter"),
        ("http://localhost:11434/v1", False, "openai"),
    ],
)
def test_the_url_tells_who_answers(url, official, operator):
    endpoint = resolve_endpoint(OPENAI, Config(model="openai:x", base_url=url))
    assert (endpoint.official, endpoint.operator.name) == (official, operator)


def test_the_base_url_is_for_the_main_models_provider_alone():
    config = Config(model="openai:x", base_url="http://localhost:1/v1")
    assert resolve_endpoint(ANTHROPIC, config).url == "https://api.anthropic.com"


def test_a_local_port_that_the_user_did_not_name_gets_no_key(monkeypatch):
    monkeypatch.setenv("OLLAMA_API_KEY", "for-the-hosted-service")
    assert resolve_endpoint(OLLAMA, Config()).key == ""


async def test_a_base_urls_query_comes_after_the_whole_path(connect, model, provider):
    model.answer = lambda request: "ok"
    assert (await connect(f"{provider}:x", base_url=f"{model.url}?api-version=1").ask()).text == "ok"
    with pytest.raises(Stopped, match=r"POST /absent/[\w/]+\?api-version=1\)"):
        await connect(f"{provider}:x", base_url=model.url.replace("v1", "absent?api-version=1")).ask()


async def test_each_provider_gets_only_its_own_key(connect, model, monkeypatch):
    with ModelServer() as other:
        model.key, other.key = "key-for-openai", "key-for-anthropic"
        monkeypatch.setenv("OPENAI_API_KEY", f"{model.key}\r\n")
        monkeypatch.setenv("ANTHROPIC_API_KEY", other.key)
        monkeypatch.setenv("ANTHROPIC_BASE_URL", other.url.removesuffix("/v1"))
        client = connect()
        await client.ask(model="small")
        await client.ask(model="anthropic:large")
    assert [(request.wire, request.model) for request in model.requests] == [("chat", "small")]
    assert [(request.wire, request.model) for request in other.requests] == [("messages", "large")]
    assert other.key not in str(model.requests[0].headers)
    assert model.key not in str(other.requests[0].headers)


async def test_the_flag_wins_over_the_sdks_url_variable(connect, model, monkeypatch):
    with ModelServer() as other:
        monkeypatch.setenv("OPENAI_BASE_URL", other.url)
        await connect().ask("by flag")
        await connect(base_url=None).ask("by variable")
    assert [model.requests[0].prompt, other.requests[0].prompt] == ["by flag", "by variable"]


async def test_an_anthropic_auth_token_goes_as_a_bearer(connect, model, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "gateway-token")
    await connect("anthropic:x").ask()
    assert model.requests[0].headers["authorization"] == "Bearer gateway-token"


async def test_a_redirect_is_not_followed(client, model):
    with ModelServer() as other:
        model.answer = lambda request: status(307, location=f"{other.url}/messages")
        with pytest.raises(Stopped, match="307"):
            await client.ask()
    assert other.requests == other.errors == []


async def test_a_missing_key_is_refused_up_front_and_fails_only_a_call_that_needs_it(connect):
    client = connect()
    client.models.require(client.name)
    with pytest.raises(Refused, match="ANTHROPIC_API_KEY is not set"):
        client.models.require(parse_model("anthropic:x"))
    with pytest.raises(AgentFailed, match="ANTHROPIC_API_KEY is not set"):
        await client.ask(model="anthropic:x")


async def test_a_garbled_key_is_refused_without_showing_it(connect, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "first-half\nsecond-half")
    client = connect()
    with pytest.raises(Refused, match="line break") as refused:
        client.models.require(client.name)
    assert "half" not in str(refused.value)


@pytest.mark.parametrize("url", ["localhost:11434", "ftp://localhost", "http://", "http://localhost:port"])
def test_a_malformed_url_is_refused(url):
    with pytest.raises(Refused, match="--base-url is not"):
        resolve_endpoint(OPENAI, Config(model="openai:x", base_url=url))


@pytest.mark.parametrize(
    ("origin", "source"),
    [
        ('{"url": "https://h/bot", "vcs_info": {"vcs": "git", "commit_id": "abc"}}', "git+https://h/bot@abc"),
        ('{"url": "file:///src/bot", "dir_info": {}}', "file:///src/bot"),
    ],
)
def test_an_extra_is_installed_from_where_wf_bot_came(origin, source):
    assert format_install_command(["google", "azure"], origin).endswith(f" 'wf-bot[azure,google] @ {source}'")
