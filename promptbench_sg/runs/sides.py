"""The cells of some runs as sides to compare, and the items that two sides have in common."""

from collections import Counter, defaultdict, deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from promptbench_sg.core.cell import Cell, cell_names
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.record import Record
from promptbench_sg.runs.result import Result
from promptbench_sg.runs.run import Run
from promptbench_sg.runs.summarise import by_cell


@dataclass(frozen=True)
class Side:
    cell: Cell
    results: Mapping[str, Result]
    name: str


def sides_of(runs: Sequence[Run]) -> list[list[Side]]:
    """Each run's cells, with names that are distinct over all the runs."""
    found = [(n, *pair) for n, run in enumerate(runs) for pair in by_cell(run.results).items()]
    if not found:
        raise InputError("There are no results to compare.")
    names = cell_names([cell for _, cell, _ in found])
    folders = [run.path.name if run.path else "" for run in runs]
    if "" in folders or len(set(folders)) < len(runs):
        folders = [f"run {n + 1}" for n in range(len(runs))]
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


def paired(a: Sequence[Record], b: Sequence[Record]) -> tuple[list[Record], list[Record]]:
    """Items with the same content, whatever their ids, in whole groups. None is used twice."""
    copies = Counter(record.content for record in b)
    in_b = {(record.id, record.content): record for record in b}
    # Copies of an item go by their ids if those all agree, and otherwise in their order.
    by_id = all((r.id, r.content) in in_b for r in a if copies[r.content] > 1)
    matched = {r.id: in_b[key] for r in a if by_id and (key := (r.id, r.content)) in in_b}
    spare: dict[str, deque[Record]] = defaultdict(deque)
    for record in b:
        if matched.get(record.id) is not record:
            spare[record.content].append(record)
    pairs = []
    for record in a:
        if record.id in matched:
            pairs.append((record, matched[record.id]))
        elif spare[record.content]:
            pairs.append((record, spare[record.content].popleft()))
    lacking = Counter(r.group for r in a) - Counter(x.group for x, _ in pairs)
    pairs = [pair for pair in pairs if pair[0].group not in lacking]
    return [x for x, _ in pairs], [_grouped_like(x, y) for x, y in pairs]


def _grouped_like(model: Record, record: Record) -> Record:
    if (record.group, record.cluster) == (model.group, model.cluster):
        return record
    return replace(record, group=model.group, cluster=model.cluster)
