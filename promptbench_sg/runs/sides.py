"""The cells of some runs as sides to compare."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from promptbench_sg.core.cell import Cell, cell_names
from promptbench_sg.core.errors import InputError
from promptbench_sg.runs.levels import Source
from promptbench_sg.runs.result import Result
from promptbench_sg.runs.run import Run
from promptbench_sg.runs.summarise import by_cell


@dataclass(frozen=True)
class Side:
    cell: Cell
    results: Mapping[str, Result]
    name: str


def run_names(runs: Sequence[Run]) -> list[str]:
    """Their folders' names, if those tell them apart."""
    folders = [run.path.name if run.path else "" for run in runs]
    if "" in folders or len(set(folders)) < len(runs):
        return [f"run {n + 1}" for n in range(len(runs))]
    return folders


def sources_of(runs: Sequence[Run]) -> list[Source]:
    named = zip(run_names(runs), runs, strict=True)
    return [Source(name, run.results, run.manifest) for name, run in named]


def sides_of(runs: Sequence[Run]) -> list[list[Side]]:
    """Each run's cells, with names that are distinct over all the runs."""
    found = [(n, *pair) for n, run in enumerate(runs) for pair in by_cell(run.results).items()]
    if not found:
        raise InputError("There are no results to compare.")
    names = cell_names([cell for _, cell, _ in found])
    folders = run_names(runs)
    sides: list[list[Side]] = [[] for _ in runs]
    for (n, cell, results), name in zip(found, names, strict=True):
        sides[n].append(
            Side(cell, results, f"{name} ({folders[n]})" if names.count(name) > 1 else name)
        )
    return sides


def without_twins(sides: Sequence[Side]) -> list[Side]:
    """Without shots, seed and sampler change nothing, and the copies would pass for evidence."""
    kept: dict[Cell, Side] = {}
    for side in sides:
        kept.setdefault(side.cell.effective(), side)
    return list(kept.values() if len(kept) > 1 else sides)
