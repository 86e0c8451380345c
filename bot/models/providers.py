"""The providers, under the names that pydantic-ai gives them, and the variables that configure each."""

import os
from dataclasses import dataclass
from enum import Enum, auto


class Api(Enum):
    """The kind of client that reaches a provider."""

    ANTHROPIC = auto()
    OPENAI = auto()
    COMPATIBLE = auto()
    """OpenAI's Chat Completions, with the differences that pydantic-ai knows for this provider."""
    PLAIN_CHAT = auto()
    """OpenAI's Chat Completions, where pydantic-ai would need the provider's own SDK."""
    AZURE = auto()
    BEDROCK = auto()
    GEMINI = auto()
    VERTEX = auto()


@dataclass(frozen=True)
class Provider:
    """A service or a program whose API serves models."""

    name: str
    api: Api
    url: str
    """The default URL. It is empty where it depends on the user's account, region or machine."""
    url_variable: str
    key_variables: tuple[str, ...]
    price_list: str | None = None
    """The provider's id in genai-prices."""
    flex: bool = False
    """Whether it has a cheaper tier for requests that can wait."""
    extra: str | None = None
    """The extra of wf-bot that installs its SDK."""
    default_model: str | None = None

    @property
    def is_cloud(self) -> bool:
        """Whether its SDK can find credentials other than a key, such as those of an OIDC login."""
        return self.api in (Api.AZURE, Api.BEDROCK, Api.VERTEX)

    def key_variable(self) -> str | None:
        """Return the name of the variable that holds a key. CI sets a missing secret to the empty string."""
        return next((name for name in self.key_variables if read_variable(name)), None)


def read_variable(*names: str) -> str:
    """Return the first of these environment variables that is not blank, or else the empty string."""
    return next(filter(None, (os.environ.get(name, "").strip() for name in names)), "")


def _describe_compatible(
    name: str, url: str, price_list: str | None = None, api: Api = Api.COMPATIBLE, flex: bool = False
) -> Provider:
    return Provider(
        name, api, url, f"{name.upper()}_BASE_URL", (f"{name.upper()}_API_KEY",), price_list, flex
    )


ANTHROPIC = Provider(
    "anthropic",
    Api.ANTHROPIC,
    "https://api.anthropic.com",
    "ANTHROPIC_BASE_URL",
    ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
    default_model="claude-sonnet-5-6",
)
OPENAI = Provider(
    "openai",
    Api.OPENAI,
    "https://api.openai.com/v1",
    "OPENAI_BASE_URL",
    ("OPENAI_API_KEY",),
    flex=True,
    default_model="gpt-6.2-sol",
)
AZURE = Provider(
    "azure",
    Api.AZURE,
    "",
    "AZURE_OPENAI_ENDPOINT",
    ("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN"),
    "azure",
    extra="azure",
)
BEDROCK = Provider(
    "bedrock",
    Api.BEDROCK,
    "",
    "AWS_ENDPOINT_URL_BEDROCK_RUNTIME",
    ("AWS_BEARER_TOKEN_BEDROCK",),
    "aws",
    flex=True,
    extra="bedrock",
)
GEMINI = Provider(
    "google",
    Api.GEMINI,
    "https://generativelanguage.googleapis.com",
    "GOOGLE_GEMINI_BASE_URL",
    ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
    "google",
    flex=True,
    extra="google",
)
VERTEX = Provider(
    "google-cloud",
    Api.VERTEX,
    "",
    "GOOGLE_VERTEX_BASE_URL",
    ("GOOGLE_API_KEY",),
    "google",
    flex=True,
    extra="google",
)
OPENROUTER = _describe_compatible("openrouter", "https://openrouter.ai/api/v1", "openrouter", flex=True)
OLLAMA = _describe_compatible("ollama", "http://localhost:11434/v1")
_OTHERS = (
    _describe_compatible("alibaba", "https://dashscope-intl.aliyuncs.com/compatible-mode/v1"),
    _describe_compatible("cerebras", "https://api.cerebras.ai/v1", "cerebras"),
    _describe_compatible("deepseek", "https://api.deepseek.com", "deepseek"),
    _describe_compatible("fireworks", "https://api.fireworks.ai/inference/v1", "fireworks"),
    _describe_compatible("groq", "https://api.groq.com/openai/v1", "groq", Api.PLAIN_CHAT),
    _describe_compatible("litellm", ""),
    _describe_compatible("moonshotai", "https://api.moonshot.ai/v1", "moonshotai"),
    _describe_compatible("nebius", "https://api.studio.nebius.com/v1"),
    _describe_compatible("ovhcloud", "https://oai.endpoints.kepler.ai.cloud.ovh.net/v1", "ovhcloud"),
    _describe_compatible("sambanova", "https://api.sambanova.ai/v1"),
    _describe_compatible("together", "https://api.together.xyz/v1", "together"),
    _describe_compatible("vllm", ""),
    _describe_compatible("xai", "https://api.x.ai/v1", "x-ai", Api.PLAIN_CHAT),
    _describe_compatible("zai", "https://api.z.ai/api/paas/v4", "zai"),
)
PROVIDERS = {
    **{each.name: each for each in (ANTHROPIC, OPENAI, AZURE, BEDROCK, GEMINI, VERTEX, OPENROUTER, OLLAMA)},
    **{each.name: each for each in _OTHERS},
    "openai-chat": OPENAI,
    "openai-responses": OPENAI,
    "azure-responses": AZURE,
}
"""By the prefix of a model's name."""
