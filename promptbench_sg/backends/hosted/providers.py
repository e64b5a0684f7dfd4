"""The providers. Each that speaks OpenAI's protocol is one row of `PROVIDERS`.

A row's patterns of model names decide token limits, which are part of the cache key. So a
pattern may be widened only to models that did not exist before.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal
from urllib.parse import urlsplit

Thinking = Literal["if_asked", "unless_told", "always"]
"""Whether a model thinks only at a given effort, unless that is `none`, or whatever it is told."""


@dataclass(frozen=True)
class Provider:
    name: str
    url: str
    key_variable: str
    price_id: str | None
    """Its name in the table of prices. None: it is free."""
    sdk: Literal["openai", "anthropic"] = "openai"
    apis: tuple[str, ...] = ()
    """The wire formats that `,api=` can choose in place of its usual one."""
    other_hosts: str = ""
    """A pattern for its addresses beside `url`, as HOST or HOST:PORT."""
    needs_address: bool = False
    """Each account has its own, and `url` only shows the form."""
    address_variable: str = ""
    """Its own tools' variable for the address, read after NAME_BASE_URL."""
    completes_address: bool = False
    """Its users give the host alone, to which the path of `url` is added."""
    concurrency: int = 32
    batch: bool = False
    """It takes batch jobs in OpenAI's form."""
    without_logprobs: str = ""
    """A pattern of the models that are known to give none."""
    schemas: bool = True
    limit_holds: bool = True
    thinking: Mapping[Thinking, str] = field(default_factory=dict)
    """Patterns of model names. Nothing is assumed of a model that matches none."""
    thinking_off: Mapping[str, Any] = field(default_factory=dict)
    """What it takes in place of the effort `none`."""
    at_zero_temperature: Mapping[str, Any] = field(default_factory=dict)
    renamed: Mapping[str, str] = field(default_factory=dict)
    """OpenAI's name for a field -> its own."""
    tier_factors: Mapping[str, float] = field(default_factory=dict)
    surcharge: float = 1.0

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

    def thinking_of(self, model: str) -> Thinking | None:
        matches = (kind for kind, names in self.thinking.items() if re.fullmatch(names, model))
        return next(matches, None)


OPENAI = Provider(
    "openai",
    "https://api.openai.com/v1",
    "OPENAI_API_KEY",
    "openai",
    apis=("decisions",),
    batch=True,
    thinking={"unless_told": r"gpt-5\.6"},
    tier_factors={"flex": 0.5, "priority": 2, "fast": 2},
)

ANTHROPIC = Provider(
    "anthropic", "https://api.anthropic.com", "ANTHROPIC_API_KEY", "anthropic", sdk="anthropic"
)

PROVIDERS = (
    OPENAI,
    replace(
        OPENAI,
        name="azure",
        url="https://RESOURCE.openai.azure.com/openai/v1",
        key_variable="AZURE_OPENAI_API_KEY",
        price_id="azure",
        apis=(),
        other_hosts=r".+\.(openai|cognitiveservices|services\.ai)\.azure\.com",
        needs_address=True,
        address_variable="AZURE_OPENAI_ENDPOINT",
        completes_address=True,
    ),
    Provider(
        "gemini",
        "https://generativelanguage.googleapis.com/v1beta/openai",
        "GEMINI_API_KEY",
        "google",
        thinking={
            "if_asked": r"gemini-2\.5-flash-lite.*",
            "unless_told": r"gemini-2\.5-flash.*",
            "always": r"gemini-(2\.5-pro|3|4|flash-latest|pro-latest).*",
        },
        tier_factors={"flex": 0.5, "priority": 1.8},
    ),
    Provider(
        "deepseek",
        "https://api.deepseek.com",
        "DEEPSEEK_API_KEY",
        "deepseek",
        schemas=False,
        thinking={"unless_told": r"deepseek-(flash|v4).*", "always": r"deepseek-reasoner"},
        thinking_off={"thinking": {"type": "disabled"}},
    ),
    Provider(
        "xai",
        "https://api.x.ai/v1",
        "XAI_API_KEY",
        "x-ai",
        other_hosts=r".+\.api\.x\.ai",
        without_logprobs=r"grok-4\.(20|[3-9]).*",
        limit_holds=False,
        thinking={
            "if_asked": r"grok-.*non-reasoning.*",
            "unless_told": r"grok-4\.3(-latest)?",
            "always": r"grok-4\.(20|5|6|7)(-.*)?",
        },
    ),
    Provider(
        "mistral",
        "https://api.mistral.ai/v1",
        "MISTRAL_API_KEY",
        "mistral",
        thinking={"if_asked": r"(ministral|mistral-small).*", "always": r"magistral.*"},
        at_zero_temperature={"top_p": 1},
        renamed={"seed": "random_seed"},
    ),
    Provider(
        "groq",
        "https://api.groq.com/openai/v1",
        "GROQ_API_KEY",
        "groq",
        batch=True,
        without_logprobs=r".*",
        thinking={
            "if_asked": r"(meta-llama/)?llama-.*",
            "unless_told": r"qwen/qwen3.*",
            "always": r"openai/gpt-oss.*",
        },
    ),
    Provider(
        "together",
        "https://api.together.ai/v1",
        "TOGETHER_API_KEY",
        "together",
        other_hosts=r"api\.together\.xyz",
        thinking={"if_asked": r"meta-llama/.*", "always": r"openai/gpt-oss.*"},
    ),
    Provider(
        "openrouter",
        "https://openrouter.ai/api/v1",
        "OPENROUTER_API_KEY",
        "openrouter",
        thinking={
            "if_asked": r"meta-llama/.*",
            "unless_told": r"openai/gpt-(6-luna|6-sol|6\.1-terra)|deepseek/deepseek-v4.*",
            "always": r"openai/gpt-oss.*|google/gemini-[34].*",
        },
    ),
    Provider(
        "ollama",
        "http://localhost:11434/v1",
        "OLLAMA_API_KEY",
        None,
        other_hosts=r".+:11434",
        completes_address=True,
        concurrency=4,  # it answers few at a time, and the wait in its queue counts as a timeout
        thinking={"unless_told": r"qwen3(?!.*(instruct|coder|thinking)).*", "always": r"gpt-oss.*"},
        renamed={"max_completion_tokens": "max_tokens"},
    ),
)
BY_NAME = {provider.name: provider for provider in PROVIDERS}
_OPENAI_IN_A_REGION = replace(OPENAI, other_hosts=r"\w+\.api\.openai\.com", surcharge=1.1)


def provider_at(url: str) -> Provider | None:
    return next((each for each in (*PROVIDERS, _OPENAI_IN_A_REGION) if each.serves(url)), None)


def owner_of(url: str) -> str | None:
    """The provider that alone reads what is sent there. None for an address that anyone can own.

    A query is never the provider's own, since it can name somebody's account.
    """
    parts = urlsplit(url)
    if parts.scheme != "https" or parts.query:
        return None
    provider = ANTHROPIC if ANTHROPIC.serves(url) else provider_at(url)
    is_shared = provider and provider.price_id and not provider.needs_address
    return provider.name if provider and is_shared else None
