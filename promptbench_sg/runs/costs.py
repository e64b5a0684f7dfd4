"""What replies cost."""

from collections.abc import Iterable

from promptbench_sg.core.figures import mean, total
from promptbench_sg.core.record import Record


def spent_on(records: Iterable[Record]) -> float | None:
    """What the replies cost when they were bought. One that several records share counts once."""
    costs = {r.keys or id(r): r.cost_usd for r in records if r.status not in ("failed", "too_long")}
    return total(costs.values())


def price_of_an_answer(records: Iterable[Record]) -> float | None:
    """The mean price by direct calls, so that a batch job's discount decides nothing."""
    prices = [r.price_usd for r in records if r.status not in ("failed", "too_long")]
    return mean(prices) if prices else None
