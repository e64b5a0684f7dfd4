"""Claude on Microsoft Foundry, with an API key or with tokens from Entra ID."""

import os
from functools import partial
from typing import Any

from promptbench_sg.backends.base import Fault
from promptbench_sg.backends.hosted.clouds.base import CloudCredentials, Token, from_environment
from promptbench_sg.backends.hosted.providers import Provider
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.model_spec import ModelSpec

_RESOURCE_VARIABLE = "ANTHROPIC_FOUNDRY_RESOURCE"
_CHAIN_VARIABLE = "AZURE_TOKEN_CREDENTIALS"
_SCOPE = "https://ai.azure.com/.default"


class Foundry(CloudCredentials):
    account = "Azure"

    def __init__(self, spec: ModelSpec, named: Provider) -> None:
        super().__init__(spec, named)
        if self.url == named.url:
            resource = from_environment(r"[A-Za-z0-9][A-Za-z0-9-]*", _RESOURCE_VARIABLE)
            self.url = self.url.replace("RESOURCE", resource or "RESOURCE")
        self.url = self.url.removesuffix("/v1")

    def check_complete(self) -> None:
        if self.url == self._named.url:
            raise InputError(
                f"{self._spec.title} needs your resource: set {_RESOURCE_VARIABLE} to its name, or "
                "FOUNDRY_BASE_URL to its address."
            )
        super().check_complete()

    def sign_in(self) -> None:
        # Left to itself, the library tries one kind of account after another.
        if not os.environ.get(_CHAIN_VARIABLE):
            raise self.no_account(f"{_CHAIN_VARIABLE}=dev for the account of az login")
        try:
            from azure.identity import DefaultAzureCredential
        except ImportError:
            raise self.lacks_extra() from None
        try:
            found = DefaultAzureCredential()
        except ValueError as error:
            raise InputError(f"{self._spec.title}: {error}") from None
        self.token = Token(partial(_token_of, found))

    def client(self, sdk: Any, **options: Any) -> Any:
        options["default_headers"] = self.without_foreign_headers(sdk.Omit())
        if token := self.token:
            return sdk.AsyncAnthropicFoundry(azure_ad_token_provider=lambda: token.value, **options)
        return sdk.AsyncAnthropicFoundry(api_key=self.key, **options)


def _token_of(credential: Any) -> tuple[str, float]:
    from azure.core.exceptions import AzureError, ClientAuthenticationError

    try:
        token = credential.get_token(_SCOPE)
    except AzureError as error:
        problem = f"Entra ID gave no token: {' '.join(str(error).split())}"
        refused = isinstance(error, ClientAuthenticationError)
        raise Fault("setup" if refused else "passing", problem) from None
    return token.token, token.expires_on
