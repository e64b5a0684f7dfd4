"""Calls to a server through an SDK, one attempt at a time. Execution does the retrying."""

import json
import time
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from importlib import import_module
from typing import Any, ClassVar, NamedTuple

from promptbench_sg.backends.base import Fault
from promptbench_sg.backends.hosted.connecting import failure_to_connect, room_for_connections
from promptbench_sg.backends.hosted.credentials import Credentials
from promptbench_sg.backends.hosted.envelope import Envelope
from promptbench_sg.backends.hosted.faults import classify
from promptbench_sg.backends.hosted.limits import Allowance, allowances_in

_MAX_MESSAGE = 400


class Posted(NamedTuple):
    """What a successful call gave back."""

    json: Any
    headers: Mapping[str, str]
    seconds: float


class Transport:
    """One model's connection. It imports its SDK only once it connects."""

    _connected: ClassVar[set["Transport"]] = set()

    def __init__(self, credentials: Credentials) -> None:
        self.credentials = credentials
        self.client: Any = None
        """The SDK's own, while it is connected."""
        self.allowances: dict[str, Allowance] = {}
        """The rate limits, as the latest reply gave them."""
        self._http: Any = None
        self._envelopes: dict[str, Envelope | None] = {}

    @asynccontextmanager
    async def connected(self) -> AsyncIterator[None]:
        import httpx2

        credentials = self.credentials
        sdk = import_module(credentials.sdk)
        # With no limit on connections, no request spends its timeout in the pool's queue.
        limits = httpx2.Limits(max_connections=100_000, max_keepalive_connections=1000)
        # A proxy's loopback is not ours. A mount of None takes the host out of the proxy's reach.
        host = f"[{credentials.host}]" if ":" in credentials.host else credentials.host
        direct = [f"http://{host}", f"https://{host}"] if credentials.on_loopback else []
        address, _, query = credentials.url.partition("?")
        self._http = sdk.DefaultAioHttpClient(limits=limits, mounts=dict.fromkeys(direct))
        self.client = credentials.client(
            sdk,
            base_url=address,
            default_query=dict(httpx2.QueryParams(query)),
            max_retries=0,
            http_client=self._http,
        )
        self._connected.add(self)
        try:
            yield
        finally:
            self._connected.discard(self)
            await self.client.close()

    def most_connections(self) -> int:
        """Its share of the open files. Without any left, no reply could be read or stored."""
        return max(room_for_connections() // max(len(self._connected), 1), 1)

    async def post(self, path: str, body: Mapping[str, Any], timeout: float) -> Posted:
        """Plain JSON in and out: building the SDK's typed objects costs more than the call."""
        import asyncio

        with self.faults():
            async with asyncio.timeout(timeout):
                started = time.monotonic()
                reply = await self._send(path, body, connect_seconds=min(timeout, 30))
                seconds = round(time.monotonic() - started, 4)
            headers = dict(reply.headers.items())  # whose own look-up is a search
            self.allowances |= allowances_in(headers)
            if not reply.is_success:
                raise classify(reply.status_code, _json_or_text(reply.text), headers)
            answer = json.loads(reply.content)
            if answer.get("error") and not answer.get("usage"):  # its format reads what is billed
                raise classify(200, answer, headers)
            return Posted(answer, headers, seconds)

    async def _send(self, path: str, body: Mapping[str, Any], connect_seconds: float) -> Any:
        import httpx2

        content = json.dumps(body).encode()
        timeout, key = httpx2.Timeout(None, connect=connect_seconds), self.credentials.key
        if (envelope := self._envelopes.get(path)) and envelope.key == key:
            return await envelope.send(self._http, content, timeout)
        # The SDK would parse a relative path three times over.
        address = self.credentials.url.partition("?")[0].rstrip("/")
        url = address + path if path.startswith("/") else path
        reply = await self.client.post(
            url, content=content, cast_to=httpx2.Response, options={"timeout": timeout}
        )
        self._envelopes[path] = Envelope.of(reply, content, key)
        return reply

    @contextmanager
    def faults(self) -> Iterator[None]:
        """Turns whatever a call or the reading of its reply raises into a Fault without the key."""
        try:
            yield
        except Exception as error:
            fault = self._to_fault(error)
            if fault is None:
                raise
            text = self.credentials.hidden_in(str(fault))
            fault.args = (text if len(text) <= _MAX_MESSAGE else text[:_MAX_MESSAGE] + "...",)
            raise fault from None

    def _to_fault(self, error: Exception) -> Fault | None:
        import aiohttp
        import httpx2

        sdk = import_module(self.credentials.sdk)
        if isinstance(error, Fault):
            return error
        if isinstance(error, sdk.APIStatusError):
            self.allowances |= allowances_in(error.response.headers)
            return classify(error.status_code, error.body, error.response.headers)
        if fault := failure_to_connect(error, self.credentials.public_url):
            return fault
        if isinstance(error, TimeoutError):
            return Fault("passing", "The request timed out", maybe_billed=True)
        if isinstance(error, sdk.APIError | httpx2.HTTPError | aiohttp.ClientError | OSError):
            return Fault("passing", "The connection was lost or timed out", maybe_billed=True)
        if isinstance(error, ValueError | LookupError | TypeError | AttributeError):
            return Fault("passing", "The reply was not what this API sends", maybe_billed=True)
        return None


def _json_or_text(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text.strip()
