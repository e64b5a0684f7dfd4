"""The providers. Each that speaks OpenAI's protocol at an address of its own is in `PROVIDERS`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal
from urllib.parse import urlsplit

_CHAT_OR_RESPONSES = ("chat", "responses")


@dataclass(frozen=True)
class Provider:
    name: str
    url: str
    key_variable: str
    price_id: str | None
    """Its name in the table of prices. None: it is free."""
    apis: tuple[str, ...] = ("chat",)
    """Its wire formats, the usual one first. Where there are several, `,api=` chooses."""
    cloud: bool = False
    """It has its own way to sign in, and its own names for the makers' models."""
    other_hosts: str = ""
    """A pattern for its addresses beside `url`, as HOST or HOST:PORT."""
    needs_address: bool = False
    """Each account has its own, and `url` only shows the form."""
    address_variable: str = ""
    """Its own tools' variable for the address, read after NAME_BASE_URL."""
    completes_address: bool = False
    """Its users give the host alone, to which the path of `url` is added."""
    concurrency: int = 32
    batches: Literal["openai", "anthropic", "gemini"] | None = None
    """Whose batch API it has."""
    batch_bytes: int | None = None
    """The most that a job's file may hold, where that is less than OpenAI allows."""
    without_logprobs: str = ""
    """A pattern of the models that are known to give none."""
    schemas: bool = True
    limit_holds: bool = True
    keyed: str = ""
    """A pattern of the models whose rules are part of their cache keys here, beside OpenAI's and
    Anthropic's own. It may be widened only to models that did not exist before."""
    thinking_off: Mapping[str, Any] = field(default_factory=dict)
    """What it takes in place of the effort `none`."""
    at_zero_temperature: Mapping[str, Any] = field(default_factory=dict)
    routes: bool = False
    """It picks one of several hosts for each request, as OpenRouter does."""
    renamed: Mapping[str, str] = field(default_factory=dict)
    """OpenAI's name for a field -> its own."""
    tier_factors: Mapping[str, float] = field(default_factory=dict)
    surcharge: float = 1.0

    @property
    def sdk(self) -> str:
        return "anthropic" if "messages" in self.apis else "openai"

    def address_variables(self) -> list[str]:
        return [f"{self.name.upper()}_BASE_URL", *filter(None, [self.address_variable])]

    def completed(self, url: str) -> str:
        """An address of the user's, with the path that they may leave out."""
        if not self.completes_address or urlsplit(url).path:
            return url
        address, mark, query = url.partition("?")
        return address + urlsplit(self.url).path + mark + query

    def serves(self, url: str) -> bool:
        address = urlsplit(url).netloc.lower().removesuffix(":443")
        own = address == urlsplit(self.url).netloc
        return own or bool(self.other_hosts and re.fullmatch(self.other_hosts, address))


OPENAI = Provider(
    "openai",
    "https://api.openai.com/v1",
    "OPENAI_API_KEY",
    "openai",
    apis=(*_CHAT_OR_RESPONSES, "decisions"),
    batches="openai",
    keyed=r"gpt-5\.6",
    tier_factors={"flex": 0.5, "priority": 2, "fast": 2},
)

ANTHROPIC = Provider(
    "anthropic",
    "https://api.anthropic.com",
    "ANTHROPIC_API_KEY",
    "anthropic",
    apis=("messages",),
    batches="anthropic",
)

TYPESAFE = Provider(
    "typesafe", "https://api.typesafe.ai", "TYPESAFE_API_KEY", "typesafe", apis=("systemone",)
)

_GEMINI = Provider(
    "gemini",
    "https://generativelanguage.googleapis.com/v1beta/openai",
    "GEMINI_API_KEY",
    "google",
    batches="gemini",
    keyed=r"gemini-(2\.5-(flash|pro)|3|4|flash-latest|pro-latest).*",
    tier_factors={"flex": 0.5, "priority": 1.8},
)

