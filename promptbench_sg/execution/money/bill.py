"""What one model's requests have cost in a run."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

from promptbench_sg.backends.base import Backend
from promptbench_sg.core.messages import Request, Response
from promptbench_sg.execution.money.pricing import FREE, Tariff, tariff_for


@dataclass(eq=False)
class Bill:
    backend: Backend
    bought: list[Response] = field(default_factory=list)
    discarded: list[Response] = field(default_factory=list)
    """Billed, but no answer: failures in the shape of a reply, and what a limit or a server cut."""
    spent: float = 0.0
    dearest: float = 0.0
    """The most that one reply has cost."""
    possibly_billed: float = 0.0
    """The worst case of attempts that may have been charged without giving an answer."""
    overrun: float = 0.0
    """The most by which a reply has cost more than its worst case."""
    cut_short: int = 0
    """The replies that a token limit lower than the request's own cut short."""
    cut_thinking: int = 0
    """The replies whose thinking the request's own limit cut."""
    abandoned: int = 0
    """The requests that were still in flight when the run was broken off."""

    @cached_property
    def tariff(self) -> Tariff | None:
        """The model's prices, or None if unknown. The table of prices is loaded on first use."""
        return tariff_for(self.backend)

    def worst_case(self, request: Request, batch: bool = False, limit: int | None = None) -> float:
        return self.tariff.worst_case(self.backend, request, batch, limit) if self.tariff else 0.0

    def worst_in_all(self, request: Request, batch: bool) -> float:
        """Its worst case, and that of asking again if the limit cuts the model's thinking."""
        worst = self.worst_case(request, batch)
        if self.backend.may_lack_room(request):
            worst += self.worst_case(replace(request, more_room=True), batch)
        return worst

    def by_tokens(self, response: Response, batch: bool) -> float | None:
        """What its tokens cost at today's standard price, or in a batch job."""
        tokens_alone = replace(response, cost_usd=None, tier=None)
        return self.tariff.cost(tokens_alone, batch) if self.tariff else None

    def buy(self, response: Response, batch: bool = False) -> Response:
        """Adds a reply that is kept, and gives it back with its price."""
        self.bought.append(priced := self._pay_for(response, batch))
        return priced

    def discard(self, response: Response, batch: bool = False) -> Response:
        """Adds a reply that was billed and is not kept, and gives it back with its price."""
        self.discarded.append(priced := self._pay_for(response, batch))
        return priced

    def write_off(self, responses: Iterable[Response]) -> None:
        """Replies that were bought have turned out to be no answers."""
        wasted = set(map(id, responses))
        self.discarded += [each for each in self.bought if id(each) in wasted]
        self.bought = [each for each in self.bought if id(each) not in wasted]

    def add(self, other: "Bill") -> None:
        self.bought += other.bought
        self.discarded += other.discarded
        self.spent += other.spent
        self.possibly_billed += other.possibly_billed
        self.cut_short += other.cut_short
        self.cut_thinking += other.cut_thinking
        self.abandoned += other.abandoned

    def _pay_for(self, response: Response, batch: bool) -> Response:
        cost = self._cost(response, batch)
        direct = self.by_tokens(response, batch=False) if batch and cost else None
        response = replace(response, cost_usd=cost, direct_cost_usd=direct)
        self.spent += cost or 0.0
        self.dearest = max(self.dearest, cost or 0.0)
        return response

    def _cost(self, response: Response, batch: bool) -> float | None:
        """The backend's own figure, or else by its tokens. None where neither is known."""
        if response.cost_usd is not None:
            return response.cost_usd
        paid = self.backend.capabilities.billing == "paid"
        if self.tariff is None or (paid and (self.tariff is FREE or not response.input_tokens)):
            return None
        return self.tariff.cost(response, batch)
