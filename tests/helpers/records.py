"""Made-up records."""

from promptbench_sg.compare.cells import cell_differences, compare_cells
from promptbench_sg.compare.sides import side_of
from promptbench_sg.core.cell import Cell
from promptbench_sg.core.record import Record
from promptbench_sg.runs.manifest import Manifest
from promptbench_sg.runs.result import Result
from promptbench_sg.runs.run import Run


def records(gold, predicted, groups=None):
    return [
        Record(
            str(n), g, p, "unparsed" if p is None else "ok", group=str(group), cluster=str(group)
        )
        for n, (g, p, group) in enumerate(
            zip(gold, predicted, groups or range(len(gold)), strict=True)
        )
    ]


def compared(task, a, b):
    """The row that `compare` gives for two lists of records."""
    run = Run.of_results(
        [Result(Cell("m", "t"), task, "val", False, x) for x in (a, b)], Manifest()
    )
    sides = [side_of(name, [result], run) for name, result in zip("ab", run.results, strict=True)]
    return next(iter(cell_differences(compare_cells([sides], sides[0])).values()))
