"""Scores pooled over prompts, and the gaps between them.

Items, templates, seeds and variants are crossed sources of noise. The variance of a pooled gap is
that of the items, plus what each other source adds beyond its share of the items' own scatter.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from statistics import fmean
from typing import Any
from zlib import crc32

import numpy as np

from promptbench_sg.analysis.gap import Gap
from promptbench_sg.analysis.jackknife import Jackknife, lined_up
from promptbench_sg.analysis.metrics import F1_METRICS, Array, counts_labels, score_range
from promptbench_sg.core.cell import AXES, NOISE, Axis, Cell
from promptbench_sg.core.gold import parts_of
from promptbench_sg.core.record import Gold, Prediction, Record
from promptbench_sg.core.task import Task

FEWEST_PROMPTS = 5
_FEWEST_LEVELS = 3
_TEMPLATE = AXES["template"]
# Repeats are drawn anew for each item, so the items' variance holds theirs already.
_CROSSED = [axis for axis in NOISE if axis.name != "repeat"]


@dataclass(frozen=True)
class Pool:
    """One side's cells on one task, averaged."""

    task: Task
    cells: Sequence[Cell]
    figures: Sequence[Jackknife]
    answers: Array
    """A number for each item, which is equal where two pools answer alike."""
    step: float
    """How far one cluster can move the score, going by the golds alone."""
    step_of_a_hit: float = 0.0
    """How far it falls with one hit fewer, which is further if the side finds few of a label."""
    clusters: Array | None = None
    """Each item's, as a number. None where each is its own."""

    @cached_property
    def mean(self) -> Jackknife:
        return _mean(self.figures)

    @cached_property
    def by_level(self) -> dict[Axis, dict[Any, Jackknife]]:
        """Its mean at each level of each source of noise that varies in it."""
        found = {}
        for axis in _CROSSED:
            members = defaultdict(list)
            for cell, figure in zip(self.cells, self.figures, strict=True):
                members[cell.level(axis)].append(figure)
            matters = not axis.needs_shots or any(cell.shots for cell in self.cells)
            if len(members) > 1 and matters:
                found[axis] = {level: _mean(members[level]) for level in sorted(members, key=str)}
        return found


def pool(
    task: Task,
    cells: Sequence[Cell],
    records: Sequence[Sequence[Record]],
    figures: Sequence[Jackknife],
) -> Pool:
    """Several cells' results on one task, taken together.

    Each cell's records are of the same items, in the same order.
    """
    numbers: dict[str, int] = {}
    clusters = [numbers.setdefault(record.cluster, len(numbers)) for record in records[0]]
    given = np.mean(
        [[_code(record.prediction, record.gold) for record in each] for each in records], axis=0
    )
    step, weights = _step(task, records[0], {}), _weights_of_hits(task, records)
    step_of_a_hit = _step(task, records[0], weights) if weights else step
    return Pool(task, cells, lined_up(figures), given, step, step_of_a_hit, np.array(clusters))


def _step(task: Task, records: Sequence[Record], weights: Mapping[object, float]) -> float:
    """A metric that counts labels moves further with a cluster that holds a rare one."""
    low, high = score_range(task)
    usual = (high - low) / _as_many_as(Counter(record.cluster for record in records))
    if not counts_labels(task):
        return usual
    holding: dict[object, Counter[str]] = defaultdict(Counter)
    for record in records:
        for label in set(parts_of(record.gold)):
            holding[label][record.cluster] += 1
    steps = {x: 50 * weights.get(x, 1) / _as_many_as(sizes) for x, sizes in holding.items()}
    rarest = max(steps.values(), default=0)
    of_f1 = steps.get(task.positive, 0) if task.positive else rarest / max(len(holding), 1)
    own = dict.fromkeys(F1_METRICS, of_f1) | {"mcc": rarest}
    return fmean(max(usual, own.get(name, 0)) for name in task.metrics)


