"""The hard cap: a request's worst case is set aside before it is sent."""

import asyncio
import math

from promptbench_sg.backends.base import Fault
from promptbench_sg.core.messages import Request, Response
from promptbench_sg.execution.work import ModelWork


def worst_case(model: ModelWork, request: Request, batch: bool = False) -> float:
    return model.tariff.worst_case(model.backend, request, batch) if model.tariff else 0.0


def charge_for(response: Response, model: ModelWork, worst: float) -> float:
    """A reply that comes without usage figures is taken at its worst."""
    if response.cost_usd is not None:
        return response.cost_usd
    model.possibly_billed += worst
    return worst


class Budget:
    def __init__(self, limit: float | None) -> None:
        self.limit = math.inf if limit is None else limit
        self.spent = 0.0
        self.was_reached = False
        self._reserved = 0.0
        self._holders = 0
        self._released: asyncio.Event | None = None

    def fits(self, amount: float) -> bool:
        return not amount or self.spent + self._reserved + amount <= self.limit

    async def reserve(self, amounts: list[float]) -> bool:
        """All or none. Waits for requests in flight; False once there is nothing to wait for."""
        while not self.fits(sum(amounts)):
            if not self._holders:
                return False
            self._released = self._released or asyncio.Event()
            await self._released.wait()
        self._reserved += sum(amounts)
        self._holders += len(amounts)
        return True

    def settle(self, reserved: float, cost: float) -> None:
        self._holders -= 1
        self._reserved = self._reserved - reserved if self._holders else 0.0
        self.spent += cost
        if self._released:
            self._released.set()
            self._released = None

    def reached(self, needed: float) -> Fault:
        self.was_reached = True
        return Fault(
            "halt",
            f"The budget of ${self.limit:g} is reached: ${self.spent:.4g} is used, and the next "
            f"item could cost up to ${needed:.2g}. Another run buys only what is missing, "
            "under a --budget of its own",
        )
