"""The official metrics, as functions of a weight for each cluster.

All weights at one give the score itself; resampled weights give the bootstrap. So an interval is
always about the real metric.
"""

import re
import string
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from promptbench_sg.analysis.label_counts import LabelCounts, outcomes_of_classes, outcomes_of_sets
from promptbench_sg.core.answers import Answer, Classes, Number, OwnChoices
from promptbench_sg.core.errors import unknown
from promptbench_sg.core.open_answers import LabelSet, Text
from promptbench_sg.core.record import Record
from promptbench_sg.core.task import Task

Array = NDArray[Any]
Sums = Mapping[str, Array]
"""What a scorer has added up, with a row for each resample."""

_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ARTICLES = re.compile(r"\b(a|an|the)\b")


class Scorer(Protocol):
    """Scores clusters 0..n-1. Two more stand for an average cluster all right, and all wrong."""

    signatures: Array
    """A row per cluster. Clusters with equal rows are interchangeable."""
    by_label: LabelCounts | None
    """Only where a metric counts labels."""

    def metrics(self, clusters: Array, weights: Array) -> dict[str, Array]:
        """Each metric's value in each resample.

        `weights` has a row per resample and a column per entry of `clusters`.
        """


def scorer(task: Task, sides: Sequence[Sequence[Record]]) -> Scorer:
    """The clusters of a second side, which has the same items, follow those of the first."""
    ids: dict[tuple[int, str], int] = {}
    clusters = np.array(
        [ids.setdefault((n, r.cluster), len(ids)) for n, side in enumerate(sides) for r in side]
    )
    records = [record for side in sides for record in side]
    answer = task.answer
    if isinstance(answer, Number):
        return _Ratings(task, answer, records, clusters)
    return _Counts(task, records, clusters)


def score_of(metrics: Mapping[str, Array]) -> Array:
    return np.asarray(np.mean(list(metrics.values()), axis=0))


def exact_metrics(task: Task, records: Sequence[Record]) -> dict[str, float | None]:
    return point_metrics(scorer(task, [records]))


def point_metrics(scoring: Scorer) -> dict[str, float | None]:
    size = len(scoring.signatures)
    values = scoring.metrics(np.arange(size), np.ones((1, size)))
    return {name: defined(value[0]) for name, value in values.items()}


def defined(value: Any) -> float | None:
    return None if np.isnan(value) else float(value)


def scorable(records: Sequence[Record]) -> list[Record]:
    """Labelled items, in groups of which no request failed."""
    broken = {record.group for record in records if record.status == "failed"}
    return [r for r in records if r.gold is not None and r.group not in broken]


def _ratio(top: Array, bottom: Array) -> Array:
    return np.asarray(np.divide(top, bottom, out=np.full(top.shape, np.nan), where=bottom > 0))


def _f1(sums: Sums, task: Task) -> Array:
    if not task.labels:
        return _ratio(sums["overlap"], sums["items"])
    by_class = _ratio(2 * sums["hits"], sums["gold"] + sums["predicted"])
    if task.positive:
        return by_class[:, task.labels.index(task.positive)]
    return _ratio(np.nansum(by_class, axis=1), np.isfinite(by_class).sum(axis=1))


def _micro_f1(sums: Sums, task: Task) -> Array:
    return _ratio(2 * sums["hits"].sum(axis=1), (sums["gold"] + sums["predicted"]).sum(axis=1))


def _mcc(sums: Sums, task: Task) -> Array:
    total, gold, predicted = sums["items"], sums["gold"], sums["predicted"]
    covariance = sums["right"] * total - (gold * predicted).sum(axis=1)
    spread = (total**2 - (gold**2).sum(axis=1)) * (total**2 - (predicted**2).sum(axis=1))
    return np.nan_to_num(_ratio(covariance, np.sqrt(spread.clip(0))))  # 0 by convention


def _share(part: str, whole: str) -> Callable[[Sums, Task], Array]:
    return lambda sums, _: _ratio(sums[part], sums[whole])


def _spearman(sums: Sums, task: Task) -> Array:
    weights = sums["weights"]
    return _correlation(_ranks(sums["gold"], weights), _ranks(sums["predicted"], weights), weights)


def _pearson(sums: Sums, task: Task) -> Array:
    weights, both = sums["weights"], (sums["gold"], sums["predicted"])
    # The spread of a constant is rounding noise rather than zero, so look at the values.
    ends = [(np.where(weights > 0, x, np.inf), np.where(weights > 0, x, -np.inf)) for x in both]
    varies = np.all([lows.min(axis=1) < highs.max(axis=1) for lows, highs in ends], axis=0)
    return np.where(varies, _correlation(*both, weights), np.nan)


