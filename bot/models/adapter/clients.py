"""Creates pydantic-ai's model for each kind of provider. Only the SDK in use is imported."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import httpx2
from pydantic_ai.models import Model, infer_model
from pydantic_ai.providers import infer_provider_class

from bot.core.secrets.redaction import register_secret
from bot.models.adapter.traffic import CONNECT_SECONDS, READ_SECONDS, current_exchange
from bot.models.endpoints import Endpoint
from bot.models.names import ModelName
from bot.models.profiles import find_profile
from bot.models.providers import OPENAI, Api, read_variable

if TYPE_CHECKING:
    from openai import AsyncOpenAI
    from pydantic_ai.providers import Provider as LibraryProvider

NO_KEY = "none"
"""The SDKs demand a key, and without one would look for the user's other credentials."""
AZURE_SCOPE = "https://cognitiveservices.azure.com/.default"
GOOGLE_SCOPE = "https://www.googleapis.com/auth/cloud-platform"
MAX_CONNECTIONS = 128
_HAVE_OWN_MODEL_CLASS = ("cerebras", "openrouter", "zai")


def create_model(name: ModelName, endpoint: Endpoint, http: httpx2.AsyncClient) -> Model:
    """Create the model. This may read a cloud's credentials, so it belongs on a thread."""
    match endpoint.provider.api:
        case Api.ANTHROPIC:
            return _create_anthropic(name, endpoint, http)
        case Api.AZURE:
            return _create_azure(name, endpoint, http)
        case Api.BEDROCK:
            return _create_bedrock(name, endpoint)
        case Api.VERTEX if name.name.startswith("claude"):
            return _create_claude_on_vertex(name, endpoint, http)
        case Api.GEMINI | Api.VERTEX:
            return _create_gemini(name, endpoint, http)
        case Api.OPENAI | Api.COMPATIBLE | Api.PLAIN_CHAT:
            return _create_openai_compatible(name, endpoint, http)


def _describe_connection(url: str, http: httpx2.AsyncClient) -> dict[str, Any]:
    """Return the arguments that OpenAI's and Anthropic's clients have in common."""
    base, _, query = url.partition("?")  # The SDKs would put a request's path after it.
    return {
        "base_url": base or None,
        "default_query": dict(httpx2.QueryParams(query)),
        "http_client": http,
        "max_retries": 0,
    }


def _create_anthropic(name: ModelName, endpoint: Endpoint, http: httpx2.AsyncClient) -> Model:
    from anthropic import AsyncAnthropic, omit
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    arguments = _describe_connection(endpoint.url, http)
    credential = "auth_token" if endpoint.key_variable == "ANTHROPIC_AUTH_TOKEN" else "api_key"
    arguments[credential] = endpoint.key or NO_KEY
    if endpoint.key and (workspace := read_variable("ANTHROPIC_WORKSPACE_ID")):
        arguments["default_headers"] = {"anthropic-workspace-id": workspace}
    if not endpoint.may_authenticate:
        arguments["default_headers"] = {
            header: NO_KEY if header.lower() == "x-api-key" else omit
            for header in _list_header_names("ANTHROPIC_CUSTOM_HEADERS")
        }
    return AnthropicModel(name.name, provider=AnthropicProvider(anthropic_client=AsyncAnthropic(**arguments)))


def _create_openai_compatible(name: ModelName, endpoint: Endpoint, http: httpx2.AsyncClient) -> Model:
    from openai import AsyncOpenAI

    client = AsyncOpenAI(
        api_key=endpoint.key or NO_KEY,
        default_headers=_omit_openai_headers(endpoint),
        **_describe_connection(endpoint.url, http),
    )
    responses = name.prefix == "openai-responses" or (name.prefix == "openai" and endpoint.official)
    known = endpoint.operator.name if endpoint.operator.api is Api.COMPATIBLE and not responses else "openai"
    provider_class: Any = infer_provider_class(known)
    provider = provider_class(openai_client=client)
    if known in _HAVE_OWN_MODEL_CLASS:
        return infer_model(f"{known}:{name.name}", lambda _: provider)
    return _create_openai_model(name, provider, responses)


def _omit_openai_headers(endpoint: Endpoint) -> dict[str, Any]:
    """OpenAI's client adds headers from OPENAI_* variables, and those are not for other providers."""
    from openai import omit

    if endpoint.provider == OPENAI and endpoint.may_authenticate:
        return {}
    custom = _list_header_names("OPENAI_CUSTOM_HEADERS")
    headers: dict[str, Any] = dict.fromkeys(("OpenAI-Organization", "OpenAI-Project", *custom), omit)
    for name in headers:
        if name.lower() == "authorization":
            headers[name] = f"Bearer {endpoint.key or NO_KEY}"
    return headers


def _list_header_names(variable: str) -> list[str]:
    """List the headers that an SDK would add from a variable. They often hold a gateway's key."""
    return [line.partition(":")[0].strip() for line in read_variable(variable).splitlines()]


def _create_openai_model(name: ModelName, provider: "LibraryProvider[AsyncOpenAI]", responses: bool) -> Model:
    from pydantic_ai.models.openai import OpenAIResponsesModel
    from pydantic_ai.profiles.openai import OpenAIModelProfile

    from bot.models.adapter.chat_servers import LenientChatModel

    if responses:
        # A deployment or a gateway can have any name, so reasoning is asked for unless there can be none.
        reasons = bool(find_profile(name.name).efforts)
        profile = OpenAIModelProfile(openai_supports_encrypted_reasoning_content=reasons)
        return OpenAIResponsesModel(name.name, provider=provider, profile=profile)
    # A gateway may pass tools on to Responses, so it is for the server to refuse them.
    profile = OpenAIModelProfile(openai_chat_function_tools_require_reasoning_off=False)
    return LenientChatModel(name.name, provider=provider, profile=profile)


