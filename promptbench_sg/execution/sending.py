"""A direct request on its way, and the money that is set aside for it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from promptbench_sg.execution.budget import Budget
from promptbench_sg.execution.charges import Attempt
from promptbench_sg.execution.shared_starts import Lead
from promptbench_sg.execution.token_limits import TokenLimits
from promptbench_sg.execution.work import Job, ModelWork
from promptbench_sg.store.claims import Claims


@dataclass(eq=False)
class Sending:
    """One job on its way."""

    model: ModelWork
    job: Job
    attempt: Attempt = field(init=False)
    set_aside: float | None = None
    lead: Lead = field(default_factory=Lead)
    failures: int = 0
    attempts_used: int = 0
    """The failures that were not put down to an outage or a rate limit."""
    first_failed_at: float = math.inf
    found_claimed_at: float = math.inf


@dataclass(frozen=True)
class Shared:
    """What the models that go in step have in common."""

    models: Sequence[ModelWork]
    budget: Budget
    limits: TokenLimits
    at_once: int
    """How many attempts a tight budget is to cover."""
    claims: Claims
    halt_all: Callable[[Exception], None]

    @property
    def awaits_a_probe(self) -> bool:
        """A server may be cutting prompts, so no more are sent until that is settled."""
        return any(model.cuts.suspects for model in self.models)

    async def cover(self, group: Sequence[Sending], retry: bool = False) -> bool:
        """Sets money aside for the next attempt of each. If there is none, the models stop."""
        if self.budget.limit == math.inf:
            for each in group:
                each.attempt, each.set_aside = Attempt(each.model, each.job.request), 0.0
                self.budget.set_aside(0.0)
            return True

        def needed() -> float:
            for each in group:
                each.attempt = self.limits.attempt(each.model, each.job, self.at_once)
            spare = (self.limits.spare(each.job, each.attempt) for each in group)
            return sum(each.attempt.to_set_aside for each in group) + max(spare, default=0)

        if not await self.budget.make_room(needed, retry):
            for model in self.models:
                model.stop(self.budget.reached(needed()))
            return False
        for each in group:
            each.set_aside = each.attempt.to_set_aside
            self.budget.set_aside(each.set_aside)
        return True

    def still_covers(self, sending: Sending) -> bool:
        """A reply that cost more than its worst case may have come while this one waited."""
        if not sending.set_aside:
            return True
        too_little = sending.model.overrun and sending.attempt.to_set_aside > sending.set_aside
        return not (too_little or self.budget.overdrawn)

    def uncover(self, sending: Sending) -> None:
        if sending.set_aside is not None:
            self.budget.give_back(sending.set_aside)
            sending.set_aside = None