@dataclass(frozen=True)
class Metric:
    name: str
    meaning: str
    formula: Callable[[Sums, Task], Array]
    """Gives a share or a correlation. Scores are a hundred times that."""
    answers: tuple[type[Answer], ...] = (Classes, OwnChoices)
    """The kinds of answer that it can score."""
    counts: Literal["items", "groups", "labels"] = "items"
    """What its formula needs to have added up, beside the items and those that are right."""
    range: tuple[float, float] = (0, 100)


# fmt: off
METRICS = {metric.name: metric for metric in (
    Metric("accuracy", "the share of items that are right", _share("right", "items"),
           (Classes, OwnChoices, Text, LabelSet)),
    Metric("f1", "the positive class's F1, or the mean over classes; token F1 for entities and "
           "free answers", _f1, (Classes, OwnChoices, Text), "labels"),
    Metric("f1a", "MultiRC's name for the same", _f1, counts="labels"),
    Metric("micro_f1", "F1 over all the labels of all items", _micro_f1, (LabelSet,), "labels"),
    Metric("macro_f1", "the mean F1 of the labels that are gold or predicted at least once", _f1,
           (LabelSet,), "labels"),
    Metric("em", "exact match: the share of items, or of groups, that are wholly right",
           _share("groups_right", "groups"), (Classes, OwnChoices, Text, LabelSet), "groups"),
    Metric("gender_parity", "the share of groups whose items all get one prediction",
           _share("groups_agreeing", "groups"), counts="groups"),
    Metric("mcc", "Matthews' correlation", _mcc, (Classes,), "labels", (-100, 100)),
    Metric("mean_score", "the mean of the scores that another tool's log gives the items",
           _share("right", "items"), ()),
    Metric("pearson", "Pearson's correlation", _pearson, (Number,), range=(-100, 100)),
    Metric("spearman", "Spearman's rank correlation", _spearman, (Number,), range=(-100, 100)),
)}
# fmt: on


F1_METRICS = frozenset(name for name, each in METRICS.items() if each.formula is _f1)


def metrics_for(answer: Answer) -> list[str]:
    return [name for name, metric in METRICS.items() if isinstance(answer, metric.answers)]


def check_metrics(task: Task) -> None:
    for name in task.metrics:
        if name not in (known := metrics_for(task.answer)):
            raise unknown("metric", name, known, task.name)


def counts_labels(task: Task) -> bool:
    """Whether a metric of the task goes by each label's hits, misses and false alarms."""
    return bool(task.labels) and any(METRICS[name].counts == "labels" for name in task.metrics)


def score_range(task: Task) -> tuple[float, float]:
    lows, highs = zip(*(METRICS[name].range for name in task.metrics), strict=True)
    return sum(lows) / len(lows), sum(highs) / len(highs)


def _apply_formulas(sums: Sums, task: Task) -> dict[str, Array]:
    return {name: 100 * METRICS[name].formula(sums, task) for name in task.metrics}


