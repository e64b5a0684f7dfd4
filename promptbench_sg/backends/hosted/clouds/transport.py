"""Calls to a cloud, whose SDK client rewrites and signs each request."""

from collections.abc import Mapping
from typing import Any

from promptbench_sg.backends.base import Fault
from promptbench_sg.backends.hosted.clouds.base import CloudCredentials
from promptbench_sg.backends.hosted.clouds.bedrock import Bedrock
from promptbench_sg.backends.hosted.clouds.foundry import Foundry
from promptbench_sg.backends.hosted.clouds.vertex import Vertex
from promptbench_sg.backends.hosted.transport import Posted, Transport

CREDENTIALS = {"bedrock": Bedrock, "vertex": Vertex, "foundry": Foundry}


class CloudTransport(Transport):
    credentials: CloudCredentials

    async def post(self, path: str, body: Mapping[str, Any], timeout: float) -> Posted:
        import asyncio

        if not (token := self.credentials.token):
            return await super().post(path, body, timeout)
        if token.is_due:
            await asyncio.to_thread(token.renew, token.value)
        sent = token.value
        try:
            return await super().post(path, body, timeout)
        except Fault as fault:
            if fault.status != 401:
                raise
        await asyncio.to_thread(token.renew, sent)  # it can be revoked before its time
        return await super().post(path, body, timeout)

    async def _send(self, path: str, body: Mapping[str, Any], connect_seconds: float) -> Any:
        import httpx2

        path, body = self.credentials.addressed(path, body)
        options = {
            "timeout": httpx2.Timeout(None, connect=connect_seconds),
            "headers": self.credentials.request_headers(),
            "follow_redirects": False,  # one would take a key along to another host
        }
        return await self.client.post(path, body=body, cast_to=httpx2.Response, options=options)

    def _to_fault(self, error: Exception) -> Fault | None:
        return self.credentials.fault_in(error) or super()._to_fault(error)
