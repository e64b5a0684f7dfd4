"""The address and headers of a request that an SDK built, used again with other bodies.

An SDK works them out anew for every call, which takes longer than sending it.
"""

from dataclasses import dataclass
from typing import Any

_CREDENTIALS = ("authorization", "x-api-key", "api-key")
_OF_ONE_REQUEST = (b"content-length", b"cookie")


@dataclass(frozen=True)
class Envelope:
    key: str
    url: Any
    headers: Any

    @classmethod
    def of(cls, reply: Any, content: bytes, key: str) -> "Envelope | None":
        """The envelope of the request behind an httpx reply, if it would fit any other body.

        It would not if the SDK signed it, rewrote it, or gave it a token that can expire.
        """
        request = reply.request
        secrets = [request.headers[name] for name in _CREDENTIALS if name in request.headers]
        has_our_key = all(each.rpartition(" ")[2] == (key or "none") for each in secrets)
        if reply.history or request.content != content or not has_our_key:
            return None
        kept = [pair for pair in request.headers.raw if pair[0].lower() not in _OF_ONE_REQUEST]
        return cls(key, request.url, type(request.headers)(kept))

    async def send(self, http: Any, content: bytes, timeout: Any) -> Any:
        """Send a body through `http`, the SDK's client, which has its proxies and certificates."""
        import httpx2

        request = httpx2.Request(
            "POST",
            self.url,
            headers=self.headers,
            cookies=http.cookies or None,
            content=content,
            extensions={"timeout": timeout.as_dict()},
        )
        return await http.send(request)