PROVIDERS = (
    OPENAI,
    replace(
        OPENAI,
        name="azure",
        url="https://RESOURCE.openai.azure.com/openai/v1",
        key_variable="AZURE_OPENAI_API_KEY",
        price_id="azure",
        apis=_CHAT_OR_RESPONSES,
        other_hosts=r".+\.(openai|cognitiveservices|services\.ai)\.azure\.com",
        needs_address=True,
        address_variable="AZURE_OPENAI_ENDPOINT",
        completes_address=True,
    ),
    _GEMINI,
    Provider(
        "deepseek",
        "https://api.deepseek.com",
        "DEEPSEEK_API_KEY",
        "deepseek",
        apis=_CHAT_OR_RESPONSES,
        schemas=False,
        keyed=r"deepseek-((flash|v4).*|reasoner)",
        thinking_off={"thinking": {"type": "disabled"}},
    ),
    Provider(
        "xai",
        "https://api.x.ai/v1",
        "XAI_API_KEY",
        "x-ai",
        apis=_CHAT_OR_RESPONSES,
        other_hosts=r".+\.api\.x\.ai",
        without_logprobs=r"grok-4\.(20|[3-9]).*",
        limit_holds=False,
        keyed=r"grok-(.*non-reasoning.*|4\.3(-latest)?|4\.(20|5|6|7)(-.*)?)",
    ),
    Provider(
        "mistral",
        "https://api.mistral.ai/v1",
        "MISTRAL_API_KEY",
        "mistral",
        keyed=r"(ministral|mistral-small|magistral).*",
        at_zero_temperature={"top_p": 1},
        renamed={"seed": "random_seed"},
    ),
    Provider(
        "groq",
        "https://api.groq.com/openai/v1",
        "GROQ_API_KEY",
        "groq",
        apis=_CHAT_OR_RESPONSES,
        batches="openai",
        batch_bytes=95_000_000,
        without_logprobs=r".*",
        keyed=r"((meta-llama/)?llama-|qwen/qwen3|openai/gpt-oss).*",
    ),
    Provider(
        "together",
        "https://api.together.ai/v1",
        "TOGETHER_API_KEY",
        "together",
        other_hosts=r"api\.together\.xyz",
        keyed=r"(meta-llama/|openai/gpt-oss).*",
        thinking_off={"reasoning": {"enabled": False}},
    ),
    Provider(
        "openrouter",
        "https://openrouter.ai/api/v1",
        "OPENROUTER_API_KEY",
        "openrouter",
        apis=_CHAT_OR_RESPONSES,
        keyed=r"openai/gpt-(6-luna|6-sol|6\.1-terra)"
        r"|(meta-llama/|deepseek/deepseek-v4|openai/gpt-oss|google/gemini-[34]).*",
        routes=True,
    ),
    Provider(
        "ollama",
        "http://localhost:11434/v1",
        "OLLAMA_API_KEY",
        None,
        apis=_CHAT_OR_RESPONSES,
        other_hosts=r".+:11434",
        completes_address=True,
        concurrency=4,  # it answers few at a time, and the wait in its queue counts as a timeout
        keyed=r"(qwen3(?!.*(instruct|coder|thinking))|gpt-oss).*",
        renamed={"max_completion_tokens": "max_tokens"},
    ),
)

_BEDROCK = Provider(
    "bedrock",
    "https://bedrock-runtime.REGION.amazonaws.com",
    "AWS_BEARER_TOKEN_BEDROCK",
    "aws",
    apis=_CHAT_OR_RESPONSES,
    cloud=True,
    address_variable="AWS_BEDROCK_BASE_URL",
    tier_factors={"flex": 0.5},
)
_VERTEX = replace(
    _GEMINI,
    name="vertex",
    url="https://aiplatform.googleapis.com/v1",
    key_variable="VERTEX_ACCESS_TOKEN",
    cloud=True,
    completes_address=True,
    batches=None,
)
_FOUNDRY = Provider(
    "foundry",
    "https://RESOURCE.services.ai.azure.com/anthropic",
    "ANTHROPIC_FOUNDRY_API_KEY",
    "azure",
    apis=ANTHROPIC.apis,
    cloud=True,
    needs_address=True,
    address_variable="ANTHROPIC_FOUNDRY_BASE_URL",
    completes_address=True,
)
FOR_CLAUDE = {
    row.name: replace(
        row, apis=ANTHROPIC.apis, address_variable=f"ANTHROPIC_{row.name.upper()}_BASE_URL"
    )
    for row in (_BEDROCK, _VERTEX)
}
"""The rows that Claude's models get on the clouds that serve other makers' too."""

BY_NAME = {row.name: row for row in (ANTHROPIC, *PROVIDERS, _BEDROCK, _VERTEX, _FOUNDRY, TYPESAFE)}
_OPENAI_IN_A_REGION = replace(OPENAI, other_hosts=r"\w+\.api\.openai\.com", surcharge=1.1)


def provider_at(url: str) -> Provider | None:
    return next((each for each in (*PROVIDERS, _OPENAI_IN_A_REGION) if each.serves(url)), None)


def owner_of(url: str) -> str | None:
    """The provider that alone reads what is sent there. None for an address that anyone can own.

    A query is never the provider's own, since it can name somebody's account. So can a cloud's
    address.
    """
    parts = urlsplit(url)
    if parts.scheme != "https" or parts.query:
        return None
    provider = next((row for row in (ANTHROPIC, TYPESAFE) if row.serves(url)), provider_at(url))
    is_shared = provider and provider.price_id and not provider.needs_address
    return provider.name if provider and is_shared else None
