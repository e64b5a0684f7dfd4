"""The levels of one factor over some runs, cut down to what they have in common."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations

from promptbench_sg.analysis.pooling import Predictions
from promptbench_sg.core.cell import AXES, SETTINGS, Axis, Cell, differing_axes
from promptbench_sg.core.errors import unknown
from promptbench_sg.core.record import Record
from promptbench_sg.core.suites import SUITES, suite_score, suite_tasks
from promptbench_sg.core.task import Task
from promptbench_sg.core.text import listed
from promptbench_sg.runs.manifest import Manifest
from promptbench_sg.runs.pairing import paired
from promptbench_sg.runs.result import Result
from promptbench_sg.runs.verdict import MEAN

RUN = "run"


@dataclass(frozen=True, eq=False)
class Source:
    """A run, finished or not."""

    name: str
    results: Sequence[Result]
    manifest: Manifest

    @property
    def stopped_by_itself(self) -> bool:
        return bool(self.manifest.option("until_clear"))


@dataclass(eq=False)
class Level:
    name: str
    rivals: str = ""
    """Only levels with the same value are set against each other."""
    results: dict[str, dict[Cell, Result]] = field(default_factory=lambda: defaultdict(dict))
    """By task."""
    sources: list[Source] = field(default_factory=list)

    @property
    def cells(self) -> list[Cell]:
        return list(dict.fromkeys(cell for by_cell in self.results.values() for cell in by_cell))

    @property
    def versions(self) -> tuple[str, ...]:
        """Of its models, as their providers reported them."""
        models = dict.fromkeys(cell.model for cell in self.cells)
        used = (source.manifest.models.get(model) for source in self.sources for model in models)
        return tuple(dict.fromkeys(version for each in used if each for version in each.versions))


def default_factor(sources: Sequence[Source], gating: bool = False) -> str | None:
    """The models if they differ, then the runs, then whatever else does."""
    first, *later = ({result.cell.model for result in each.results} for each in sources)
    # A run of models that the first one has too is a rerun of them.
    if later and all(models <= first or (gating and models & first) for models in later):
        return RUN
    return factor_within((r.cell, r.task.name) for each in sources for r in each.results)


def factor_within(cells: Iterable[tuple[Cell, str]]) -> str | None:
    """The first setting in which the cells of one task differ, or else the template."""
    by_task = defaultdict(list)
    for cell, task in cells:
        by_task[task].append(cell.effective())
    differing = {axis.name for each in by_task.values() for axis in differing_axes(each)}
    choosable = [*(axis.name for axis in SETTINGS), "template"]
    return next((name for name in choosable if name in differing), None)


def factor_named(name: str) -> str:
    """An axis goes by its option's name too, as in `--by seeds`."""
    known = {RUN: RUN} | {x: axis.name for axis in AXES.values() for x in (axis.option, axis.name)}
    if name.strip().lower() not in known:
        raise unknown("axis", name, [RUN, *AXES])
    return known[name.strip().lower()]


def levels_of(sources: Sequence[Source], by: str) -> list[Level]:
    """In the order in which they first appear."""
    members = [(source, r) for source in sources for r in source.results if r.scored]
    if by != "vote":
        # A vote is made of other cells' replies, which would count twice.
        members = [m for m in members if not m[1].cell.vote] or members
    shared = _models_in_several(sources) if by == RUN else set()
    levels: dict[str, Level] = {}
    for source, result in members:
        cell, rivals = result.cell, ""
        if by != RUN:
            name = level_name(AXES[by], cell)
        elif shared and cell.model not in shared:
            continue
        elif len(shared) > 1:
            name, rivals = f"{cell.model} ({source.name})", cell.model
        else:
            name = source.name
        level = levels.setdefault(name, Level(name, rivals))
        level.results[result.task.name][cell] = result
        if source not in level.sources:
            level.sources.append(source)
    return list(levels.values())


def level_name(axis: Axis, cell: Cell) -> str:
    level = cell.level(axis)
    return axis.describe(level) if level is None else str(level)


def _models_in_several(sources: Sequence[Source]) -> set[str]:
    first, *later = ({result.cell.model for result in each.results} for each in sources)
    return first & set().union(*later) if all(first & models for models in later) else set()


