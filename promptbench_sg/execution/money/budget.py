"""The hard cap: a request's worst case is set aside before it is sent."""

import asyncio
import math
from collections.abc import Callable

from promptbench_sg.backends.base import Fault


class Budget:
    def __init__(self, limit: float | None) -> None:
        self.limit = math.inf if limit is None else limit
        self.spent = 0.0
        self.was_reached = False
        self.possibly_billed = 0.0
        """The most that attempts without a bill of their own can have cost."""
        self.possible_premiums = 0.0
        """How much more what is spent comes to, at the higher of prices that are uncertain."""
        self._reserved = 0.0
        self._holders = self._retries_waiting = 0
        self._changed: asyncio.Event | None = None

    @property
    def left(self) -> float:
        """What can still be spent, including what is set aside."""
        return self.limit - self.spent - self.possibly_billed - self.possible_premiums

    @property
    def overdrawn(self) -> bool:
        """Whether more is set aside than is left, after a reply that cost more than foreseen."""
        return self._reserved > self.left and not math.isclose(self._reserved, self.left)

    def fits(self, amount: float) -> bool:
        return not amount or self._reserved + amount <= self.left

    async def make_room(self, needed: Callable[[], float], retry: bool = False) -> bool:
        """Waits for requests in flight until it fits. False once there is nothing to wait for.

        Retries go before new items, so that stopping at the cap leaves no gaps among the items.
        """
        self._retries_waiting += retry
        try:
            while True:
                if retry or not self._retries_waiting:
                    if self.fits(needed()):
                        return True
                    if not self._holders:
                        return False
                self._changed = self._changed or asyncio.Event()
                await self._changed.wait()
        finally:
            if retry:
                self._retries_waiting -= 1
                self._wake()

    def set_aside(self, amount: float) -> None:
        self._holders += 1
        self._reserved += amount

    def give_back(self, amount: float) -> None:
        self._holders -= 1
        self._reserved = self._reserved - amount if self._holders else 0.0
        self._wake()

    def _wake(self) -> None:
        if self._changed:
            self._changed.set()
            self._changed = None

    def reached(self, needed: float) -> Fault:
        """The fault that stops a model for which `needed` is no longer there."""
        self.was_reached = True
        unknown = self.possibly_billed
        lost = f", lost attempts may have cost ${unknown:.4g} more" if unknown else ""
        if self.possible_premiums:
            lost += f", an uncertain price may add ${self.possible_premiums:.4g}"
        return Fault(
            "halt",
            f"The budget of ${self.limit:g} is reached: ${self.spent:.4g} is used{lost}, and the "
            f"next item could cost up to ${needed:.2g}. Another run buys only what is missing, "
            "under a --budget of its own",
        )
