"""Keeps each turn of the event loop short, so that a reply's seconds are the server's."""

import asyncio

_AT_ONCE = 4  # fewer would cost more time in turns of the loop


class Turnstile:
    """Lets a few requests start on each turn of the loop, whichever models they are for.

    Requests that start together are answered together. Each would then wait, on the clock, while
    we read and store the others, and the wave would repeat itself to the end of the run.
    """

    def __init__(self) -> None:
        self._room = asyncio.Semaphore(_AT_ONCE)

    async def wait(self) -> None:
        await self._room.acquire()
        asyncio.get_running_loop().call_soon(self._room.release)
