"""A model's address and key, and which address may have what the SDKs take from the environment."""

import os
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from promptbench_sg.backends.hosted.providers import OPENAI, Provider, owner_of, provider_at
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.hashing import digest
from promptbench_sg.core.model_spec import ModelSpec, check_url, is_loopback, public_url

_ACCOUNT_HEADERS = {"openai": ("OpenAI-Organization", "OpenAI-Project"), "anthropic": ()}
_JSON = {"Content-Type": "application/json", "Accept": "application/json"}
_PROTOCOL_HEADER = "anthropic-version"  # no request works without it, and it holds only a date
_SHORTEST_SECRET = 6


class Credentials:
    """A model's address and key: from its settings, else the environment, else its provider."""

    region = ""
    """Where a cloud serves the model."""

    def __init__(self, spec: ModelSpec, named: Provider) -> None:
        self._spec, self._named = spec, named
        self.sdk = named.sdk
        variables = named.address_variables()
        variable = next(filter(os.environ.get, variables), variables[0])
        url = spec.base_url or os.environ.get(variable) or named.url
        self.url = named.completed(check_url(url, variable).rstrip("/"))
        self.provider = provider_at(self.url) or OPENAI if named is OPENAI else named
        """Whose habits the server has. `openai:` at another provider's address gets that one's."""
        usual = (named.key_variable, self.provider.key_variable)
        self.key_variable = spec.api_key_env or next(filter(_value_of, usual), usual[0])
        self.key = _value_of(self.key_variable)

    @property
    def public_url(self) -> str:
        return public_url(self.url)

    @property
    def host(self) -> str:
        return urlsplit(self.url).hostname or ""

    @property
    def on_loopback(self) -> bool:
        return is_loopback(self.url)

    @property
    def place(self) -> str:
        """The part of a cache key that says where the model is."""
        parts = urlsplit(self.url)
        port = f":{parts.port}" if parts.port not in (None, 80, 443) else ""
        # A gateway routes by path, so a path beyond the usual one is part of the host.
        # It is hashed because it can hold an account's id, and bundles show this.
        path = parts.path.rstrip("/").removesuffix("/v1")
        route = f"/{digest(path, length=8)}" if path else ""
        return f"{parts.hostname}{port}{route}"

    @property
    def secret(self) -> str | None:
        """The words for what a request proves its sender with. None if it has nothing."""
        return f"the value of {self.key_variable}" if self.key or self._spec.api_key_env else None

    def check_address(self) -> None:
        if "@" in urlsplit(self.url).netloc:
            raise InputError(
                f"{self._spec.title}: a base URL cannot hold a user or password. Put the key in "
                f"{self.key_variable}."
            )

    def check_complete(self) -> None:
        """Raises InputError if the address or the key is missing."""
        title, named = self._spec.title, self._named
        if named.needs_address and self.url == named.url:
            raise InputError(
                f"{title} needs your own address, such as {named.url}: set "
                f"{named.address_variables()[0]}, or give ,base_url=... after the model."
            )
        self.check_key()

    def check_key(self) -> None:
        if not self.key and (self._named.price_id or self._spec.api_key_env):
            raise InputError(
                f"{self._spec.title} needs an API key: set {self.key_variable} (to anything, if "
                "the server asks for none). --dry-run and --offline work without one."
            )
        if not (self.key.isascii() and self.key.isprintable()):
            raise InputError(f"{self.key_variable} holds characters that no API key has.")

    def client(self, sdk: Any, **options: Any) -> Any:
        """The SDK's client, with the key. `options` are those that every client takes."""
        key, omit = self.key or "none", sdk.Omit()
        headers: dict[str, Any] = {}
        if not self._is_the_sdks_own_address():
            headers = self.without_foreign_headers(omit) | {"Authorization": f"Bearer {key}"}
        elif self.provider.name != self.sdk:
            headers = dict.fromkeys(_ACCOUNT_HEADERS[self.sdk], omit)
        elif self.sdk == "anthropic" and (workspace := _value_of("ANTHROPIC_WORKSPACE_ID")):
            headers = {"anthropic-workspace-id": workspace}
        kind = sdk.AsyncOpenAI if self.sdk == "openai" else sdk.AsyncAnthropic
        return kind(api_key=key, default_headers=headers, **options)

    def without_foreign_headers(self, omit: object) -> dict[str, Any]:
        """Undoes the headers that are for the SDK's maker. `omit` marks one not to be sent."""
        custom = (name for name in self._custom_headers() if name.lower() != _PROTOCOL_HEADER)
        # Omitting a header also removes the SDK's own of that name, so those are given again.
        return dict.fromkeys([*_ACCOUNT_HEADERS[self.sdk], *custom], omit) | _JSON

    def hidden_in(self, message: str) -> str:
        """The message without any secret that a server may have echoed."""
        query = urlsplit(self.url).query
        in_query = (value for _, value in parse_qsl(query))
        in_headers = (value.rpartition(" ")[2] for value in self._custom_headers().values())
        for secret in (self.key, query, *in_query, *in_headers):
            if len(secret) >= _SHORTEST_SECRET:
                message = message.replace(secret, "[hidden]")
        return message

    def _custom_headers(self) -> dict[str, str]:
        """The headers that the SDK reads from the environment, and would send to any address."""
        lines = os.environ.get(f"{self.sdk.upper()}_CUSTOM_HEADERS", "").split("\n")
        pairs = (line.partition(":") for line in lines)
        return {name.strip(): value.strip() for name, colon, value in pairs if colon}

    def _is_the_sdks_own_address(self) -> bool:
        """Whether the address is its maker's own host, or the environment's for that maker."""
        configured = _value_of(self._named.address_variables()[0])
        is_own = owner_of(self.url) == self.sdk or _normalised(self.url) == _normalised(configured)
        return is_own and self._named.name == self.sdk


def _value_of(variable: str) -> str:
    return os.environ.get(variable, "").strip()


def _normalised(url: str) -> tuple[str, ...]:
    """The path counts, since a gateway routes by it."""
    parts = urlsplit(url)
    return parts.scheme, parts.netloc.lower(), parts.path.rstrip("/").removesuffix("/v1")
