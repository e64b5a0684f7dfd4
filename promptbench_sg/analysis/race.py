"""Successive halving: every candidate sees a few items, and only the best see them all."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from promptbench_sg.core.hashing import digest

Candidate = TypeVar("Candidate")

# (share of the items seen by the end of the round, share of the candidates still in it)
_ROUNDS = ((0.1, 1.0), (0.225, 0.5), (0.45, 0.25), (0.7, 0.15), (1.0, 0.1))
_FEWEST_ITEMS = 20


@dataclass(frozen=True)
class Stage:
    items: int
    candidates: int

    @property
    def with_ties(self) -> int:
        """The most candidates that it takes, where several tie for its last place."""
        return 3 * self.candidates


def schedule(candidates: int, items: int) -> list[Stage]:
    """Fixed beforehand, so that a race can be priced before it starts. Ties may add to a stage."""
    rounds: list[Stage] = []
    for seen, left in _ROUNDS:
        size = min(max(round(seen * items), _FEWEST_ITEMS), items)
        count = min(max(math.ceil(left * candidates - 1e-9), 2), candidates)
        if rounds and rounds[-1].candidates == count:
            rounds[-1] = Stage(size, count)
        elif not rounds or size > rounds[-1].items:
            rounds.append(Stage(size, count))
    return rounds


class Halving(Generic[Candidate]):
    """Call `rank` with the scores of each stage before taking the next."""

    def __init__(
        self, candidates: Sequence[Candidate], items: int, keeps_ties: bool = True
    ) -> None:
        """Without `keeps_ties`, a tie goes to the earlier candidate, as in early runs."""
        self._candidates, self._items, self._keeps_ties = candidates, items, keeps_ties
        self._ranked = list(candidates)
        self._scores: Mapping[Candidate, float] = {}

    def stages(self) -> Iterator[tuple[list[Candidate], int]]:
        """The candidates that are still in the race, and how many items they are to see."""
        for stage in schedule(len(self._candidates), self._items):
            best = self._ranked[: stage.candidates]
            if self._keeps_ties and self._scores:
                last = self._scores[best[-1]]
                best = [x for x in self._ranked[: stage.with_ties] if self._scores[x] >= last]
            self._ranked = [candidate for candidate in self._candidates if candidate in best]
            yield list(self._ranked), stage.items

    def rank(self, scores: Mapping[Candidate, float]) -> None:
        self._scores = scores
        if self._keeps_ties:  # what tie is left goes by lot, which the order of listing cannot sway
            self._ranked.sort(key=lambda candidate: digest(getattr(candidate, "id", candidate)))
        self._ranked.sort(key=scores.__getitem__, reverse=True)

    @property
    def leader(self) -> Candidate:
        return self._ranked[0]
