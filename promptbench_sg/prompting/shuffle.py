"""Where the examples of a label fall in a seeded permutation, without walking through it.

`hashing.permutation` takes a step of Python for each entry, so finding a rare label in it costs
thousands of steps for every item. This gives the very same order from arrays.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from promptbench_sg.core.hashing import digest

_SMALLEST_BLOCK = 128


class Shuffle:
    """The examples of each gold, in the order of `permutation(len(golds), *seed)`."""

    def __init__(self, golds: Sequence[object]) -> None:
        positions = defaultdict(list)
        for position, gold in enumerate(golds):
            positions[gold].append(position)
        self.golds = {gold: np.array(each) for gold, each in positions.items() if gold is not None}
        self._size = len(golds)
        self._random = np.random.RandomState(0)
        self._steps = np.arange(self._size)
        self._picks = np.empty(self._size, dtype=np.int64)
        self._drawn = 0

    def reseed(self, *seed: object) -> None:
        """numpy's legacy generator is Python's, if it is given the seed's 32-bit words."""
        number = int(digest(*seed), 16)
        self._random.seed([number >> bit & 0xFFFFFFFF for bit in range(0, number.bit_length(), 32)])
        self._drawn = 0

    def positions_of(self, gold: object) -> Iterator[int]:
        positions = self.golds.get(gold, self._steps[:0])
        waiting = np.full(self._size, -1, dtype=np.int32)
        waiting[positions] = positions
        left, step = len(positions), 0
        while left > 1:
            end = min(self._size, step + max((self._size - step) // left, _SMALLEST_BLOCK))
            picks = self._picks_up_to(end)
            # A step gives out the entry that it picks, and moves its own entry to that place.
            if waiting[step] < 0:
                touched = (waiting[picks[step:end]] >= 0) | (waiting[step:end] >= 0)
                if not touched.any():
                    step = end
                    continue
                step += int(touched.argmax())
            pick = picks[step]
            picked = int(waiting[pick])
            waiting[pick], waiting[step] = waiting[step], -1
            step += 1
            if picked >= 0:
                left -= 1
                yield picked
        if left:
            yield int(waiting.max())

    def _picks_up_to(self, end: int) -> NDArray[np.int64]:
        if end > self._drawn:
            end = min(self._size, max(end, self._drawn + _SMALLEST_BLOCK))
            steps = self._steps[self._drawn : end]
            offsets = self._random.random_sample(len(steps)) * (self._size - steps)
            self._picks[self._drawn : end] = steps + offsets.astype(np.int64)
            self._drawn = end
        return self._picks
