"""Sweeps of shots or of checkpoints, which have an order of their own."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")

SHORTEST_SWEEP = 3
"""Two settings are a choice, and their better one goes first."""
_SHOTS = re.compile(r"(?<![\w.-])(\d{1,9})-shot\b")
_STEP = re.compile(
    r"(?<![a-z])(?:step|checkpoint|ckpt|epoch|iter|iteration)s?[-_=]?(\d{1,12})(k\b)?",
    re.IGNORECASE,
)
_REVISION = re.compile(r",? ?revision=([^,\s]+)")


@dataclass(frozen=True)
class Point:
    """Where a setting stands in a sweep."""

    family: str
    """The name that the sweep's settings share."""
    label: str
    number: int | None
    """None for a revision that is not numbered, such as `main`."""


def shots_in(name: str) -> Point | None:
    found = _SHOTS.search(name)
    return Point(_SHOTS.sub("", name), found[1], int(found[1])) if found else None


def checkpoint_in(name: str) -> Point | None:
    """The checkpoint that a name gives, by a revision or a folder such as `checkpoint-500`."""
    revision, step = _REVISION.search(name), _STEP.search(name)
    number = int(step[1]) * (1000 if step[2] else 1) if step else None
    if revision:
        return Point(_REVISION.sub("", name), revision[1], number)
    return Point(_STEP.sub("*", name), step[0], number) if step else None


def place_of(point: Point) -> tuple[bool, int]:
    """The key for a stable sort. Revisions with no number come last, in the order that they had."""
    return point.number is None, point.number or 0


def in_sweep_order(things: Iterable[T], name_of: Callable[[T], str]) -> list[T] | None:
    """The things with each sweep together, where its first setting stood. None with no sweep."""
    given = list(things)
    for point_in in (checkpoint_in, shots_in):
        families: dict[str, list[tuple[Point, T]]] = defaultdict(list)
        for thing in given:
            point = point_in(name := name_of(thing)) or Point(name, "", None)
            families[point.family].append((point, thing))
        if any(map(_is_a_sweep, families.values())):
            ordered = (sorted(each, key=lambda x: place_of(x[0])) for each in families.values())
            return [thing for family in ordered for _, thing in family]
    return None


def _is_a_sweep(family: Sequence[tuple[Point, object]]) -> bool:
    return len({point.label for point, _ in family}) >= SHORTEST_SWEEP
