"""What an attempt can cost, and what it then counts for against the cap."""

from dataclasses import dataclass, replace

from promptbench_sg.backends.base import Fault
from promptbench_sg.core.messages import Request, Response
from promptbench_sg.execution.budget import Budget
from promptbench_sg.execution.work import ModelWork

_MARGIN_ON_AN_OVERRUN = 2
_MOST_TOKENS_A_SECOND = 1000
# These say that the work has ended. After a timeout or a lost connection, it may still go on.
_WORK_BROKE_OFF = (200, 502, 520)


def worst_case(
    model: ModelWork, request: Request, batch: bool = False, limit: int | None = None
) -> float:
    return model.tariff.worst_case(model.backend, request, batch, limit) if model.tariff else 0.0


def charge_for(response: Response, model: ModelWork, worst: float) -> float:
    """A reply that comes without usage figures is taken at its worst."""
    if response.cost_usd is not None:
        return response.cost_usd
    model.possibly_billed += worst
    return worst


@dataclass(frozen=True, slots=True)
class Attempt:
    """One sending of a request, as the budget sees it."""

    model: ModelWork
    request: Request | None
    """None for a batch job's row that this run does not need."""
    batch: bool = False
    limit: int | None = None
    """A token limit below the request's own."""

    @property
    def worst(self) -> float:
        return worst_case(self.model, self.request, self.batch, self.limit) if self.request else 0.0

    @property
    def to_set_aside(self) -> float:
        """More than its worst case, for a model whose replies have cost more than theirs."""
        return self.worst + _MARGIN_ON_AN_OVERRUN * self.model.overrun

    def charge(self, budget: Budget, priced: Response) -> None:
        model, worst = self.model, self.worst
        if priced.cost_usd is None:
            self.doubt(budget, worst)
            return
        budget.spent += priced.cost_usd
        if worst and priced.cost_usd > worst:
            model.overrun = max(model.overrun, priced.cost_usd - worst)
            model.activity = f"a reply cost ${model.overrun:.2g} more than its worst case"

    def charge_failure(self, budget: Budget, fault: Fault, seconds: float | None = None) -> None:
        """`seconds` is how long the server had, which bounds what it can have written."""
        if fault.usage:
            self.charge(budget, self.model.discard(fault.usage, self.batch))
        elif fault.maybe_billed:
            most = self.to_set_aside
            if seconds is not None and fault.status in _WORK_BROKE_OFF:
                tokens = 1 + int(seconds * _MOST_TOKENS_A_SECOND)
                most = min(most, replace(self, limit=tokens).worst)
            self.doubt(budget, most)

    def doubt(self, budget: Budget, amount: float) -> None:
        self.model.possibly_billed += amount
        budget.doubt += amount
