"""Comparing runs from Python."""

from typing import Any

from promptbench_sg.core.errors import InputError
from promptbench_sg.core.options import PathLike
from promptbench_sg.runs.comparison import Compared, compare_runs
from promptbench_sg.runs.run import Run, as_run


def compare(
    a: Run | PathLike, b: Run | PathLike | None = None, *, baseline: str | None = None
) -> dict[str, Any]:
    """Paired differences between two runs, or the cells of one, as `compare --json` has them.

    `baseline` is a cell's id or name: every other cell is then set against that one.
    """
    return compared(a, b, baseline).view()


def compared(a: Run | PathLike, b: Run | PathLike | None, baseline: str | None) -> Compared:
    found = compare_runs([as_run(run) for run in (a, b) if run is not None], baseline)
    if not found.comparisons:
        reason = " ".join(found.warnings) or "It takes two cells with scores on the same task."
        raise InputError(f"There is nothing to compare. {reason}")
    return found
