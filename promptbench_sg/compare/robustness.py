"""Whether a score carries over to changed items, and whether it falls further than others' do.

Changed items may be harder or wrongly labelled, but that falls on every model. So only a drop
beyond the other models' says anything about one of them.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from promptbench_sg.analysis.diagnosis import majority_baseline
from promptbench_sg.analysis.drops import Drop, Excess, Scale, beyond
from promptbench_sg.analysis.gap import LEVEL
from promptbench_sg.analysis.metrics import score_range
from promptbench_sg.compare.measuring import Measurer
from promptbench_sg.compare.pairing import records_behind
from promptbench_sg.compare.pairs import Pair, corrected
from promptbench_sg.compare.sides import Side
from promptbench_sg.core.frozen import Interval
from promptbench_sg.core.record import Record
from promptbench_sg.runs.result import Result
from promptbench_sg.runs.verdict import Beyond, Robustness, clear_side_of

INPUT = "input"


@dataclass(frozen=True, eq=False)
class OnBothForms:
    """One side on pairs of items. Both forms of an item go by one name, so that they pair."""

    input: str
    side: Side
    originals: Side
    changed: Side
    wholes: Mapping[Result, Result]
    """Each result of those two -> the one in its run that it was taken from."""


@dataclass(frozen=True, eq=False)
class Carried:
    """One row of the table."""

    both_forms: OnBothForms
    pair: Pair
    figures: Robustness
    falls_further: bool
    """By more points than the others, which harder items may still explain."""


def sides_on_both_forms(sides: Sequence[Side]) -> list[OnBothForms]:
    found: dict[tuple[str, Side], OnBothForms] = {}
    for side in sides:
        for original, run in side.run_of.items():
            for changed in run.perturbed_forms_of(original):
                before, after = _aligned(original, changed)
                if not after.records:
                    continue
                name = changed.cell.input or ""
                so_far = found.get((name, side)) or OnBothForms(
                    name, side, _like(side), _like(side), {}
                )
                so_far.originals.add(before, run)
                so_far.changed.add(after, run)
                wholes = {**so_far.wholes, before: original, after: changed}
                found[name, side] = replace(so_far, wholes=wholes)
    return sorted(found.values(), key=lambda each: each.input)


def _like(side: Side) -> Side:
    return Side(side.name, side.group, side.model)


def _aligned(original: Result, changed: Result) -> tuple[Result, Result]:
    """An original stands once for each of its changed forms, and they are all one cluster."""
    by_id = {record.id: record for record in original.scored}
    before: list[Record] = []
    after: list[Record] = []
    for record in changed.scored:
        if first := by_id.get(record.original or ""):
            item = {"id": record.id, "content": record.id + first.content}
            item |= {"group": record.group, "cluster": first.cluster}
            before.append(first.changed(**item))
            after.append(record.changed(**item))
    partial = original.lacks_items or changed.lacks_items
    return (
        replace(original, records=before, partial=partial),
        replace(changed, records=after, partial=partial),
    )


def carried_over(on_both_forms: Sequence[OnBothForms], margin: float | None) -> list[Carried]:
    """Each side's change on its headline, and on each of several tasks, as one family."""
    measurer = Measurer(INPUT)
    measured = [(each, pair) for each in on_both_forms for pair in _pairs(each, measurer)]
    rivals: dict[tuple[str, str], list[OnBothForms]] = defaultdict(list)
    for each, pair in measured:
        rivals[each.input, pair.task].append(each)
    # Only a fall is ever held against a side, so each test is one-sided.
    level = min(2 * LEVEL / max(len(measured), 1), LEVEL)
    found = []
    for (each, _), pair in zip(measured, corrected([x for _, x in measured]), strict=True):
        others = _others(each, rivals[each.input, pair.task])
        excess = _excess(each, others, pair, measurer, level) if others else None
        figures = _figures(each, pair, _beyond(excess, pair) if others else None, measurer, margin)
        found.append(Carried(each, pair, figures, excess is not None and excess.plain[1] < 0))
    return found


def _pairs(both_forms: OnBothForms, measurer: Measurer) -> Iterator[Pair]:
    sides = both_forms.originals, both_forms.changed
    if tasks := measurer.shared(*sides):
        whole = measurer.pair(*sides, exact=False)
        yield whole
        yield from (measurer.pair(*sides, [x], exact=False) for x in tasks if x != whole.task)


def _others(own: OnBothForms, rivals: Sequence[OnBothForms]) -> list[OnBothForms]:
    """The other models, with the same shots if any has those."""

    def levels(both_forms: OnBothForms, axis: str) -> set[object]:
        return {getattr(cell, axis) for cell in both_forms.side.cells}

    others = [x for x in rivals if levels(x, "model").isdisjoint(levels(own, "model"))]
    return [x for x in others if levels(x, "shots") == levels(own, "shots")] or others


def _excess(
    own: OnBothForms, others: Sequence[OnBothForms], pair: Pair, measurer: Measurer, level: float
) -> Excess | None:
    """A side's change of score beyond the others', on the pairs of items that all have."""
    sides = [side for each in (own, *others) for side in (each.originals, each.changed)]
    shared = measurer.shared(*sides)
    if not pair.weights.keys() <= shared.keys():
        return None
    drops = [
        Drop(
            [
                (measurer.pool(shared[t], n), measurer.pool(shared[t], n + 1), weight)
                for t, weight in pair.weights.items()
            ]
        )
        for n in range(0, len(sides), 2)
    ]
    lowest = guess = highest = 0.0
    for task, weight in pair.weights.items():
        low, high = score_range(shared[task].task)
        majority = majority_baseline(shared[task].task, shared[task].items)
        lowest, highest = lowest + weight * low, highest + weight * high
        guess += weight * (max(low, 0.0) if majority is None else majority)
    return beyond(drops[0], drops[1:], Scale(lowest, guess, highest), level)


def _beyond(excess: Excess | None, pair: Pair) -> Beyond:
    if excess is None or _says_nothing(excess.plain, pair):
        return Beyond(None, None, "unclear")
    return Beyond(excess.value, excess.interval, clear_side_of(excess.interval))


def _says_nothing(interval: Interval | None, pair: Pair) -> bool:
    """A handful of passages gives an interval around zero that is as wide as the whole scale."""
    if interval is None:
        return True
    low, high = interval
    return low <= 0 <= high and high - low >= pair.gap.most


def _figures(
    both_forms: OnBothForms,
    pair: Pair,
    excess: Beyond | None,
    measurer: Measurer,
    margin: float | None,
) -> Robustness:
    effect = pair.effect(INPUT, margin)
    before, after = (measurer.score(pair.basis(place), pair.weights) for place in (0, 1))
    both_right = [
        not (shared.task.answer.is_wrong(a) or shared.task.answer.is_wrong(b))
        for task, shared in pair.shared.items()
        for a, b in zip(*(records_behind(pair.basis(n), task) for n in (0, 1)), strict=False)
    ]
    models = {cell.model for cell in both_forms.side.cells}
    return Robustness(
        models.pop() if len(models) == 1 else both_forms.side.name,
        both_forms.input,
        pair.task,
        effect.difference,
        None if _says_nothing(effect.ci95, pair) else effect.ci95,
        effect.outcome,
        excess,
        both_forms.side.name,
        effect.n,
        effect.partial,
        None if math.isnan(before) else before,
        None if math.isnan(after) else after,
        sum(both_right) / len(both_right),
    )
