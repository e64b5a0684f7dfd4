"""Calls about batch jobs, tried again through passing faults and outages."""

import asyncio
from collections.abc import Awaitable, Callable
from itertools import count
from typing import TypeVar, cast

from promptbench_sg.backends.base import Fault
from promptbench_sg.backends.hosted import HostedBackend
from promptbench_sg.core.experiment import Execution
from promptbench_sg.execution import clock
from promptbench_sg.execution.interruption import interrupted
from promptbench_sg.execution.outage import Outage
from promptbench_sg.execution.retry import seconds_before_retry
from promptbench_sg.execution.work import ModelWork

T = TypeVar("T")


async def call(
    model: ModelWork,
    how: Execution,
    halted: asyncio.Event,
    action: Callable[[], Awaitable[T]],
    has_job: bool = False,
) -> T:
    """A provider that holds a job of ours has been answering, if only to an earlier run."""
    availability = model.link.availability
    outage: Outage | None = None
    for failures in count(1):
        if halted.is_set():
            raise interrupted()
        try:
            with cast(HostedBackend, model.backend).faults():
                result = await action()
            break
        except Fault as fault:
            if not fault.retryable or fault.queue_full:
                raise
            pause = seconds_before_retry(fault, failures)
            if failures >= how.attempts:
                if not (how.patience and (has_job or availability.has_answered)):
                    raise
                outage = outage or Outage.starting_now(fault, how.patience)
                outage.failed_again(fault)
                model.activity = outage.describe()
                pause = max(fault.retry_after or 0, outage.seconds_between_tries())
            await clock.sleep(pause, unless=halted)
    availability.answered(clock.now())
    return result
