"""What replies cost."""

from collections.abc import Iterable

from promptbench_sg.core.figures import mean, total
from promptbench_sg.core.record import Record


def spent_on(records: Iterable[Record]) -> float | None:
    """When they were bought. A reply that several records share counts once."""
    costs = {r.keys or id(r): r.cost_usd for r in records if r.status not in ("failed", "too_long")}
    return total(costs.values())


def price_of_an_answer(records: Iterable[Record]) -> float | None:
    """Their mean by direct calls, so that a batch job's discount decides nothing."""
    prices = [r.price_usd for r in records if r.status not in ("failed", "too_long")]
    return mean(prices) if prices else None
