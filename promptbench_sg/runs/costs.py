"""What replies cost, in money and in time."""

from collections.abc import Iterable, Sequence
from statistics import quantiles
from typing import NamedTuple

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


class Latency(NamedTuple):
    median: float | None
    slow: float | None
    """The 95th percentile."""
    timed: float
    """The share of the answers that these rest on."""


def latency_of(records: Sequence[Record]) -> Latency:
    times = [record.seconds for record in records if record.seconds is not None]
    if not times:
        return Latency(None, None, 0.0)
    twentieths = quantiles(times, n=20, method="inclusive") if times[1:] else times * 19
    asked = sum(record.status != "too_long" for record in records)
    return Latency(twentieths[9], twentieths[18], len(times) / max(asked, 1))
