"""The clock by which sending waits. Tests speed it up."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress

SPEED = 1.0
SHORTEST_WAIT_SECONDS = 0.25
"""Before a failed call is tried again."""


def now() -> float:
    return time.monotonic() * SPEED


async def sleep(seconds: float, unless: asyncio.Event | None = None) -> None:
    """Waits that long, or until the event `unless` is set."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds / SPEED):
            await (unless or asyncio.Event()).wait()


def call_later(seconds: float, action: Callable[[], object]) -> None:
    asyncio.get_running_loop().call_later(seconds / SPEED, action)