def _weights_of_hits(task: Task, cells: Sequence[Sequence[Record]]) -> dict[object, float]:
    """By how many times a label's F1 hangs more on one hit than that of a perfect side does."""
    if not counts_labels(task):
        return {}
    gold, given, hits = Counter[object](), Counter[object](), Counter[object]()
    answers = Counter((record.gold, record.prediction) for each in cells for record in each)
    for answer, count in answers.items():
        right, predicted = (set(parts_of(each)) for each in answer)
        for tally, labels in ((gold, right), (given, predicted), (hits, right & predicted)):
            tally.update(dict.fromkeys(labels, count))
    both = gold + given
    return {x: max(4 * gold[x] * (both[x] - hits[x]) / both[x] ** 2, 1) for x in hits}


def _as_many_as(sizes: Counter[str]) -> float:
    """The number of equal clusters that these unequal ones are worth."""
    return sizes.total() ** 2 / sum(size * size for size in sizes.values())


@lru_cache(maxsize=1 << 16)
def _code(prediction: Prediction, gold: Gold) -> float:
    """A number for an answer and its gold, as the same answer to a twin is another outcome."""
    return crc32(ascii((prediction, gold)).encode()) / 2**32


def _mean(figures: Sequence[Jackknife]) -> Jackknife:
    deviations = np.mean([each.deviations for each in figures], axis=0)
    return Jackknife(math.fsum(each.score for each in figures) / len(figures), deviations)


@dataclass(frozen=True)
class Scatter:
    """A gap at each level of one source of noise."""

    gaps: Array
    from_items: float
    """The variance that the items alone would give their mean."""

    @property
    def variance(self) -> float:
        return float(self.gaps.var(ddof=1)) / len(self.gaps)


@dataclass(frozen=True)
class Noise:
    """One source of noise, with the levels that it has here."""

    axis: Axis
    levels: tuple[Any, ...]
    side: str
    """`a` or `b` where the other side has other levels. Empty where the two share them."""

    @property
    def counts_as_noise(self) -> bool:
        """Whether it has enough levels. With fewer, a verdict is about those very levels."""
        return len(self.levels) >= (FEWEST_PROMPTS if self.axis is _TEMPLATE else _FEWEST_LEVELS)


@dataclass(frozen=True)
class Contrast:
    """b minus a, on one task or on a weighted sum of tasks."""

    items_only: Gap
    scatters: Mapping[Noise, Scatter]
    over_prompts: bool
    """Every task has enough templates for a claim about others like them."""

    @cached_property
    def gap(self) -> Gap:
        noise = [(s, each) for s, each in self.scatters.items() if s.counts_as_noise]
        added = [max(each.variance - each.from_items, 0.0) for _, each in noise]
        if not noise or math.isnan(self.items_only.item_variance):
            return self.items_only
        # Where a few templates happen to agree, their variance seems both small and well known.
        # So the degrees of freedom go by a variance that is one standard error higher.
        parts = [(self.items_only.variance, self.items_only.degrees)]
        whole = self.items_only.variance
        for source, each in noise:
            degrees, variance = len(each.gaps) - 1, each.variance
            if source.axis is _TEMPLATE:
                variance = max(variance, each.from_items) * (1 + math.sqrt(2 / degrees))
            parts.append((variance, degrees))
            whole += max(variance - each.from_items, 0.0)
        return replace(
            self.items_only, prompt_variance=sum(added), degrees=_satterthwaite(whole, parts)
        )

    def prompts(self) -> tuple[int, int | None, int | None]:
        """How many there are, and on how many a and b lead, if the two have the same ones."""
        templates = {s: each for s, each in self.scatters.items() if s.axis is _TEMPLATE}
        if any(source.side for source in templates):
            return min(len(source.levels) for source in templates), None, None
        gaps = np.concatenate(
            [each.gaps for each in templates.values()] or [np.array([self.gap.value])]
        )
        return len(gaps), int((gaps < -1e-9).sum()), int((gaps > 1e-9).sum())


