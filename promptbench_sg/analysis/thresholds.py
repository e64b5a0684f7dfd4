"""Choosing a threshold of confidence so that the choice cannot inflate what it promises.

This is Learn-then-Test in a fixed sequence. The candidates follow from the confidences alone. They
are tested from the most cautious on, and the search ends at the first that fails.
"""

import math
from collections.abc import Iterator

import numpy as np

from promptbench_sg.analysis.gap import LEVEL
from promptbench_sg.analysis.metrics import Array
from promptbench_sg.analysis.student import incomplete_beta

_STEPS = 40
_MOST_DECIMALS = 15


def candidates(confidences: Array) -> Iterator[float]:
    """The highest first. They are round numbers, so that the one printed is the one tested."""
    shares = np.linspace(1, 0, _STEPS + 1)[1:]
    yield from dict.fromkeys(map(_rounded_down, np.quantile(confidences, shares, method="lower")))


def _rounded_down(confidence: float) -> float:
    """A confidence cut to two figures of its distance from 1, since confidences crowd there."""
    decimals = 1 - math.floor(math.log10(1 - confidence)) if confidence < 1 else 0
    decimals = min(max(decimals, 2), _MOST_DECIMALS)
    near = round(float(confidence), decimals)
    return near if near <= confidence else round(near - 10**-decimals, decimals)


def items_to_show(precision: float) -> int:
    """The fewest that can show a precision, if all of them are right."""
    return math.ceil(math.log(LEVEL / 2) / math.log(precision))


def threshold_for(
    precision: float, confidences: Array, right: Array, clusters: Array
) -> float | None:
    """The lowest from which that share of the answers is shown to be right, at 95%.

    A short list of accepted items fails by one unlucky mistake, and a long one by being too long.
    So half of the level starts at each, and what the short one passes on is added to the other.
    """
    found, level = None, 0.0
    fewest = items_to_show(precision)
    starts = [fewest, max(min(3 * fewest, len(right) // 2), fewest)]
    for threshold in candidates(confidences):
        accepted = confidences >= threshold
        sizes = np.bincount(clusters[accepted])
        count = sizes.sum() ** 2 / (sizes @ sizes)  # as if a cluster were right or wrong as one
        while starts and count >= starts[0]:
            level += LEVEL / 2
            starts.pop(0)
        hits = count * right[accepted].mean()
        if hits and incomplete_beta(hits, count - hits + 1, precision) < level:
            found = threshold
        else:
            level = 0.0
    return found
