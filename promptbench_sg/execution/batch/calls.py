"""Calls about batch jobs, tried again through passing faults and outages."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import tenacity

from promptbench_sg.backends.hosted.batches.base import BatchApi, JobState
from promptbench_sg.core.experiment import Execution
from promptbench_sg.execution.interruption import interrupted
from promptbench_sg.execution.waiting import clock
from promptbench_sg.execution.waiting.outage import Outage
from promptbench_sg.execution.waiting.retrying import back_off, fault_in, retrying
from promptbench_sg.execution.work import ModelWork

T = TypeVar("T")

FIRST_POLL_SECONDS = 0.2
_LONGEST_POLL_SECONDS = 60.0
_POLL_TIMEOUT_SECONDS = 60.0


@dataclass(frozen=True)
class BatchCalls:
    model: ModelWork
    api: BatchApi
    how: Execution
    halted: asyncio.Event
    """Once it is set, no further call is made, and every wait ends."""

    async def call(self, action: Callable[[], Awaitable[T]], has_job: bool = False) -> T:
        """Make one call to the batch API, with retries.

        `has_job` says that the provider holds a job of ours, and so has answered before.
        """
        model, how = self.model, self.how
        outage: Outage | None = None

        def note_failure(state: tenacity.RetryCallState) -> None:
            nonlocal outage
            worth_a_wait = how.patience and (has_job or model.availability.has_answered)
            if worth_a_wait and state.attempt_number >= how.attempts:
                outage = outage or Outage.starting_now(fault_in(state), how.patience)
                outage.failed_again(fault_in(state))
                model.activity = outage.describe()

        def wait(state: tenacity.RetryCallState) -> float:
            if outage:
                return max(fault_in(state).retry_after or 0, outage.seconds_between_tries())
            return back_off(state)

        attempts = retrying(
            lambda fault: fault.retryable and not fault.queue_full,
            after=note_failure,
            stop=lambda state: state.attempt_number >= how.attempts and not outage,
            wait=wait,
            sleep=self.sleep,
        )
        result: T = await attempts(self._attempt, action)
        model.availability.answered(clock.now())
        return result

    async def wait_for(self, job_id: str) -> JobState:
        """Polls a job, ever less often, until it has ended."""

        async def poll() -> JobState:
            async with asyncio.timeout(self.model.backend.spec.timeout or _POLL_TIMEOUT_SECONDS):
                state = await self.api.state(job_id)
            self.model.activity = f"batch job {job_id}: {state.status}"
            return state

        polls = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_result(lambda state: not state.ended),
            wait=tenacity.wait_exponential(FIRST_POLL_SECONDS, _LONGEST_POLL_SECONDS, exp_base=1.3),
            sleep=self.sleep,
        )
        return await polls(partial(self.call, poll, has_job=True))

    async def sleep(self, seconds: float) -> None:
        await clock.sleep(seconds, unless=self.halted)

    async def _attempt(self, action: Callable[[], Awaitable[T]]) -> T:
        if self.halted.is_set():
            raise interrupted()
        self.model.in_flight += 1
        try:
            with self.api.transport.faults():
                return await action()
        finally:
            self.model.in_flight -= 1
