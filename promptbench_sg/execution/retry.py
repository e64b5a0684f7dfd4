"""When to try a request again, and after how long."""

import asyncio
import random
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

import tenacity

from promptbench_sg.backends.base import Fault

T = TypeVar("T")

FIRST_WAIT_SECONDS = 0.25
LONGEST_WAIT_SECONDS = 10.0


async def retrying(
    attempt: Callable[[], Awaitable[T]],
    give_up: Callable[[Fault], bool],
    interrupt: asyncio.Event | None = None,
) -> T:
    """`give_up` is asked after each passing fault. `interrupt` cuts a wait short."""

    async def sleep(seconds: float) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for((interrupt or asyncio.Event()).wait(), seconds)

    async def call() -> T:  # tenacity awaits only what is declared `async def`
        return await attempt()

    # One per request: concurrent tasks would share its count of attempts.
    policy = tenacity.AsyncRetrying(
        retry=tenacity.retry_if_exception(lambda e: isinstance(e, Fault) and e.retryable),
        stop=lambda state: give_up(_fault(state)),
        wait=_wait,
        sleep=sleep,
        reraise=True,
    )
    return await policy(call)


def after(attempts: int) -> Callable[[Fault], bool]:
    remaining = iter(range(attempts - 1))
    return lambda _: next(remaining, None) is None


def _fault(state: tenacity.RetryCallState) -> Fault:
    fault = state.outcome and state.outcome.exception()
    assert isinstance(fault, Fault)
    return fault


def _wait(state: tenacity.RetryCallState) -> float:
    if asked := _fault(state).retry_after:
        return asked + random.uniform(0, min(asked / 4, 1))
    ceiling = min(
        FIRST_WAIT_SECONDS * 2.0 ** min(state.attempt_number - 1, 16), LONGEST_WAIT_SECONDS
    )
    return random.uniform(ceiling / 2, ceiling)
