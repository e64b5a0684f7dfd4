"""The sides of a comparison: the results of some runs, divided by an axis, by run or by cell."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

from promptbench_sg.core.cell import AXES, SETTINGS, Axis, Cell, cell_names, differing_axes
from promptbench_sg.core.errors import InputError, unknown
from promptbench_sg.core.hashing import digest
from promptbench_sg.core.model_spec import SETTINGS as MODEL_SETTINGS
from promptbench_sg.core.model_spec import ModelSpec
from promptbench_sg.runs.result import Result, by_cell
from promptbench_sg.runs.run import Run
from promptbench_sg.runs.verdict import RUN

_ITEMS_IN_A_KEY = 100


@dataclass(eq=False)
class Side:
    """Results that are scored as one."""

    name: str
    group: str = ""
    """Only sides of one group are set against each other."""
    model: str = ""
    """Where sides are models at their settings: which one. Its best setting stands for it."""
    results: dict[str, list[Result]] = field(default_factory=dict)
    """By task."""
    run_of: dict[Result, Run] = field(default_factory=dict)

    def add(self, result: Result, run: Run) -> None:
        """Two runs that hold the same replies count once, with the one that has more of them."""
        on_task = self.results.setdefault(result.task.name, [])
        for earlier in [each for each in on_task if each.cell == result.cell]:
            if earlier.holds(result):
                return
            if result.holds(earlier):
                on_task.remove(earlier)
                del self.run_of[earlier]
        on_task.append(result)
        self.run_of[result] = run

    def where(self, keep: Callable[[Result], bool]) -> "Side":
        side = Side(self.name, self.group, self.model)
        for result in filter(keep, self.run_of):
            side.add(result, self.run_of[result])
        return side

    @cached_property
    def key(self) -> tuple[str, ...]:
        """Puts sides in an order that does not depend on the order in which they were named."""
        some = (r for result in self.run_of for r in result.scored[:_ITEMS_IN_A_KEY])
        answers = digest(sorted((r.id, str(r.prediction)) for r in some), length=16)
        return *sorted(cell.id for cell in self.cells), answers, self.name

    @property
    def runs(self) -> list[Run]:
        return list(dict.fromkeys(self.run_of.values()))

    @property
    def cells(self) -> list[Cell]:
        return list(dict.fromkeys(result.cell for result in self.run_of))

    @property
    def cell(self) -> Cell:
        """The cell of a side that has only one."""
        return next(iter(self.run_of)).cell

    @property
    def versions(self) -> tuple[str, ...]:
        """The versions of its models, as their providers reported them."""
        used = (run.manifest.models.get(r.cell.model) for r, run in self.run_of.items())
        return tuple(dict.fromkeys(version for each in used if each for version in each.versions))


def side_of(name: str, results: Iterable[Result], run: Run) -> Side:
    side = Side(name)
    for result in results:
        side.add(result, run)
    return side


def run_names(runs: Sequence[Run]) -> list[str]:
    """A name for each run: that of its folder, if those tell them apart."""
    folders = [run.path.name if run.path else "" for run in runs]
    if "" in folders or len(set(folders)) < len(runs):
        return [f"run {n + 1}" for n in range(len(runs))]
    return folders


def axis_within(cells: Iterable[tuple[Cell, str]]) -> str | None:
    """The first setting in which the cells of one task differ, or else the template."""
    by_task = defaultdict(list)
    for cell, task in cells:
        by_task[task].append(cell.effective())
    differing = {axis.name for each in by_task.values() for axis in differing_axes(each)}
    choosable = [*(axis.name for axis in SETTINGS), "template"]
    return next((name for name in choosable if name in differing), None)


def axis_named(name: str) -> str:
    """An axis goes by its option's name too, as in `--by seeds`. A model's setting is one too."""
    known = {RUN: RUN} | {x: axis.name for axis in AXES.values() for x in (axis.option, axis.name)}
    known |= {each: each for each in MODEL_SETTINGS}
    if name.strip().lower().startswith("param."):
        return name.strip()
    if name.strip().lower() not in known:
        raise unknown("axis", name, [RUN, *AXES, *MODEL_SETTINGS])
    return known[name.strip().lower()]


def sides_by(by: str, runs: Sequence[Run]) -> list[Side]:
    """A side for each level of an axis, or for each run, in the order of first appearance."""
    names = dict(zip(runs, run_names(runs), strict=True))
    members = [(run, result) for run in runs for result in run.results if result.scored]
    if by != "vote":
        # A vote is made of other cells' replies, which would count twice.
        members = [each for each in members if not each[1].cell.vote] or members
    shared = _models_in_every(runs) if by == RUN else set()
    sides: dict[str, Side] = {}
    for run, result in members:
        model, group = result.cell.model, ""
        if by in AXES:
            name = _level_name(AXES[by], result.cell)
        elif by != RUN:
            name = _own_setting(by, run.manifest.model(model))
        elif shared and model not in shared:
            continue
        elif len(shared) > 1:
            name, group = f"{model} ({names[run]})", model
        else:
            name = names[run]
        sides.setdefault(name, Side(name, group)).add(result, run)
    if by != RUN and by not in AXES:
        return _of_the_same_models(list(sides.values()))
    return list(sides.values())


def _own_setting(name: str, spec: ModelSpec | None) -> str:
    given = {**spec.settings(), **{f"param.{k}": v for k, v in spec.params.items()}} if spec else {}
    return f"{name}={given.get(name, 'default')}"


def _of_the_same_models(sides: Sequence[Side]) -> list[Side]:
    """A setting is judged on the models that ran at every level of it, and on no others.

    A level that only a model with no other level has is left out.
    """

    def model_of(result: Result, side: Side) -> object:
        spec = side.run_of[result].manifest.model(result.cell.model)
        return (spec.provider, spec.name) if spec else result.cell.model

    def is_of(models: set[object], side: Side, result: Result) -> bool:
        return model_of(result, side) in models

    models = [{model_of(result, side) for result in side.run_of} for side in sides]
    levels = Counter(model for each in models for model in each)
    varied = {model for model, count in levels.items() if count > 1}
    sides = [side for side, own in zip(sides, models, strict=True) if own & varied]
    everywhere = {model for model in varied if levels[model] == len(sides)}
    return [x.where(partial(is_of, everywhere, x)) for x in sides] if everywhere else []


def _level_name(axis: Axis, cell: Cell) -> str:
    level = cell.level(axis)
    return axis.describe(level) if level is None else str(level)


def sides_by_cell(runs: Sequence[Run]) -> list[list[Side]]:
    """Each run's cells, with names that are distinct over all the runs."""
    found = [(n, *each) for n, run in enumerate(runs) for each in by_cell(run.results).items()]
    if not found:
        raise InputError("There are no results to compare.")
    names, folders = cell_names([cell for _, cell, _ in found]), run_names(runs)
    sides: list[list[Side]] = [[] for _ in runs]
    for (n, _, by_task), name in zip(found, names, strict=True):
        distinct = f"{name} ({folders[n]})" if names.count(name) > 1 else name
        sides[n].append(side_of(distinct, by_task.values(), runs[n]))
    return sides


def without_copies(cells: Sequence[Side]) -> list[Side]:
    """Drops the copies of a cell with no shots, which would pass for more evidence."""
    kept: dict[Cell, Side] = {}
    for side in cells:
        kept.setdefault(side.cell.effective(), side)
    return list(kept.values() if len(kept) > 1 else cells)


def _models_of(run: Run) -> set[str]:
    return {result.cell.model for result in run.results}


def _models_in_every(runs: Sequence[Run]) -> set[str]:
    first, *later = map(_models_of, runs)
    return first & set().union(*later) if all(first & models for models in later) else set()
