"""How long a request waits before it is tried again."""

import random

from promptbench_sg.backends.base import Fault

FIRST_WAIT_SECONDS = 0.25
_LONGEST_WAIT_SECONDS = 10.0


def seconds_before_retry(fault: Fault, failures: int) -> float:
    if asked := fault.retry_after:
        return asked + random.uniform(0, min(asked / 4, 1))
    ceiling = min(FIRST_WAIT_SECONDS * 2.0 ** min(failures - 1, 16), _LONGEST_WAIT_SECONDS)
    return random.uniform(ceiling / 2, ceiling)
