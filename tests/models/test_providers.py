"""Each named provider, with its own paths and its own way to authenticate."""

import json
import os
import socket

import pytest

from bot.core.data.conversation import Conversation, Effort, Prompt, ToolResult, ToolSpec
from bot.core.errors import Refused, Stopped
from bot.core.secrets.redaction import clean_environment, redact
from bot.models.errors import ContextFull, Stalled
from bot.models.providers import PROVIDERS, Api
from tests.fakes.model import (
    call,
    context_full,
    costing,
    cut,
    disconnect,
    hang,
    status,
    stream_error,
    think,
    turns,
)

KEY, TOKEN = "key-0123456789", "login-token-0123456789"
CLAUDE, GEMINI = "claude-sonnet-4-6", "gemini-3.8-flash"
BEDROCK = f"bedrock:us.anthropic.{CLAUDE}"
CONVERSE = f"/model/us.anthropic.{CLAUDE}/converse-stream"
PROJECT = "projects/shop/locations/global/publishers"
AWS_LOGIN = {"AWS_ACCESS_KEY_ID": "AKIDEXAMPLE", "AWS_SECRET_ACCESS_KEY": "dummy-secret-0123456789"}
BEARER, LOGGED_IN = ("authorization", f"Bearer {KEY}"), ("authorization", f"Bearer {TOKEN}")
ANTHROPICS_OWN = {"ANTHROPIC_CUSTOM_HEADERS": "Authorization: private"}
ROUTES = [
    ("anthropic:x", {"ANTHROPIC_API_KEY": KEY}, "/v1/messages", BEARER),
    ("openai-chat:x", {"OPENAI_API_KEY": KEY}, "/v1/chat/completions", BEARER),
    ("azure:mine", {"AZURE_OPENAI_API_KEY": KEY}, "/openai/v1/chat/completions", BEARER),
    ("azure:gpt-6.2-sol", {}, "/openai/v1/responses", LOGGED_IN),
    ("azure-responses:mine", {"AZURE_OPENAI_AD_TOKEN": KEY}, "/openai/v1/responses", BEARER),
    (
        "azure:mine",
        {"AZURE_OPENAI_API_KEY": KEY, "OPENAI_API_VERSION": "2024-10-21"},
        "/openai/deployments/mine/chat/completions?api-version=2024-10-21",
        ("api-key", KEY),
    ),
    (BEDROCK, {"AWS_BEARER_TOKEN_BEDROCK": KEY}, CONVERSE, BEARER),
    (BEDROCK, AWS_LOGIN, CONVERSE, ("authorization", "AWS4-HMAC-SHA256 Credential=AKIDEXAMPLE/")),
    (f"google:{GEMINI}", {"GEMINI_API_KEY": KEY}, f"/v1beta/models/{GEMINI}:", ("x-goog-api-key", KEY)),
    (f"google-cloud:{GEMINI}", {}, f"/v1beta1/{PROJECT}/google/models/{GEMINI}:", LOGGED_IN),
    (f"google-cloud:{CLAUDE}", ANTHROPICS_OWN, f"/v1/{PROJECT}/anthropic/models/{CLAUDE}:", LOGGED_IN),
    *(
        (f"{name}:maker/x", {each.key_variables[0]: KEY}, "/v1/chat/completions", BEARER)
        for name, each in PROVIDERS.items()
        if each.api in (Api.COMPATIBLE, Api.PLAIN_CHAT)
    ),
]
CLOUDS = [BEDROCK, f"google:{GEMINI}"]


