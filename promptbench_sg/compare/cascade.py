"""`--cascade`: a cheap side that answers what it is sure of, and passes the rest to the best."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from statistics import NormalDist
from typing import Literal

import numpy as np

from promptbench_sg.analysis.gap import LEVEL
from promptbench_sg.analysis.thresholds import candidates
from promptbench_sg.compare.comparison import SAVING, Comparison
from promptbench_sg.compare.measuring import Measurer
from promptbench_sg.compare.pairing import Shared, headline
from promptbench_sg.compare.sides import Side
from promptbench_sg.compare.thresholds import has_confidences
from promptbench_sg.core.cell import differing_axes
from promptbench_sg.core.record import Record
from promptbench_sg.runs.result import Result
from promptbench_sg.runs.verdict import Cascade


@dataclass(frozen=True)
class CascadeSearch:
    outcome: Literal[
        "recommended", "no rivals", "no prices", "no confidence", "unproven", "no saving"
    ]
    cascade: Cascade | None = None
    """The cheapest that is shown to be within the margin, whether or not it is recommended."""
    single: Side | None = None
    """The cheapest side that is good enough alone."""
    single_price: float = 0.0


@dataclass(frozen=True)
class _Tried:
    cascade: Cascade
    highest_price: float
    """That the share of items passed on allows for."""


def search_for_a_cascade(found: Comparison | None) -> CascadeSearch:
    """The cheap sides share the 5% chance of a false promise."""
    if found and found.how.baseline:  # a cascade ends at the best side, whichever that is
        found = Comparison(found.sides, found.by, replace(found.how, baseline=None))
    if not (found and found.is_a_contest):
        return CascadeSearch("no rivals")
    best = found.leader
    if not found.price(best):
        return CascadeSearch("no prices")
    cheap = [
        side
        for side in found.against(best)
        if found.is_cheaper(side, best) or (found.price(side) is None and _is_imported(side))
        if has_confidences(list(side.run_of))
    ]
    if not cheap:
        return CascadeSearch("no confidence")
    shown = filter(None, (_least_cautious(found, side, LEVEL / len(cheap)) for side in cheap))
    if not (tried := min(shown, key=lambda x: x.cascade.cost_per_1000_usd, default=None)):
        return CascadeSearch("unproven")
    good = [side for side in found.within_margin if found.is_fast_enough(side)] or [best]
    single = min(good, key=lambda side: _price(found, side))
    price = _price(found, single)
    saves = tried.highest_price < (1 - SAVING) * price
    return CascadeSearch("recommended" if saves else "no saving", tried.cascade, single, price)


def _is_imported(side: Side) -> bool:
    return not any(cell.scoring for cell in side.cells)


def _price(found: Comparison, side: Side) -> float:
    """A table of predictions that gives no cost counts as free."""
    price = found.price(side)
    return price if price is not None else 0.0 if _is_imported(side) else math.inf


def _least_cautious(found: Comparison, first: Side, level: float) -> _Tried | None:
    """Thresholds are tested from the most cautious on, up to the first that fails."""
    best, margin = found.leader, found.how.margin or 0.0
    every = found.measurer.shared(first, best)
    shared = {task: every[task] for task in headline(x.task for x in every.values())[1]}
    items = [pair for each in shared.values() for _, cell in _cells(each) for pair in cell]
    confidences = np.array([_confidence(own) for own, _ in items])
    if not (confidences >= 0).any():
        return None
    count, kept = sum(len(each.items) for each in shared.values()), None
    for threshold in candidates(confidences[confidences >= 0]):
        side = _cascade_as_a_side(first, best, shared, threshold)
        measurer = Measurer(found.by)
        pair = measurer.pair(best, side, exact=False)
        lowest = pair.lead_at(side, 2 * level)[0]  # only one end of the interval is used
        if not (pair.is_tested and lowest >= -margin):
            break
        if not _is_fast_enough(items, threshold, found.how.max_seconds):
            continue
        passed = float((confidences < threshold).mean())
        own, theirs = _price(found, first), _price(found, best)
        unsure = NormalDist().inv_cdf(1 - LEVEL) * math.sqrt(passed * (1 - passed) / count)
        price = own + theirs * passed * _relative_price(items, threshold)
        score = measurer.score(pair.basis(1), pair.weights)
        cascade = Cascade(first.name, best.name, threshold, passed, price, score, max(-lowest, 0.0))
        kept = _Tried(cascade, price + theirs * unsure)
    return kept


_Items = list[tuple[Record, Record]]
"""Each item, as the cheap side and as the best one answered it."""


def _cells(shared: Shared) -> Iterator[tuple[Result, _Items]]:
    """Each cell of the side that has more, with the other's cell of the same prompt if it can."""
    first, best = shared.results
    for result in max(best, first, key=len):
        nearest = (min(side, key=partial(_distance, result)) for side in (first, best))
        yield result, list(zip(*map(shared.records_of, nearest), strict=True))


def _distance(a: Result, b: Result) -> int:
    return len(differing_axes([a.cell, b.cell]))


def _confidence(record: Record) -> float:
    """An item with no answer or no confidence is always passed on."""
    confidence = record.confidence if record.status == "ok" else None
    return -1.0 if confidence is None else confidence


def _cascade_as_a_side(
    first: Side, best: Side, shared: Mapping[str, Shared], threshold: float
) -> Side:
    side = Side("cascade")
    run_of = {**first.run_of, **best.run_of}
    for each in shared.values():
        for result, items in _cells(each):
            answers = [own if _confidence(own) >= threshold else theirs for own, theirs in items]
            side.add(replace(result, task=each.task, records=answers), run_of[result])
    return side


def _relative_price(items: _Items, threshold: float) -> float:
    """The price of the items that are passed on, against all. Hard items tend to be longer."""
    prices = np.array([theirs.price_usd or 0.0 for _, theirs in items])
    passed = np.array([_confidence(own) < threshold for own, _ in items])
    return float(prices[passed].mean() / prices.mean()) if passed.any() and prices.any() else 1.0


def _is_fast_enough(items: _Items, threshold: float, most: float | None) -> bool:
    if most is None:
        return True
    asked = ([own] if _confidence(own) >= threshold else [own, theirs] for own, theirs in items)
    times = [[record.seconds for record in each] for each in asked]
    known = [sum(filter(None, each)) for each in times if None not in each]
    return bool(known) and float(np.percentile(known, 95)) <= most
