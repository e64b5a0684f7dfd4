"""Waiting for a provider that has stopped answering, without using up its requests' attempts."""

import asyncio
import math
import time
from dataclasses import dataclass

from promptbench_sg.backends.base import Fault
from promptbench_sg.core.text import printable_line
from promptbench_sg.execution.waiting import clock

MINUTE = 60.0
_MINUTES_FOR_A_RATE_LIMIT = 2
_REQUESTS_THAT_SHOW_AN_OUTAGE = 3
_UNAVAILABLE = (503, 529)  # other statuses can be one item's doing
_SHOWN_AFTER_SECONDS = 3
_CHARACTERS_OF_A_REASON = 100


@dataclass
class Outage:
    """A spell without answers."""

    start: float
    deadline: float
    fault: Fault

    @classmethod
    def starting_now(cls, fault: Fault, minutes: float) -> "Outage":
        now = clock.now()
        return cls(now, now + (fault.retry_after or 0) + minutes * MINUTE, fault)

    def seconds_between_tries(self) -> float:
        """The wait before the next try. It grows with the outage, faster if tries cost money."""
        share, longest = (1, 60) if self.fault.maybe_billed else (0.25, 30)
        now = clock.now()
        seconds = min((now - self.start) * share, longest, self.deadline - now)
        return max(seconds, clock.SHORTEST_WAIT_SECONDS)

    def failed_again(self, fault: Fault) -> None:
        """Raises a fault that stops the model, once the time is up."""
        self.fault = fault
        if (now := clock.now()) >= self.deadline:
            waited = f"No answer came in {(now - self.start) / MINUTE:.2g} minutes"
            raise Fault("halt", f"{waited}, and --patience allows no more: {fault}")

    def describe(self) -> str:
        """Its line in the progress display. Empty while it may be only a moment's trouble."""
        now = clock.now()
        if now - self.start + (self.fault.retry_after or 0) < _SHOWN_AFTER_SECONDS:
            return ""
        until = time.strftime("%H:%M", time.localtime(time.time() + self.deadline - now))
        reason = printable_line(str(self.fault)[:_CHARACTERS_OF_A_REASON])
        return f"waiting for the provider, until {until} at most: {reason}"


class Availability:
    """Tells an outage from items that fail, and lets only a few requests try during one."""

    def __init__(self) -> None:
        self.outage: Outage | None = None
        self._newest_answered = -math.inf
        """When the latest request to get an answer was sent."""
        self._failing: set[str] = set()
        self._next_try = 0.0
        self.begin_round()

    def begin_round(self) -> None:
        """Starts afresh, since each round has an event loop of its own."""
        self.outage = None
        self._failing.clear()
        self._turn, self._changed = asyncio.Lock(), asyncio.Event()

    @property
    def has_answered(self) -> bool:
        return self._newest_answered > -math.inf

    async def wait(self) -> None:
        async with self._turn:
            while self.outage and (delay := self._next_try - clock.now()) > 0:
                self._changed.clear()
                await clock.sleep(delay, unless=self._changed)
            if self.outage:
                self._next_try = clock.now() + self.outage.seconds_between_tries()

    def answered(self, sent_at: float) -> None:
        self._newest_answered = max(self._newest_answered, sent_at)
        self._failing.clear()
        if self.outage and sent_at >= self.outage.start:
            self.stop_waiting()
        elif self.outage:  # an older request says little, but another may take its place
            self._next_try = 0.0
            self._changed.set()

    def stop_waiting(self) -> None:
        self.outage = None
        self._changed.set()

    def failed(self, key: str, fault: Fault, first_failed_at: float, minutes: float) -> None:
        """Notes a fault that is worth retrying. It may start an outage, or use up the patience."""
        if self.outage:
            self.outage.failed_again(fault)
            return
        if fault.kind == "limited":
            minutes = max(minutes if self.has_answered else 0, _MINUTES_FOR_A_RATE_LIMIT)
        elif not (minutes and self.has_answered and self._is_down(key, fault, first_failed_at)):
            return
        self.outage = Outage.starting_now(fault, minutes)
        self._next_try = clock.now() + self.outage.seconds_between_tries()

    def _is_down(self, key: str, fault: Fault, first_failed_at: float) -> bool:
        if fault.kind == "unreachable":
            return True
        if first_failed_at < self._newest_answered:
            return False  # it has worked since this item began to fail
        self._failing.add(key)
        return fault.status in _UNAVAILABLE or len(self._failing) >= _REQUESTS_THAT_SHOW_AN_OUTAGE