def pairs_of(levels: Sequence[Level]) -> list[tuple[int, int]]:
    every = combinations(range(len(levels)), 2)
    return [(a, b) for a, b in every if levels[a].rivals == levels[b].rivals]


@dataclass(frozen=True)
class Common:
    """One task, as all the levels have it."""

    task: Task
    sides: Sequence[Sequence[Predictions]]
    """Each level's cells."""
    results: Sequence[Sequence[Result]]
    partial: bool

    @property
    def items(self) -> int:
        return len(self.sides[0][0].records)

    @property
    def asked(self) -> int:
        """The items that every cell has answered, those without a gold included."""
        return min(len(r.records) - r.counts["failed"] for side in self.results for r in side)


def in_common(levels: Sequence[Level], by: str, warnings: list[str]) -> dict[str, Common]:
    """Like with like: the same tasks, items and other settings for every level."""
    found, fewer = {}, {}
    names = list(dict.fromkeys(name for level in levels for name in level.results))
    for name in names:
        if not all(name in level.results for level in levels):
            continue
        results = _matched([level.results[name] for level in levels], by, warnings)
        every = [result for side in results for result in side]
        first = every[0]
        if not all(first.task.is_scored_like(each.task) for each in every):
            continue
        shared: Sequence[Record] = first.scored
        for each in every[1:]:
            shared = paired(shared, each.scored)[0]
        if not shared:
            continue
        if len(shared) < (most := max(len(each.scored) for each in every)):
            fewer[name] = f"{name} {len(shared):,} of {most:,}"
        labels = tuple(dict.fromkeys(label for each in every for label in each.task.labels))
        task = replace(first.task, labels=labels)
        sides = [[_on(shared, task, result) for result in side] for side in results]
        partial = name in fewer or any(result.lacks_items for result in every)
        found[name] = Common(task, sides, results, partial)
    if found and (lacking := [name for name in names if name not in found]):
        warnings.append(f"Left out of the standings, as not all sides have it: {listed(lacking)}.")
    if fewer:
        shown = ", ".join(fewer.values())
        warnings.append(f"The standings use the items that all sides have: {shown}.")
    return found


def _on(shared: Sequence[Record], task: Task, result: Result) -> Predictions:
    records = paired(shared, result.scored)[1]
    untouched = records is result.scored and task.labels == result.task.labels
    return Predictions(result.cell, records, result.scorer if untouched else None)


def _matched(
    sides: Sequence[Mapping[Cell, Result]], by: str, warnings: list[str]
) -> list[list[Result]]:
    """The cells whose other settings every side has. An axis with no shared level is let be."""

    def shared(axis: Axis) -> bool:
        if axis.needs_shots and not all(any(cell.shots for cell in side) for side in sides):
            return False
        if by == "vote" and any(cell.vote == axis.name for side in sides for cell in side):
            return False
        return bool(set.intersection(*({cell.level(axis) for cell in side} for side in sides)))

    axes = [axis for axis in AXES.values() if axis.name != by and shared(axis)]
    keyed = [{cell: tuple(map(cell.level, axes)) for cell in side} for side in sides]
    everywhere = set.intersection(*(set(keys.values()) for keys in keyed))
    kept = [
        [side[cell] for cell, key in keys.items() if key in everywhere or not everywhere]
        for side, keys in zip(sides, keyed, strict=True)
    ]
    left_out = [
        c for keys in keyed for c, key in keys.items() if everywhere and key not in everywhere
    ]
    for axis in axes:
        used = {result.cell.level(axis) for side in kept for result in side}
        if unused := sorted(
            {axis.describe(c.level(axis)) for c in left_out if c.level(axis) not in used}
        ):
            warnings.append(
                f"Left out of the standings, as not all sides have it: {listed(unused)}."
            )
    return kept


def headline(tasks: Iterable[Task]) -> tuple[str, dict[str, float]]:
    """The score that the standings go by, and each task's weight in it."""
    by_name = {task.name: task for task in tasks}
    for suite in SUITES:
        names = suite_tasks(suite)
        if all(name in by_name and by_name[name].suite == suite for name in names):
            return suite, {n: suite_score(suite, {m: float(m == n) for m in names}) for n in names}
    names = [name for name, task in by_name.items() if not task.diagnostic] or list(by_name)
    return names[0] if len(names) == 1 else MEAN, dict.fromkeys(names, 1 / len(names))
