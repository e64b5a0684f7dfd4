"""Each cluster's hits, misses and false alarms for each label, held sparsely.

An item touches a label or two however many there are, so time and memory follow the items.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from promptbench_sg.core.record import Record

Array = NDArray[Any]
_DENSE_UP_TO = 8
"""Labels. With so few, a product of full matrices is quicker."""


@dataclass(frozen=True)
class Outcomes:
    """Hits, misses and false alarms, each as two arrays: items' positions, and their labels."""

    hits: tuple[Array, Array]
    misses: tuple[Array, Array]
    false_alarms: tuple[Array, Array]

    def columns(self, width: int) -> tuple[Array, Array]:
        """All three as one pair, with a column for each outcome of each label."""
        pairs = (self.hits, self.misses, self.false_alarms)
        columns = [labels + place * width for place, (_, labels) in enumerate(pairs)]
        items = np.concatenate([items for items, _ in pairs])
        return items.astype(int), np.concatenate(columns).astype(int)


def outcomes_of_classes(gold: Array, predicted: Array, right: Array) -> list[Outcomes]:
    """The real ones, those of a model that is always right, and of one that is never read.

    An unreadable reply, predicted as -1, counts as the first label that is not the gold one.
    """

    def outcomes(labels: Array, is_right: Array) -> Outcomes:
        hit, missed = np.flatnonzero(is_right), np.flatnonzero(is_right == 0)
        labels = np.where(labels < 0, gold == 0, labels)
        return Outcomes((hit, gold[hit]), (missed, gold[missed]), (missed, labels[missed]))

    ones = np.ones(len(gold))
    return [outcomes(predicted, right), outcomes(gold, ones), outcomes(-ones, 0 * ones)]


def outcomes_of_sets(records: Sequence[Record], index: Mapping[Any, int]) -> list[Outcomes]:
    """The outcomes for sets of labels.

    An unreadable reply names none, and so misses all the gold.
    """

    def pair(sets: Iterable[set[str]]) -> tuple[Array, Array]:
        found = [(item, index[label]) for item, labels in enumerate(sets) for label in labels]
        items, labels = np.array(found, dtype=int).reshape(-1, 2).T
        return items, labels

    golds = [set(r.gold) if isinstance(r.gold, tuple) else set() for r in records]
    given = [set(r.prediction) if isinstance(r.prediction, tuple) else set() for r in records]
    real = Outcomes(
        pair(map(set.intersection, golds, given)),
        pair(map(set.difference, golds, given)),
        pair(map(set.difference, given, golds)),
    )
    every, nothing = pair(golds), pair([])
    return [real, Outcomes(every, nothing, nothing), Outcomes(nothing, every, every)]


class LabelCounts:
    def __init__(
        self, width: int, clusters: Array, real: Outcomes, best: Outcomes, worst: Outcomes
    ) -> None:
        """`best` and `worst` make the two average clusters, which follow the real ones."""
        self._width, self._size = width, int(clusters.max()) + 1
        items, columns = real.columns(width)
        cells, counts = np.unique(columns * self._size + clusters[items], return_counts=True)
        self._columns, self._clusters = np.divmod(cells, self._size)
        self._counts = counts.astype(float)
        totals = [np.bincount(x.columns(width)[1], minlength=3 * width) for x in (best, worst)]
        self._averages = np.array(totals) / self._size
        self._dense: Array | None = None
        if width <= _DENSE_UP_TO:
            self._dense = np.vstack([np.zeros((self._size, 3 * width)), self._averages])
            self._dense[self._clusters, self._columns] = self._counts

    def signatures(self) -> Array:
        """A row for each cluster, which sorts as its counts of gold, predicted and hits do."""
        if self._dense is not None:
            return np.hstack(list(self._named(self._dense[:-2]).values()))
        rows: list[dict[int, float]] = [defaultdict(float) for _ in range(self._size)]
        feeds = [(0, 1, 2), (0,), (1,)]  # a hit counts as gold, as predicted and as a hit
        cells = zip(
            *(x.tolist() for x in (self._clusters, self._columns, self._counts)), strict=True
        )
        for cluster, column, count in cells:
            for place in feeds[column // self._width]:
                rows[cluster][place * self._width + column % self._width] += count
        keys = [tuple(sorted(row.items(), reverse=True)) for row in rows]
        ranks = {key: rank for rank, key in enumerate(sorted(set(keys)))}
        return np.array([ranks[key] for key in keys])[:, None]

    def hits_and_cases(self) -> tuple[Array, Array]:
        """For each label that occurs: its hits, and those with its misses and false alarms.

        Both are counted in clusters, as a cluster's items may be right or wrong together.
        """
        labels = self._columns % self._width
        cases = np.bincount(labels, self._counts, self._width)
        hits = np.bincount(labels, self._counts * (self._columns < self._width), self._width)
        squares = np.bincount(labels, self._counts**2, self._width)
        occurs = cases > 0
        together = squares[occurs] / cases[occurs]
        return hits[occurs] / together, cases[occurs] / together

    def sums(self, clusters: Array, weights: Array) -> dict[str, Array]:
        if self._dense is not None:
            return self._named(weights @ self._dense[clusters])
        totals = np.zeros((len(weights), 3 * self._width))
        is_average = clusters >= self._size
        if is_average.any():
            totals += weights[:, is_average] @ self._averages[clusters[is_average] - self._size]
        chosen, place = np.unique(clusters, return_index=True)
        if len(chosen) < len(clusters):  # a cluster that is named twice has both weights
            order = np.argsort(clusters, kind="stable")
            weights = np.add.reduceat(
                weights[:, order], np.searchsorted(clusters[order], chosen), 1
            )
            place = np.arange(len(chosen))
        places = np.full(self._size + 2, -1)
        places[chosen] = place
        used = places[self._clusters] >= 0
        if used.any():
            columns, counts = self._columns[used], self._counts[used]
            parts = weights.take(places[self._clusters[used]], axis=1)
            if counts.max() > 1:
                parts = parts * counts
            starts = np.flatnonzero(np.diff(columns, prepend=-1))
            totals[:, columns[starts]] += np.add.reduceat(parts, starts, axis=1)
        return self._named(totals)

    @staticmethod
    def _named(totals: Array) -> dict[str, Array]:
        hits, misses, false_alarms = np.hsplit(totals, 3)
        return {"gold": hits + misses, "predicted": hits + false_alarms, "hits": hits}
