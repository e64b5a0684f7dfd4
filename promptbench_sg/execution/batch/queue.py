"""How many rows a provider's batch queue takes at a time, found from its refusals."""

import math

from promptbench_sg.backends.base import Fault
from promptbench_sg.execution.batch.calls import BatchCalls
from promptbench_sg.execution.waiting import clock
from promptbench_sg.execution.waiting.outage import Outage

_JOBS_BEFORE_GROWING = 4
_SECONDS_BETWEEN_TRIES = 60


class BatchQueue:
    def __init__(self, calls: BatchCalls) -> None:
        self._calls = calls
        self.room = math.inf
        """The most rows to submit at a time."""
        self._taken_in_a_row = 0
        self._full: Outage | None = None

    def took_a_job(self) -> None:
        """Lets the jobs grow again in time, since other work may have filled the queue."""
        self._taken_in_a_row += 1
        if self._full:
            self._full, self.room = None, math.inf
        elif self._taken_in_a_row % _JOBS_BEFORE_GROWING == 0:
            self.room *= 2

    async def refused(self, rows: int, fault: Fault) -> None:
        """Halves the jobs. Where not even one row fits, it waits, and in the end raises a fault."""
        self._taken_in_a_row = 0
        self.room = min(self.room, max(rows // 2, 1))
        if rows == 1:
            self._full = self._full or Outage.starting_now(fault, self._calls.how.patience)
            self._full.failed_again(fault)
            self._calls.model.activity = self._full.describe()
            await self._calls.sleep(min(_SECONDS_BETWEEN_TRIES, self._full.deadline - clock.now()))
