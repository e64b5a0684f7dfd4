"""Chat completions on a loopback port, answered at once. It prints its address, and keeps nothing.

The scripted server checks and keeps every call, which would make it the slower side here.
"""

import json
import socket
from itertools import count

from aiohttp import web

MODEL = "gpt-6-luna"
_REPLY = {
    "id": "chatcmpl-1",
    "object": "chat.completion",
    "created": 1,
    "model": MODEL,
    "choices": [
        {"index": 0, "message": {"role": "assistant", "content": "yes"}, "finish_reason": "stop"}
    ],
    "usage": {"prompt_tokens": 60, "completion_tokens": 1, "total_tokens": 61},
}
_BODY = json.dumps(_REPLY).encode()
_HEADERS = {
    f"x-ratelimit-{part}-{name}": value
    for name in ("requests", "tokens")
    for part, value in (("limit", "30000000"), ("remaining", "29999999"), ("reset", "2ms"))
}
_calls = count()


async def complete(request: web.Request) -> web.Response:
    await request.read()
    next(_calls)
    return web.Response(body=_BODY, content_type="application/json", headers=_HEADERS)


async def calls_since_last_asked(request: web.Request) -> web.Response:
    global _calls
    made, _calls = next(_calls), count()
    return web.Response(text=str(made))


if __name__ == "__main__":
    app = web.Application()
    app.add_routes(
        [web.post("/v1/chat/completions", complete), web.get("/v1/calls", calls_since_last_asked)]
    )
    listening = socket.create_server(("127.0.0.1", 0), backlog=1024)
    print(f"http://127.0.0.1:{listening.getsockname()[1]}/v1", flush=True)
    web.run_app(app, sock=listening, access_log=None, print=None, backlog=1024)
