"""Backends that are reached through an SDK, one attempt at a time. Execution does the retrying."""

import json
import os
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from importlib import import_module
from typing import TYPE_CHECKING, Any, ClassVar
from urllib.parse import parse_qsl, urlsplit

from promptbench_sg.backends.base import Backend, Fault
from promptbench_sg.backends.connecting import failure_to_connect, room_for_connections
from promptbench_sg.backends.credentials import custom_headers, default_headers
from promptbench_sg.backends.faults import classify
from promptbench_sg.backends.limits import Allowance, allowances_in
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.messages import Request, Response
from promptbench_sg.core.model_spec import ModelSpec, check_url, is_loopback, public_url

if TYPE_CHECKING:
    import asyncio

_MAX_MESSAGE = 400
_SHORTEST_SECRET = 6
_SET_BY_US = {"model", "messages", "prompt", "system", "n", "best_of", "stream", "logprobs"}
TOKEN_LIMITS = {"max_tokens", "max_completion_tokens"}
_TOO_MANY_FILES = (
    "Fewer requests were in flight than asked for, as more would be too many open files. Raise "
    "the limit with ulimit -n."
)
_CONNECTED: set["HttpBackend"] = set()
"""They share the process's open files."""


class HttpBackend(Backend):
    accepts = Backend.accepts | {"base_url", "api_key_env", "timeout", "concurrency"}
    sdk_name: ClassVar[str]
    client_class: ClassVar[str]
    default_url: ClassVar[str]
    default_concurrency: ClassVar[int]
    needs_key: ClassVar[bool] = True

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        if ours := sorted(spec.params.keys() & (_SET_BY_US | TOKEN_LIMITS)):
            hint = " Use max_tokens=N." if ours[0] in TOKEN_LIMITS else ""
            raise InputError(f"{spec.title}: the parameter {ours[0]} cannot be passed on.{hint}")
        variables = self.address_variables()
        variable = next(filter(os.environ.get, variables), variables[0])
        url = spec.base_url or os.environ.get(variable) or self.default_url
        self.base_url = check_url(url, variable).rstrip("/")
        self.key_variable = spec.api_key_env or self.usual_key_variable
        self.key = os.environ.get(self.key_variable, "").strip()
        self.client: Any = None
        self._connections: asyncio.Semaphore | None = None
        self.allowances: dict[str, Allowance] = {}
        """The rate limits, as the latest reply gave them."""

    def address_variables(self) -> list[str]:
        return [f"{self.spec.provider.upper()}_BASE_URL"]

    @property
    def takes_turns(self) -> bool:
        return False

    @property
    def public_url(self) -> str:
        return public_url(self.base_url)

    @property
    def usual_key_variable(self) -> str:
        return f"{self.spec.provider.upper()}_API_KEY"

    @property
    def host(self) -> str:
        return urlsplit(self.base_url).hostname or ""

    @property
    def on_loopback(self) -> bool:
        return is_loopback(self.base_url)

    def check_settings(self) -> None:
        if "@" in urlsplit(self.base_url).netloc:
            raise InputError(
                f"{self.spec.title}: a base URL cannot hold a user or password. Put the key in "
                f"{self.key_variable}."
            )

    def check_ready(self) -> None:
        if not self.key and (self.needs_key or self.spec.api_key_env):
            raise InputError(
                f"{self.spec.title} needs an API key: set {self.key_variable} (to anything, if "
                "the server asks for none). --dry-run and --offline work without one."
            )
        self.check_settings()
        if not (self.key.isascii() and self.key.isprintable()):
            raise InputError(f"{self.key_variable} holds characters that no API key has.")

    def shared_starts(self, request: Request) -> list[object]:
        """What the server can reuse between requests. The first of each is sent ahead."""
        return [request.prefix] if request.prefix.shots else []

    def timeout(self, request: Request) -> float:
        raise NotImplementedError

    async def send(self, request: Request, shared: bool) -> Response:
        """One attempt. `shared` says that other requests have the same prefix."""
        raise NotImplementedError

    @asynccontextmanager
    async def connected(self) -> AsyncIterator[None]:
        import httpx2

        sdk = import_module(self.sdk_name)
        # With no limit on connections, no request spends its timeout in the pool's queue.
        limits = httpx2.Limits(max_connections=100_000, max_keepalive_connections=1000)
        # A proxy's loopback is not ours. A mount of None takes the host out of the proxy's reach.
        host = f"[{self.host}]" if ":" in self.host else self.host
        mounts = dict.fromkeys([f"http://{host}", f"https://{host}"] if self.on_loopback else [])
        address, _, query = self.base_url.partition("?")
        key = self.key or "none"
        self.client = getattr(sdk, self.client_class)(
            api_key=key,
            base_url=address,
            default_query=dict(httpx2.QueryParams(query)),
            max_retries=0,
            http_client=sdk.DefaultAioHttpClient(limits=limits, mounts=mounts),
            default_headers=default_headers(
                self.sdk_name, self.spec.provider, address, key, sdk.Omit()
            ),
        )
        self._connections = None
        _CONNECTED.add(self)
        try:
            yield
        finally:
            _CONNECTED.discard(self)
            await self.client.close()

    def _free_connection(self) -> "asyncio.Semaphore":
        """Connections must leave files to open, or a reply could be neither read nor stored."""
        import asyncio

        if self._connections is None:
            share = room_for_connections() // max(len(_CONNECTED), 1)
            self._connections = asyncio.Semaphore(max(share, 1))
        if self._connections.locked() and _TOO_MANY_FILES not in self.notes:
            self.notes.append(_TOO_MANY_FILES)
        return self._connections

    async def post(self, path: str, body: Mapping[str, Any], timeout: float) -> Any:
        return (await self.exchange(path, body, timeout))[0]

    async def exchange(
        self, path: str, body: Mapping[str, Any], timeout: float
    ) -> tuple[Any, Mapping[str, str]]:
        """Plain JSON in and out: building the SDK's typed objects costs more than the call."""
        import asyncio

        import httpx2

        options = {"timeout": httpx2.Timeout(None, connect=min(timeout, 30))}
        # The SDK would parse a relative path three times over.
        url = self.base_url.partition("?")[0].rstrip("/") + path if path.startswith("/") else path
        with self.faults():
            async with self._free_connection(), asyncio.timeout(timeout):
                content = json.dumps(body).encode()
                reply = await self.client.post(
                    url, content=content, cast_to=httpx2.Response, options=options
                )
            headers = dict(reply.headers.items())  # whose own look-up is a search
            self.allowances |= allowances_in(headers)
            answer = json.loads(reply.content)
            if answer.get("error"):
                raise classify(200, answer, headers)
            return answer, headers

    @contextmanager
    def faults(self) -> Iterator[None]:
        """Turns whatever a call or the reading of its reply raises into a Fault without the key."""
        try:
            yield
        except Exception as error:
            fault = self._to_fault(error)
            if fault is None:
                raise
            fault.args = (self.redact(str(fault)),)
            raise fault from None

    def redact(self, message: str) -> str:
        parts = urlsplit(self.base_url)
        in_query = (value for _, value in parse_qsl(parts.query))
        in_headers = (each.rpartition(" ")[2] for each in custom_headers(self.sdk_name).values())
        for secret in (self.key, parts.query, *in_query, *in_headers):
            if secret and len(secret) >= _SHORTEST_SECRET:
                message = message.replace(secret, "[hidden]")
        return message if len(message) <= _MAX_MESSAGE else message[:_MAX_MESSAGE] + "..."

    def _to_fault(self, error: Exception) -> Fault | None:
        import aiohttp
        import httpx2

        sdk = import_module(self.sdk_name)
        if isinstance(error, Fault):
            return error
        if isinstance(error, sdk.APIStatusError):
            self.allowances |= allowances_in(error.response.headers)
            return classify(error.status_code, error.body, error.response.headers)
        if fault := failure_to_connect(error, self.public_url):
            return fault
        if isinstance(error, TimeoutError):
            return Fault("passing", "The request timed out", maybe_billed=True)
        if isinstance(error, sdk.APIError | httpx2.HTTPError | aiohttp.ClientError | OSError):
            return Fault("passing", "The connection was lost or timed out", maybe_billed=True)
        if isinstance(error, ValueError | LookupError | TypeError | AttributeError):
            return Fault("passing", "The reply was not what this API sends", maybe_billed=True)
        return None
