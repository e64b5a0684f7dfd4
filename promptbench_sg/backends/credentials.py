"""Which address may have what the SDKs take from the environment."""

import os
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from promptbench_sg.backends.providers import owner_of, provider_at

_ACCOUNT_HEADERS = {"openai": ("OpenAI-Organization", "OpenAI-Project"), "anthropic": ()}
_JSON = {"Content-Type": "application/json", "Accept": "application/json"}
_PROTOCOL_HEADER = "anthropic-version"  # no request works without it, and it holds only a date


def custom_headers(sdk: str) -> dict[str, str]:
    """The headers that the SDK reads from the environment, and would send to any address."""
    lines = os.environ.get(f"{sdk.upper()}_CUSTOM_HEADERS", "").split("\n")
    pairs = (line.partition(":") for line in lines)
    return {name.strip(): value.strip() for name, colon, value in pairs if colon}


def default_headers(sdk: str, provider: str, url: str, key: str, omit: object) -> Mapping[str, Any]:
    """A client's headers, with the SDK's `omit` for those that belong to another address."""
    account = dict.fromkeys(_ACCOUNT_HEADERS[sdk], omit)
    if provider == sdk and _is_configured_address(sdk, url):
        other = provider_at(url)
        return account if other and other.name != sdk else {}
    custom = {name: omit for name in custom_headers(sdk) if name.lower() != _PROTOCOL_HEADER}
    # Omitting a header also removes the SDK's own of that name, so those are given again.
    return account | custom | _JSON | {"Authorization": f"Bearer {key}"}


def _is_configured_address(provider: str, url: str) -> bool:
    configured = os.environ.get(f"{provider.upper()}_BASE_URL", "")
    return owner_of(url) == provider or _normalised(url) == _normalised(configured.strip())


def _normalised(url: str) -> tuple[str, ...]:
    """The path counts, since a gateway routes by it."""
    parts = urlsplit(url)
    return parts.scheme, parts.netloc.lower(), parts.path.rstrip("/").removesuffix("/v1")
