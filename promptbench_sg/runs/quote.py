"""What a dry run finds: the price of a run that has not been made."""

from collections.abc import Sequence
from typing import Any

from promptbench_sg.core.figures import total
from promptbench_sg.core.frozen import Frozen, Interval, view
from promptbench_sg.runs.summary import Summary
from promptbench_sg.runs.usage import Usage

COUNTS = ("requests", "cache_hits", "input_tokens", "output_tokens")
COSTS = ("cost_usd", "max_cost_usd", "batch_cost_usd", "batch_max_cost_usd")


class Price(Frozen, frozen=True):
    """The expected cost of one model on one task, or of several together. It is None if unknown."""

    model: str
    task: str
    requests: int
    cache_hits: int
    input_tokens: int
    output_tokens: int
    cost_usd: float | None
    max_cost_usd: float | None
    batch_cost_usd: float | None
    batch_max_cost_usd: float | None
    cost_range_usd: Interval | None = None
    """From no thinking to much, where we do not know how much a model thinks."""
    batch_cost_range_usd: Interval | None = None
    replies_measured: int = 0
    """How many cached replies the lengths go by."""
    prompt_cache_saving_usd: float = 0.0
    """How much more it costs if the provider's prompt cache is never hit."""

    def range_of(self, batch: bool) -> Interval | None:
        """The expected cost at both its ends. None if the price is unknown."""
        cost = self.batch_cost_usd if batch else self.cost_usd
        spread = self.batch_cost_range_usd if batch else self.cost_range_usd
        return None if cost is None else spread or (cost, cost)


def sum_of(prices: Sequence[Price]) -> Price:
    sums: dict[str, Any] = {name: sum(getattr(p, name) for p in prices) for name in COUNTS}
    sums |= {name: total([getattr(p, name) for p in prices]) for name in COSTS}
    if any(p.cost_range_usd for p in prices) and sums["cost_usd"] is not None:
        for name, batch in (("cost_range_usd", False), ("batch_cost_range_usd", True)):
            ends = zip(*filter(None, (p.range_of(batch) for p in prices)), strict=True)
            sums[name] = tuple(map(sum, ends))
    sums["replies_measured"] = max((p.replies_measured for p in prices), default=0)
    sums["prompt_cache_saving_usd"] = sum(p.prompt_cache_saving_usd for p in prices)
    return Price("all", "total", **sums)


class BudgetFit(Frozen, frozen=True):
    """The largest `--limit` that should fit, and that is sure to. None: the whole run does."""

    usd: float
    limit: int | None
    safe_limit: int | None


class Quote(Frozen, frozen=True):
    complete: bool
    """The cache has every response."""
    warnings: tuple[str, ...]
    estimates: tuple[Price, ...]
    budget: BudgetFit | None = None
    batch: bool = False

    def without_results(self) -> Summary:
        return Summary(self.complete, (), (), Usage(), self.warnings, ())

    def view(self) -> dict[str, Any]:
        """The quote in the shape of a summary, so that a program can read either."""
        whole = sum_of(self.estimates)
        if self.batch:
            whole = whole.changed(
                cost_usd=whole.batch_cost_usd, max_cost_usd=whole.batch_max_cost_usd
            )
        usage = {name: getattr(whole, name) for name in (*COUNTS, *COSTS)}
        if whole.cost_range_usd:
            usage["cost_range_usd"] = view(whole.range_of(self.batch))
        return {
            **self.without_results().view(),
            "usage": usage,
            "dry_run": True,
            "estimates": view(self.estimates),
            **({"budget": self.budget.view()} if self.budget else {}),
        }
