"""What an attempt can cost, and what it then counts for against the cap."""

from dataclasses import dataclass, replace
from functools import cached_property

from promptbench_sg.backends.base import Fault
from promptbench_sg.backends.hosted.room import MOST_THAT_MODELS_ALLOW
from promptbench_sg.core.messages import Request, Response
from promptbench_sg.execution.money.bill import Bill
from promptbench_sg.execution.money.budget import Budget

_MARGIN_ON_AN_OVERRUN = 2
_MOST_TOKENS_A_SECOND = 1000
# These say that the work has ended. After a timeout or a lost connection, it may still go on.
_WORK_BROKE_OFF = (200, 502, 520)


@dataclass(frozen=True)
class Attempt:
    """One sending of a request, as the budget sees it."""

    bill: Bill
    request: Request | None
    """None for a batch job's row that this run does not need."""
    batch: bool = False
    limit: int | None = None
    """A token limit below the request's own."""

    @cached_property
    def worst(self) -> float:
        return self.bill.worst_case(self.request, self.batch, self.limit) if self.request else 0.0

    @property
    def to_set_aside(self) -> float:
        """Its worst case, and more for a model whose replies have cost more than theirs."""
        return self.worst + _MARGIN_ON_AN_OVERRUN * self.bill.overrun

    @property
    def beyond_its_limit(self) -> float:
        """What much thinking would add, where the token limit does not cover that."""
        if self.bill.backend.capabilities.limit_holds:
            return 0.0
        return replace(self, limit=MOST_THAT_MODELS_ALLOW).worst

    def charge(self, budget: Budget, priced: Response) -> None:
        """Counts its reply. One that came without usage figures is taken at its worst."""
        worst = self.worst
        if priced.cost_usd is None:
            self.charge_unknown(budget, worst)
            return
        budget.spent += priced.cost_usd
        if worst and self.bill.tariff:
            budget.possible_premiums += priced.cost_usd * (self.bill.tariff.at_most - 1)
        if "blocked" in priced.caveats:  # no usage comes back, but its prompt may be billed
            self.charge_unknown(budget, replace(self, limit=1).worst)
        if worst and priced.cost_usd > worst:
            self.bill.overrun = max(self.bill.overrun, priced.cost_usd - worst)

    def charge_failure(self, budget: Budget, fault: Fault, seconds: float | None = None) -> None:
        """Counts its failure. `seconds` is how long the server had, which bounds its output."""
        if fault.usage:
            self.charge(budget, self.bill.discard(fault.usage, self.batch))
        elif fault.maybe_billed:
            most = self.to_set_aside
            if seconds is not None and fault.status in _WORK_BROKE_OFF:
                tokens = 1 + int(seconds * _MOST_TOKENS_A_SECOND)
                most = min(most, replace(self, limit=tokens).worst)
            self.charge_unknown(budget, most)

    def charge_unknown(self, budget: Budget, most: float) -> None:
        """Counts it as possibly billed, for at most that amount."""
        self.bill.possibly_billed += most
        budget.possibly_billed += most