class _Counts:
    """Classification metrics are all functions of counts that add up over clusters."""

    def __init__(self, task: Task, records: Sequence[Record], clusters: Array) -> None:
        self._task, self._clusters = task, clusters
        ids: dict[tuple[int, str], int] = {}
        pairs = zip(clusters.tolist(), records, strict=True)
        self._groups = np.array([ids.setdefault((c, r.group), len(ids)) for c, r in pairs])
        self._first_of_group = np.unique(self._groups, return_index=True)[1]
        answer = task.answer
        correct = list(map(answer.correct, records))
        credits = [
            x if r.credit is None else r.credit for r, x in zip(records, correct, strict=True)
        ]
        right = overlap = np.array(credits, dtype=float)
        if isinstance(answer, Text):
            overlap = np.array(list(map(answer.overlap, records)))
        elif not task.labels and "f1" in task.metrics:
            right, overlap = np.array(list(map(_match, records, correct))).T
        index: dict[Any, int] = {label: n for n, label in enumerate(task.labels)}
        gold = np.array([index.get(record.gold, 0) for record in records])
        predicted = np.array([index.get(record.prediction, -1) for record in records])
        real = self._tally(predicted, right, overlap)
        ones = np.ones(len(records))
        best = self._tally(gold, ones, ones)
        worst = self._tally(np.full(len(records), -1), 0 * ones, 0 * ones)
        self._counts = {
            name: np.concatenate([real[name], [best[name].mean(0), worst[name].mean(0)]])
            for name in real
        }
        columns = list(real.values())
        self.by_label: LabelCounts | None = None
        if counts_labels(task):
            if isinstance(answer, LabelSet):
                outcomes = outcomes_of_sets(records, index)
            else:
                outcomes = outcomes_of_classes(gold, predicted, right)
            self.by_label = LabelCounts(max(len(index), 2), clusters, *outcomes)
            columns.append(self.by_label.signatures())
        self.signatures = np.column_stack(columns)

    def metrics(self, clusters: Array, weights: Array) -> dict[str, Array]:
        weights = weights.astype(float, copy=False)
        sums = {name: weights @ counts[clusters] for name, counts in self._counts.items()}
        if self.by_label:
            sums |= self.by_label.sums(clusters, weights)
        return _apply_formulas(sums, self._task)

    def _tally(self, predicted: Array, right: Array, overlap: Array) -> dict[str, Array]:
        """Each cluster's counts, from which the metrics follow.

        `predicted` is -1 for an unreadable reply.
        """
        clusters, groups, first = self._clusters, self._groups, self._first_of_group
        needed = {METRICS[name].counts for name in self._task.metrics}
        counts = {"items": np.bincount(clusters), "right": np.bincount(clusters, right)}
        if "groups" in needed:
            apart = (predicted < 0) | (predicted != predicted[first][groups])
            counts["groups"] = np.bincount(clusters[first])
            counts["groups_right"] = np.bincount(
                clusters[first], np.bincount(groups, 1 - right) == 0
            )
            counts["groups_agreeing"] = np.bincount(
                clusters[first], np.bincount(groups, apart) == 0
            )
        if not self._task.labels:
            counts["overlap"] = np.bincount(clusters, overlap)
        return counts


@lru_cache(maxsize=1 << 16)
def _words(text: str) -> tuple[str, ...]:
    return tuple(_ARTICLES.sub(" ", text.lower().translate(_PUNCTUATION)).split())


def _match(record: Record, correct: bool | None) -> tuple[float, float]:
    """ReCoRD's exact match and token F1, each the best over the gold answers."""
    if correct or record.prediction is None:
        return (1.0, 1.0) if correct else (0.0, 0.0)
    given = _words(str(record.prediction))
    golds = [_words(g) for g in (record.gold if isinstance(record.gold, tuple) else [record.gold])]
    if given in golds:
        return 1.0, 1.0
    touching = (gold for gold in golds if not set(gold).isdisjoint(given))
    shared = (((Counter(given) & Counter(gold)).total(), gold) for gold in touching)
    return 0.0, max((2 * n / (len(given) + len(gold)) for n, gold in shared), default=0.0)


class _Ratings:
    """Correlations. They need no smoothing, so the two average clusters have no items."""

    def __init__(
        self, task: Task, scale: Number, records: Sequence[Record], clusters: Array
    ) -> None:
        low, high = scale.low, scale.high
        self._task, self._clusters = task, clusters
        self.by_label: LabelCounts | None = None
        gold = np.array([record.gold for record in records], dtype=float)
        predicted = np.array([record.prediction for record in records], dtype=float)
        farthest = np.where(gold - low >= high - gold, low, high)
        self._values = {
            "gold": gold,
            "predicted": np.where(np.isnan(predicted), farthest, predicted),
        }
        self.signatures = np.arange(clusters.max() + 1)[:, None]

    def metrics(self, clusters: Array, weights: Array) -> dict[str, Array]:
        by_cluster = np.zeros((len(weights), len(self.signatures) + 2))
        by_cluster[:, clusters] = weights
        return _apply_formulas(
            {**self._values, "weights": by_cluster[:, self._clusters]}, self._task
        )


def _ranks(values: Array, weights: Array) -> Array:
    """Mid-ranks of the values, each taken as many times as its weight."""
    order = np.argsort(values, kind="stable")
    _, starts = np.unique(values[order], return_index=True)
    tied = np.add.reduceat(weights[:, order], starts, axis=1)
    return np.asarray(
        (tied.cumsum(axis=1) - tied / 2)[:, np.unique(values, return_inverse=True)[1]]
    )


def _correlation(x: Array, y: Array, weights: Array) -> Array:
    total = weights.sum(axis=1, keepdims=True)
    x, y = (v - (weights * v).sum(axis=1, keepdims=True) / total for v in (x, y))
    spread = (weights * x * x).sum(axis=1) * (weights * y * y).sum(axis=1)
    return _ratio((weights * x * y).sum(axis=1), np.sqrt(spread)).clip(-1, 1)