@pytest.fixture(autouse=True)
def nothing_else_is_contacted(home, monkeypatch):
    """Any request to another host, such as telemetry, would arrive at this proxy."""
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        for name in ("HTTP_PROXY", "HTTPS_PROXY", "OTEL_EXPORTER_OTLP_ENDPOINT"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{proxy.getsockname()[1]}")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        yield
        proxy.setblocking(False)
        with pytest.raises(BlockingIOError):
            proxy.accept()


@pytest.fixture
def logins(tmp_path, monkeypatch):
    """What `gcloud auth application-default login` and `az login` leave behind."""
    google = {"type": "authorized_user", "client_id": "c", "client_secret": "s", "refresh_token": "r"}
    (tmp_path / "adc.json").write_text(
        json.dumps(google | {"token": TOKEN, "expiry": "2099-01-01T00:00:00Z"})
    )
    (tmp_path / "az").write_text(
        f"#!/bin/sh\necho '{json.dumps({'accessToken': TOKEN, 'expires_on': 2**32})}'"
    )
    (tmp_path / "az").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "adc.json"))
    monkeypatch.setenv("GOOGLE_CLOUD_PROJECT", "shop")


@pytest.fixture
def reach(connect, model, monkeypatch):
    """Connects by the provider's own URL variable."""

    def reach(name, variables=None, **settings):
        provider = PROVIDERS[name.partition(":")[0]]
        url = model.url.removesuffix("/v1") if provider.extra else model.url
        variables = {provider.key_variables[0]: KEY} if variables is None else variables
        for variable, value in {provider.url_variable: url, "AWS_REGION": "us-east-1", **variables}.items():
            monkeypatch.setenv(variable, value)
        return connect(name, **{"base_url": None, **settings})

    return reach


@pytest.mark.parametrize(("name", "variables", "path", "header"), ROUTES)
async def test_a_tool_call_and_its_result(reach, model, logins, tmp_path, name, variables, path, header):
    model.answer = turns([think("Hm."), call("read", path="é.py")], costing(1000, 50, "Done.", cached=900))
    client = reach(name, variables, debug_log=str(tmp_path / "log"))
    tool = ToolSpec("read", "Reads.", {"type": "object", "properties": {"path": {"type": "string"}}})
    conversation = Conversation("Be brief.", [tool], [Prompt("Read it.")])

    first = await client.ask(conversation)
    conversation.messages += [first, ToolResult(first.calls[0].id, "the text")]
    second = await client.ask(conversation)

    assert [(each.name, json.loads(each.arguments)) for each in first.calls] == [("read", {"path": "é.py"})]
    assert (second.text, second.usage.tokens) == ("Done.", 1050)
    request = model.requests[1]
    assert (request.system, request.tools, request.results) == ("Be brief.", ["read"], ["the text"])
    assert request.path.startswith(path)
    assert request.headers[header[0]].startswith(header[1])
    log = (tmp_path / "log").read_text()
    assert [word in log for word in ("Read it.", "Done.", KEY, TOKEN, "AKID")] == [True] * 2 + [False] * 3
    secrets = {value for variable, value in variables.items() if "VERSION" not in variable}
    assert secrets.isdisjoint(clean_environment().values())
    assert "GOOGLE_APPLICATION_CREDENTIALS" not in clean_environment()
    assert KEY not in secrets or KEY not in redact(f"with {KEY}")


@pytest.mark.parametrize("name", [BEDROCK, "azure:x", f"google-cloud:{GEMINI}", f"google-cloud:{CLAUDE}"])
async def test_a_url_that_gets_no_key_gets_no_login_either(reach, model, logins, name):
    await reach(name, AWS_LOGIN, base_url=model.url.removesuffix("/v1"), send_key=False).ask()
    assert not any(word in str(model.requests[0].headers) for word in (TOKEN, "AKID"))


@pytest.mark.parametrize("name", ["anthropic:x", "openai:x", f"google-cloud:{CLAUDE}"])
async def test_a_url_that_gets_no_key_gets_no_custom_header_either(reach, model, name):
    headers = "X-Gate: private\nAuthorization: private\nx-api-key: private"
    variables = dict.fromkeys(("ANTHROPIC_CUSTOM_HEADERS", "OPENAI_CUSTOM_HEADERS"), headers)
    url = model.url if name == "openai:x" else model.url.removesuffix("/v1")
    await reach(name, variables, base_url=url, send_key=False).ask()
    assert "private" not in str(model.requests[0].headers)


