"""The least that a client can do: send each prompt, and take the reply's text.

python bare_loops.py typed|raw|aiohttp BOOLQ.jsonl IN_FLIGHT
"""

import asyncio
import json
import os
import sys
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

import aiohttp
import httpx2
import openai

Send = Callable[[dict[str, Any]], Awaitable[str]]


async def main(way: str, file: str, in_flight: str) -> None:
    url = f"{os.environ['OPENAI_BASE_URL']}/chat/completions"
    rows = map(json.loads, Path(file).read_text().splitlines())
    async with (
        openai.AsyncOpenAI(http_client=openai.DefaultAioHttpClient(), max_retries=0) as client,
        aiohttp.ClientSession() as session,
    ):

        async def typed(body: dict[str, Any]) -> str:
            return (await client.chat.completions.create(**body)).choices[0].message.content

        async def raw(body: dict[str, Any]) -> str:
            reply = await client.post(
                url, content=json.dumps(body).encode(), cast_to=httpx2.Response
            )
            return json.loads(reply.content)["choices"][0]["message"]["content"]

        async def alone(body: dict[str, Any]) -> str:
            async with session.post(url, json=body) as reply:
                return (await reply.json())["choices"][0]["message"]["content"]

        async def work(send: Send) -> None:
            for row in rows:
                prompt = f"{row['passage']}\nQuestion: {row['question']}?\nAnswer:"
                await send(
                    {"model": "gpt-6-luna", "messages": [{"role": "user", "content": prompt}]}
                )

        send = {"typed": typed, "raw": raw, "aiohttp": alone}[way]
        await asyncio.gather(*(work(send) for _ in range(int(in_flight))))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
