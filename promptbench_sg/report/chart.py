"""A chart as a value. The page draws it as SVG, and `charts` with matplotlib."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from promptbench_sg.report.entries import Entry
from promptbench_sg.report.sheet import Column
from promptbench_sg.report.table import figure

COLOURS = 8
SHAPES = 6
UNBEATEN = "not beaten on both"


@dataclass(frozen=True)
class Mark:
    at: float
    score: float
    model: str
    """Decides the colour, in every chart alike."""
    kind: str
    """What else sets it apart, which decides the shape."""
    label: str
    partial: bool
    entry: Entry | None = None
    interval: Sequence[float] | None = None
    name: str = ""
    """In a spread, the template or the seed that it stands for."""
    is_unbeaten: bool = False


@dataclass(frozen=True)
class Band:
    """One setting's spread: a row with its range, and below that a row for each named mark."""

    name: str
    at: int
    marks: Sequence[Mark]
    has_rows: bool
    """Otherwise there are too many marks to name, or they are only numbered draws."""

    @property
    def best(self) -> Mark:
        return max(self.marks, key=lambda mark: mark.score)

    @property
    def worst(self) -> Mark:
        return min(self.marks, key=lambda mark: mark.score)

    @property
    def spread(self) -> str:
        return f"spread {figure(self.best.score - self.worst.score)}"

    def standing_of(self, mark: Mark) -> str:
        if self.best.score == self.worst.score:
            return ""
        return {self.best.score: "best", self.worst.score: "worst"}.get(mark.score, "")

    @property
    def summary(self) -> str:
        if self.best.score == self.worst.score:
            return f"All score {figure(self.best.score)}."
        ends = {"Best": self.best, "worst": self.worst}
        named = (f"{word} {figure(mark.score)} ({mark.name})" for word, mark in ends.items())
        return f"{', '.join(named)}, {self.spread}."


@dataclass(frozen=True)
class Line:
    points: Sequence[tuple[float, float]]
    """(at, score)"""
    model: str = ""


@dataclass(frozen=True)
class Panel:
    column: Column
    marks: Sequence[Mark]
    lines: Sequence[Line] = ()
    show_human: bool = False
    bands: Sequence[Band] = ()
    note: str = ""

    @property
    def title(self) -> str:
        return self.column.title + (
            " (partial)" if any(mark.partial for mark in self.marks) else ""
        )

    @property
    def references(self) -> dict[str, float]:
        baselines, human = self.column.baselines, self.column.human
        found = {"majority baseline": baselines[0]} if len(baselines) == 1 else {}
        return found | ({"human (test set)": human} if self.show_human and human else {})

    def score_ticks(self) -> list[float]:
        """Round numbers that enclose all there is to draw."""
        values = [value for mark in self.marks for value in mark.interval or [mark.score]]
        values += self.references.values()
        low, high = min(values), max(values)
        step = next(step for step in (1, 2, 5, 10, 20, 25, 50) if high - low <= 4 * step)
        first, last = math.floor(low / step), math.ceil(high / step)
        return [step * n for n in range(first - (first == last), last + 1)]


@dataclass(frozen=True)
class Chart:
    name: str
    """As `--chart` takes it."""
    title: str
    caption: str
    panels: Sequence[Panel]
    ticks: Mapping[float, str]
    """Along the axis that is not the score."""
    axis: str = ""
    """That axis' name. Without one the ticks name rows, and scores run across."""

    @property
    def models(self) -> list[str]:
        return list(dict.fromkeys(mark.model for panel in self.panels for mark in panel.marks))

    @cached_property
    def shapes(self) -> dict[str, int]:
        """Each kind of mark's shape. It is empty for one kind, or for too many to tell apart."""
        kinds = dict.fromkeys(mark.kind for panel in self.panels for mark in panel.marks)
        return {kind: n for n, kind in enumerate(kinds)} if 1 < len(kinds) <= SHAPES else {}
