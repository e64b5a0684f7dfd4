"""A direct request on its way, and the money that is set aside for it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from promptbench_sg.execution.direct.shared_starts import HeadStart
from promptbench_sg.execution.direct.turnstile import Turnstile
from promptbench_sg.execution.money.budget import Budget
from promptbench_sg.execution.money.charges import Attempt
from promptbench_sg.execution.money.token_limits import TokenLimits
from promptbench_sg.execution.work import Job, ModelWork
from promptbench_sg.store.claims import Claims

_ALL_BUT_ROUNDING = 0.999999


@dataclass(eq=False)
class Sending:
    """One job on its way."""

    model: ModelWork
    job: Job
    attempt: Attempt = field(init=False)
    set_aside: float | None = None
    """The money that is held for its next attempt. None while there is none."""
    has_slot: bool = False
    head_start: HeadStart = field(default_factory=HeadStart)
    attempts_used: int = 0
    """The failures that were not put down to an outage or a rate limit."""
    first_failed_at: float = math.inf
    found_claimed_at: float = math.inf


@dataclass(frozen=True)
class Group:
    """Models that go through the items in step, under one budget."""

    models: Sequence[ModelWork]
    budget: Budget
    limits: TokenLimits
    at_once: int
    """How many attempts a tight budget is to cover."""
    claims: Claims
    turnstile: Turnstile
    halt_all: Callable[[Exception], None]

    @property
    def awaits_a_probe(self) -> bool:
        return any(model.awaits_a_probe for model in self.models)

    async def set_aside(self, sendings: Sequence[Sending], retry: bool = False) -> bool:
        """Holds money for the next attempt of each. If there is none, the models stop."""
        if self.budget.limit == math.inf:
            for each in sendings:
                each.attempt, each.set_aside = Attempt(each.model.bill, each.job.request), 0.0
                self.budget.set_aside(0.0)
            return True

        def needed() -> float:
            for each in sendings:
                each.attempt = self.limits.attempt(each.model.bill, each.job.request, self.at_once)
            return sum(self._amounts(sendings)) + self._spare(sendings)

        if not await self.budget.make_room(needed, retry):
            for model in self.models:
                model.stop(self.budget.reached(needed()))
            return False
        for each, amount in zip(sendings, self._amounts(sendings), strict=True):
            each.set_aside = amount
            self.budget.set_aside(amount)
        return True

    def _spare(self, sendings: Sequence[Sending]) -> float:
        return max((self.limits.spare(each.attempt) for each in sendings), default=0)

    def _amounts(self, sendings: Sequence[Sending]) -> list[float]:
        """The money to hold for each attempt.

        Where the budget cannot cover much thinking, they hold all of it, and so go alone.
        """
        amounts = [each.attempt.to_set_aside for each in sendings]
        thinking = [each.attempt.beyond_its_limit for each in sendings]
        if not any(thinking):
            return amounts
        rest = max(self.budget.left - sum(amounts) - self._spare(sendings), 0)
        share = min(_ALL_BUT_ROUNDING * rest / sum(thinking), 1)
        return [amount + share * more for amount, more in zip(amounts, thinking, strict=True)]

    def still_covers(self, sending: Sending) -> bool:
        """Whether its money is still enough, after any replies that passed their worst case."""
        if sending.attempt.request is not sending.job.request:
            return False  # it has been given more room since
        if not sending.set_aside:
            return True
        too_little = sending.model.bill.overrun and sending.attempt.to_set_aside > sending.set_aside
        return not (too_little or self.budget.overdrawn)

    def give_back(self, sending: Sending) -> None:
        if sending.set_aside is not None:
            self.budget.give_back(sending.set_aside)
            sending.set_aside = None
