"""How much a grid's scores move with the template, the seed and the other arbitrary choices."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from promptbench_sg.core.cell import AXES, NOISE, Axis, Cell
from promptbench_sg.core.frozen import Frozen

Levels = dict[str, float]


class Score(Protocol):
    """One cell's score on a task or a suite."""

    @property
    def cell(self) -> Cell: ...
    @property
    def task(self) -> str: ...
    @property
    def score(self) -> float | None: ...
    @property
    def partial(self) -> bool: ...


class Spread(Frozen, frozen=True):
    setting: Cell
    """Its axes of noise are at their defaults."""
    task: str
    partial: bool
    across: str
    levels: Levels
    mean: float
    min: float
    max: float
    sd: float

    def view(self) -> dict[str, Any]:
        figures = {k: v for k, v in super().view().items() if k not in ("setting", *AXES)}
        return {
            "model": self.setting.model,
            "task": self.task,
            **settings_of(self.setting),
            **figures,
        }


def settings_of(cell: Cell) -> dict[str, Any]:
    return {name: level for name, level in cell.axes().items() if AXES[name].role == "setting"}


def sources_of_noise() -> Iterator[tuple[str, Axis]]:
    """Each axis of noise by name. The two kinds of variant count apart."""
    for axis in NOISE:
        for name in ("format", "order") if axis.name == "variant" else (axis.name,):
            yield name, axis


def spreads(scores: Sequence[Score]) -> list[Spread]:
    """Each source of noise on its own: a level's score is its mean over the other sources."""
    partial = {each.task for each in scores if each.partial}
    return [
        Spread(
            setting,
            task,
            task in partial,
            across,
            levels,
            mean=float(np.mean(values)),
            min=min(values),
            max=max(values),
            sd=float(np.std(values, ddof=1)),
        )
        for across, axis in sources_of_noise()
        for (setting, task), levels in level_scores(scores, across, axis).items()
        if len(values := list(levels.values())) > 1
    ]


def level_scores(
    scores: Sequence[Score], across: str, axis: Axis
) -> dict[tuple[Cell, str], Levels]:
    """For each setting and task: its mean score at each level of one source of noise."""
    found: dict[tuple[Cell, str], dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for each in scores:
        cell = each.cell
        if axis.name == "variant":
            counted = not cell.variant or cell.variant.startswith(across)
        else:
            counted = not cell.variant and (cell.shots > 0 or not axis.needs_shots)
        if counted and each.score is not None:
            level = cell.level(axis)
            setting = replace(cell.without(NOISE), details="")
            name = axis.describe(level) if level is None else str(level)
            found[setting, each.task][name].append(each.score)
    return {
        key: {level: float(np.mean(values)) for level, values in levels.items()}
        for key, levels in found.items()
    }