def _create_azure(name: ModelName, endpoint: Endpoint, http: httpx2.AsyncClient) -> Model:
    """Use Azure's v1 API, unless OPENAI_API_VERSION asks for a dated one."""
    from openai import AsyncAzureOpenAI, AsyncOpenAI
    from pydantic_ai.providers.azure import AzureProvider
    from pydantic_ai.providers.openai import OpenAIProvider

    arguments = _describe_connection(endpoint.url, http)
    arguments["default_headers"] = _omit_openai_headers(endpoint)
    url = arguments.pop("base_url").rstrip("/")
    secret = _log_in_to_azure() if endpoint.uses_login else endpoint.key or NO_KEY
    client: Any
    if url.endswith("/v1") or not (version := read_variable("OPENAI_API_VERSION")):
        base = url if url.endswith("/v1") else f"{url.removesuffix('/openai')}/openai/v1"
        client = AsyncOpenAI(base_url=base, api_key=secret, **arguments)
    else:
        is_token = endpoint.key_variable == "AZURE_OPENAI_AD_TOKEN"
        kind = "azure_ad_token_provider" if callable(secret) else "azure_ad_token" if is_token else "api_key"
        arguments[kind] = secret
        client = AsyncAzureOpenAI(azure_endpoint=url, api_version=version, **arguments)
    needs_responses = (OpenAIProvider.model_profile(name.name) or {}).get(
        "openai_chat_function_tools_require_reasoning_off"
    )
    responses = name.prefix == "azure-responses" or bool(needs_responses)
    return _create_openai_model(name, AzureProvider(openai_client=client), responses)


def _log_in_to_azure() -> Callable[[], Awaitable[str]]:
    """Return a source of Microsoft Entra tokens. The first is fetched now, so that a failure shows early."""
    from azure.identity import DefaultAzureCredential, get_bearer_token_provider

    source = get_bearer_token_provider(DefaultAzureCredential(), AZURE_SCOPE)

    def fetch_token() -> str:
        register_secret(token := source())
        return token

    fetch_token()
    return partial(asyncio.to_thread, fetch_token)


def _create_bedrock(name: ModelName, endpoint: Endpoint) -> Model:
    import boto3
    from botocore import UNSIGNED
    from botocore.config import Config
    from botocore.exceptions import NoCredentialsError
    from pydantic_ai.models.bedrock import BedrockConverseModel
    from pydantic_ai.providers.bedrock import BedrockProvider

    session = boto3.Session(region_name=read_variable("AWS_REGION") or None)
    if endpoint.uses_login:
        if (credentials := session.get_credentials()) is None:
            raise NoCredentialsError
        frozen = credentials.get_frozen_credentials()
        for secret in filter(None, (frozen.secret_key, frozen.token)):
            register_secret(secret)
    config = Config(
        connect_timeout=CONNECT_SECONDS,
        read_timeout=READ_SECONDS,
        retries={"total_max_attempts": 1},
        max_pool_connections=MAX_CONNECTIONS,
        signature_version="v4" if endpoint.uses_login else UNSIGNED,
    )
    client = session.client("bedrock-runtime", config=config, endpoint_url=endpoint.url or None)

    def before_send(request: Any, **_: object) -> None:
        if endpoint.key:
            request.headers["Authorization"] = f"Bearer {endpoint.key}"
        current_exchange.get().record_request(request.url, request.headers, request.body)

    client.meta.events.register("before-send.bedrock-runtime", before_send)
    return BedrockConverseModel(name.name, provider=BedrockProvider(bedrock_client=client))


def _create_gemini(name: ModelName, endpoint: Endpoint, http: httpx2.AsyncClient) -> Model:
    from pydantic_ai.models.google import GoogleModel
    from pydantic_ai.providers.google import GoogleProvider
    from pydantic_ai.providers.google_cloud import GoogleCloudProvider

    provider_class = GoogleProvider if endpoint.provider.api is Api.GEMINI else GoogleCloudProvider
    login = _log_in_to_google() if endpoint.uses_login else {"api_key": endpoint.key or NO_KEY}
    provider = provider_class(http_client=http, base_url=endpoint.url or None, **login)
    return GoogleModel(name.name, provider=provider)


def _create_claude_on_vertex(name: ModelName, endpoint: Endpoint, http: httpx2.AsyncClient) -> Model:
    from anthropic import AsyncAnthropicVertex, omit
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    arguments = _describe_connection(endpoint.url and f"{endpoint.url.removesuffix('/v1')}/v1", http)
    arguments["default_headers"] = dict.fromkeys(_list_header_names("ANTHROPIC_CUSTOM_HEADERS"), omit)
    if endpoint.may_authenticate:  # Vertex takes no API key for Claude.
        login = _log_in_to_google()
        arguments |= {"credentials": login["credentials"], "project_id": login["project"]}
    else:
        arguments |= {"access_token": NO_KEY, "project_id": NO_KEY}
    client = AsyncAnthropicVertex(region=_choose_google_location(), **arguments)
    return AnthropicModel(name.name, provider=AnthropicProvider(anthropic_client=client))


def _log_in_to_google() -> dict[str, Any]:
    """Return the application default credentials, with the project and the location to use them in."""
    import google.auth

    credentials, project = google.auth.default(scopes=[GOOGLE_SCOPE])
    if not (project := read_variable("GOOGLE_CLOUD_PROJECT") or project):
        raise LookupError("GOOGLE_CLOUD_PROJECT is not set")
    return {"credentials": credentials, "project": project, "location": _choose_google_location()}


def _choose_google_location() -> str:
    return read_variable("GOOGLE_CLOUD_LOCATION") or "global"
