"""Successive halving: every candidate sees a few items, and only the best see them all."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

Candidate = TypeVar("Candidate")

# (share of the items seen by the end of the round, share of the candidates still in it)
_ROUNDS = ((0.1, 1.0), (0.225, 0.5), (0.45, 0.25), (0.7, 0.15), (1.0, 0.1))
_FEWEST_ITEMS = 20


@dataclass(frozen=True)
class Round:
    items: int
    candidates: int


def schedule(candidates: int, items: int) -> list[Round]:
    """Fixed beforehand, so that a race can be priced before it starts."""
    rounds: list[Round] = []
    for seen, left in _ROUNDS:
        size = min(max(round(seen * items), _FEWEST_ITEMS), items)
        count = min(max(math.ceil(left * candidates - 1e-9), 2), candidates)
        if rounds and rounds[-1].candidates == count:
            rounds[-1] = Round(size, count)
        elif not rounds or size > rounds[-1].items:
            rounds.append(Round(size, count))
    return rounds


def race(
    candidates: Sequence[Candidate],
    items: int,
    score: Callable[[Sequence[Candidate], int], Mapping[Candidate, float]],
) -> Candidate:
    """`score` gives each candidate's score on the first so many items. Ties go to the earlier."""
    ranked = list(candidates)
    for each in schedule(len(candidates), items):
        alive = [candidate for candidate in candidates if candidate in ranked[: each.candidates]]
        ranked = sorted(alive, key=score(alive, each.items).__getitem__, reverse=True)
    return ranked[0]
