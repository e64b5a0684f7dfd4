"""Comparing runs from Python."""

from collections.abc import Sequence
from typing import Any

from promptbench_sg.compare.findings import Findings, compare_runs
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.experiment import COMPARING_OPTIONS, Comparing
from promptbench_sg.core.options import PathLike, read_values
from promptbench_sg.report.notebook import ComparisonDict
from promptbench_sg.runs.run import Run, as_run
from promptbench_sg.runs.verdict import Verdict


def compare(
    a: Run | PathLike | Sequence[Run | PathLike],
    b: Run | PathLike | None = None,
    *more: Run | PathLike,
    **options: Any,
) -> dict[str, Any]:
    """Standings, effects and a conclusion for any number of runs, as `compare --json` has them.

    The options are the flags of `pbsg compare`, with `_` for `-`. Under `fail_on`, the result's
    `gate` says whether it passed.
    """
    first = a if isinstance(a, Sequence) and not isinstance(a, str) else [a]
    runs = [run for run in (*first, b, *more) if run is not None]
    how = Comparing(**read_values(COMPARING_OPTIONS, options))
    return ComparisonDict.of(findings(runs, how, as_json=True))


def findings(runs: Sequence[Run | PathLike], how: Comparing, as_json: bool) -> Findings:
    every_cell = how.details or how.baseline or (as_json and not how.by)
    found = compare_runs(list(map(as_run, runs)), how, "all" if every_cell else "none")
    if not (found.cells or found.verdict != Verdict()):
        reason = " ".join(found.warnings) or "It takes two settings with scores on the same task."
        raise InputError(f"There is nothing to compare. {reason}")
    return found
