"""How many rows a provider's batch queue takes at a time, found from its refusals."""

import asyncio
import math

from promptbench_sg.backends.base import Fault
from promptbench_sg.execution import clock
from promptbench_sg.execution.outage import Outage
from promptbench_sg.execution.work import ModelWork

_JOBS_BEFORE_GROWING = 4
_SECONDS_BETWEEN_TRIES = 60


class BatchQueue:
    def __init__(self, model: ModelWork, patience: float, halted: asyncio.Event) -> None:
        self._model, self._patience, self._halted = model, patience, halted
        self.room = math.inf
        self._taken_in_a_row = 0
        self._full: Outage | None = None

    def took_a_job(self) -> None:
        """What filled the queue may have been other work, so the jobs grow again in time."""
        self._taken_in_a_row += 1
        if self._full:
            self._full, self.room = None, math.inf
        elif self._taken_in_a_row % _JOBS_BEFORE_GROWING == 0:
            self.room *= 2

    async def refused(self, rows: int, fault: Fault) -> None:
        """Where not even one row fits, it waits, and in the end raises a fault that says so."""
        self._taken_in_a_row = 0
        self.room = min(self.room, max(rows // 2, 1))
        if rows == 1:
            self._full = self._full or Outage.starting_now(fault, self._patience)
            self._full.failed_again(fault)
            self._model.activity = self._full.describe()
            seconds = min(_SECONDS_BETWEEN_TRIES, self._full.deadline - clock.now())
            await clock.sleep(seconds, unless=self._halted)
