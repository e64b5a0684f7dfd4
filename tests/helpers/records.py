"""Made-up records."""

from promptbench_sg.core.cell import Cell
from promptbench_sg.core.record import Record
from promptbench_sg.runs.cell_comparison import compare_results
from promptbench_sg.runs.result import Result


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
    sides = ({task.name: Result(Cell("m", "t"), task, "val", False, each)} for each in (a, b))
    return compare_results(*sides)[0]