def contrast(a: Pool | None, b: Pool) -> Contrast:
    """The gap from a to b. Without `a`, it is b's own score, as a gap to zero."""
    if a and len(a.mean.deviations) != len(b.mean.deviations):
        a, b = (replace(x, figures=[each.in_portions() for each in x.figures]) for x in (a, b))
    whole = _minus(b.mean, a.mean if a else None)
    low, high = score_range(b.task)
    clusters = np.arange(len(b.answers)) if b.clusters is None else b.clusters
    sizes = np.bincount(clusters)
    flipped = np.bincount(clusters, np.abs(b.answers - (a or b).answers) > 1e-9)
    flipped, usual = flipped[flipped > 0], sizes @ sizes / sizes.sum()
    gap = Gap(
        value=round(whole.score, 12) + 0.0,  # so that equal scores in another order are a tie
        item_variance=float(whole.deviations @ whole.deviations) if len(sizes) > 1 else math.nan,
        prompt_variance=0.0,
        degrees=max(len(whole.deviations) - 1, 1),
        flips=len(flipped),
        step=max(b.step, a.step_of_a_hit, b.step_of_a_hit) if a else b.step,
        clusters=len(sizes),
        most=high - low,
        flip_size=min(float(np.mean((flipped / usual) ** 2)), 1.0) if len(flipped) else 1.0,
    )
    scatters = dict(_scatters(a, b))
    over_prompts = any(s.axis is _TEMPLATE and s.counts_as_noise for s in scatters)
    return Contrast(gap, scatters, over_prompts)


def _minus(b: Jackknife, a: Jackknife | None) -> Jackknife:
    return Jackknife(b.score - a.score, b.deviations - a.deviations) if a else b


def _scatters(a: Pool | None, b: Pool) -> Iterator[tuple[Noise, Scatter]]:
    for axis in _CROSSED:
        first, second = a.by_level.get(axis, {}) if a else {}, b.by_level.get(axis, {})
        if first and first.keys() == second.keys():
            columns = {"": {level: _minus(second[level], first[level]) for level in first}}
        else:
            columns = {"a": first, "b": second}
        for side, by_level in columns.items():
            if size := len(by_level):
                deviations = np.array([each.deviations for each in by_level.values()])
                residual = float(deviations.var(axis=0, ddof=1).sum()) / size
                gaps = np.array([each.score for each in by_level.values()])
                yield Noise(axis, tuple(by_level), side), Scatter(gaps, residual)


def combined(parts: Sequence[tuple[Contrast, float]]) -> Contrast:
    """Tasks with their weights. Their items are independent, but a template's effect is not."""
    if len(parts) == 1:
        return parts[0][0]
    gaps = [(part.items_only, weight) for part, weight in parts]
    variances = [(weight**2 * gap.item_variance, gap.degrees) for gap, weight in gaps]
    variance = sum(each for each, _ in variances)
    scatters: dict[Noise, Scatter] = {}
    for part, weight in parts:
        for source, each in part.scatters.items():
            so_far = scatters.get(source, Scatter(np.zeros(len(each.gaps)), 0.0))
            scatters[source] = Scatter(
                so_far.gaps + weight * each.gaps, so_far.from_items + weight**2 * each.from_items
            )
    flips = sum(gap.flips for gap, _ in gaps)
    whole = Gap(
        value=round(math.fsum(weight * gap.value for gap, weight in gaps), 10) + 0.0,
        item_variance=variance,
        prompt_variance=0.0,
        degrees=_satterthwaite(variance, variances),
        flips=flips,
        step=max(weight * gap.step for gap, weight in gaps),
        clusters=sum(gap.clusters for gap, _ in gaps),
        most=sum(weight * gap.most for gap, weight in gaps),
        flip_size=math.fsum(gap.flips * gap.flip_size for gap, _ in gaps) / flips if flips else 1.0,
    )
    return Contrast(whole, scatters, all(part.over_prompts for part, _ in parts))


def _satterthwaite(variance: float, parts: Sequence[tuple[float, float]]) -> float:
    """The degrees of freedom of a sum of variances, from each one's own."""
    unsure = sum(each**2 / degrees for each, degrees in parts)
    degrees = variance**2 / unsure if unsure > 0 else sum(degrees for _, degrees in parts)
    return round(max(degrees, min(degrees for _, degrees in parts)), 2)
