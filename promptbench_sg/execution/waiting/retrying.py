"""tenacity's waits between the attempts of a call, and its loop as our callers set it up."""

from collections.abc import Awaitable, Callable

import tenacity
from tenacity import RetryCallState

from promptbench_sg.backends.base import Fault
from promptbench_sg.execution.waiting import clock

_LONGEST_WAIT_SECONDS = 10.0


def retrying(
    worth_it: Callable[[Fault], bool],
    *,
    after: Callable[[RetryCallState], None],
    stop: Callable[[RetryCallState], bool],
    wait: Callable[[RetryCallState], float],
    sleep: Callable[[float], Awaitable[None]],
) -> tenacity.AsyncRetrying:
    """A loop for one call, which raises the last fault. Concurrent calls cannot share one."""
    retry = tenacity.retry_if_exception(lambda error: isinstance(error, Fault) and worth_it(error))
    return tenacity.AsyncRetrying(sleep, stop, wait, retry, after=after, reraise=True)


def fault_in(state: RetryCallState) -> Fault:
    """The fault of the attempt that has just failed."""
    fault = state.outcome and state.outcome.exception()
    assert isinstance(fault, Fault)
    return fault


def back_off(state: RetryCallState, longest: float = _LONGEST_WAIT_SECONDS) -> float:
    """The wait that the server asked for, or else one that doubles. A part of it is random."""
    if asked := fault_in(state).retry_after:
        return tenacity.wait_random(asked, asked + min(asked / 4, 1))(state)
    half = clock.SHORTEST_WAIT_SECONDS / 2, longest / 2
    return (tenacity.wait_exponential(*half) + tenacity.wait_random_exponential(*half))(state)