async def test_openais_own_headers_go_to_no_other_provider(reach, model):
    variables = {
        "OPENAI_ORG_ID": "private",
        "OPENAI_CUSTOM_HEADERS": "X-Gate: private\nAuthorization: private",
    }
    await reach("ollama:x", variables | {"OPENAI_API_KEY": "private"}).ask()
    assert "private" not in str(model.requests[0].headers)


@pytest.mark.parametrize(
    ("name", "advice"),
    [(BEDROCK, "log in to AWS"), (f"google-cloud:{GEMINI}", "gcloud auth"), ("azure:x", "az login")],
)
async def test_a_missing_login_stops_the_run_and_says_how_to_log_in(reach, model, tmp_path, name, advice):
    with pytest.raises(Stopped, match=advice):
        await reach(name, {"PATH": str(tmp_path)}).ask()
    assert model.requests == []


async def test_azure_needs_its_endpoint(connect):
    client = connect("azure:x", base_url=None)
    with pytest.raises(Refused, match="AZURE_OPENAI_ENDPOINT is not set"):
        client.models.require(client.name)


@pytest.mark.parametrize("name", CLOUDS)
async def test_faults_are_told_apart_in_each_clouds_own_words(reach, model, name):
    passing = [status(429), status(500), disconnect(), cut(), cut(cleanly=True), stream_error(), "whole"]
    waiting = [*passing, context_full(), hang(), hang(after="the start"), status(401)]
    model.answer, client = lambda request: waiting.pop(0), reach(name)
    assert (await client.ask(effort=Effort.HIGH)).text == "whole"
    assert [request.effort for request in model.requests] == ["high"] * len(passing)
    with pytest.raises(ContextFull):
        await client.ask()
    for _ in range(2):
        with pytest.raises(Stalled):
            await client.ask(stall_seconds=0.5)
    with pytest.raises(Stopped, match=client.name.provider.key_variables[0]):
        await client.ask()


@pytest.mark.parametrize("name", CLOUDS)
async def test_a_clouds_redirect_is_not_followed(reach, model, name):
    model.answer = lambda request: status(307, location=model.url.removesuffix("/v1") + request.path)
    with pytest.raises(Stopped, match="307"):
        await reach(name).ask()
    assert len(model.requests) == 1


async def test_a_key_that_needs_a_workspace_stops_the_run_until_one_is_named(reach, model):
    refusal = status(
        400, "anthropic-workspace-id is required when authenticating with an identity-linked key"
    )
    model.answer = lambda request: request.headers.get("anthropic-workspace-id", refusal)
    with pytest.raises(Stopped, match="Set ANTHROPIC_WORKSPACE_ID"):
        await reach("anthropic:x").ask()
    variables = {"ANTHROPIC_WORKSPACE_ID": "wrkspc_1"}
    assert (await reach("anthropic:x", variables).ask()).text == "wrkspc_1"


@pytest.mark.parametrize("name", ["openai-responses:gpt-6.2-sol", "google:gemini-3.8-flash"])
async def test_flex_is_asked_for_and_costs_half(reach, model, name):
    model.answer = lambda request: costing(1000, 100)
    full, half = [(await reach(name, flex=flex).ask()).usage.cost_usd for flex in (False, True)]
    assert ['"flex"' in json.dumps(request.body) for request in model.requests] == [False, True]
    assert half == pytest.approx(full / 2)


async def test_a_model_without_flex_goes_on_at_its_full_price(reach, model):
    refusal = status(400, "Invalid service_tier argument")
    model.answer = lambda request: refusal if "service_tier" in request.body else costing(1000, 100)
    client = reach("openai:gpt-6.2-sol", flex=True)
    costs = [(await each.ask()).usage.cost_usd for each in (client, client, reach("openai:gpt-6.2-sol"))]
    assert (len(set(costs)), len(model.requests)) == (1, 4)
