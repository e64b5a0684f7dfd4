"""What the clouds have in common: a key, or else the account that the user is signed in to."""

import math
import os
import re
import threading
import time
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

from promptbench_sg.backends.base import Fault
from promptbench_sg.backends.hosted.credentials import Credentials
from promptbench_sg.core.errors import InputError

_SECONDS_BEFORE_EXPIRY = 120


class Token:
    """An access token, which is fetched again before it expires."""

    def __init__(self, fetch: Callable[[], tuple[str, float]]) -> None:
        """`fetch` gives a token and the Unix time of its expiry, or raises a Fault."""
        self._fetch, self._lock = fetch, threading.Lock()
        self.value, self._renew_at = "", -math.inf
        self.renew(self.value)

    @property
    def is_due(self) -> bool:
        return time.time() >= self._renew_at

    def renew(self, old: str) -> None:
        """Replace the `old` token.

        Many requests find it old at once, and only the first fetches.
        """
        with self._lock:
            if self.value == old:
                self.value, expiry = self._fetch()
                self._renew_at = expiry - min(_SECONDS_BEFORE_EXPIRY, (expiry - time.time()) / 2)


class CloudCredentials(Credentials):
    """Making one reads the environment alone. Only `check_complete` looks for an account."""

    account: ClassVar[str]
    """The user's account, in words."""
    token: Token | None = None
    _signed_in = False

    @property
    def secret(self) -> str | None:
        return super().secret or f"your {self.account} credentials"

    def check_key(self) -> None:
        if self.key or self._spec.api_key_env:
            super().check_key()
        elif not self._signed_in:
            try:
                self.sign_in()
            except Fault as fault:
                raise InputError(f"{self._spec.title}: {self.hidden_in(str(fault))}") from None
            self._signed_in = True

    def sign_in(self) -> None:
        """Finds the user's account. Raises a Fault or an InputError if there is none."""
        raise NotImplementedError

    def no_account(self, advice: str) -> InputError:
        return InputError(
            f"{self._spec.title} needs {self.account} credentials: set {self.key_variable}, or "
            f"{advice}. --dry-run and --offline work without them."
        )

    def lacks_extra(self) -> InputError:
        extra = self.provider.name
        return self.no_account(f'sign in, and in a clone run: pip install ".[{extra}]"')

    def addressed(self, path: str, body: Mapping[str, Any]) -> tuple[str, Mapping[str, Any]]:
        """A request's path and body, as its SDK's client is to be given them."""
        return path, body

    def request_headers(self) -> Mapping[str, str]:
        return {}

    def fault_in(self, error: Exception) -> Fault | None:
        """The fault for an error that came from signing a request."""
        return None

    def hidden_in(self, message: str) -> str:
        if self.token:
            message = message.replace(self.token.value, "[hidden]")
        return super().hidden_in(message)


def from_environment(pattern: str, *variables: str) -> str:
    """The first that is set. It becomes part of an address, so it must fit the pattern."""
    for variable in variables:
        if value := os.environ.get(variable, "").strip():
            if not re.fullmatch(pattern, value):
                raise InputError(f"{variable} holds {value[:60]!r}, which is no name of its kind.")
            return value
    return ""
