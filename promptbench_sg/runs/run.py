"""A finished run."""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from promptbench_sg.analysis.intervals import interval
from promptbench_sg.analysis.spread import rankings, spreads
from promptbench_sg.core.experiment import Cell
from promptbench_sg.core.files import user_path
from promptbench_sg.core.suites import SUITES, suite_score, suite_tasks
from promptbench_sg.runs import folder
from promptbench_sg.runs.result import Result
from promptbench_sg.runs.warnings import warnings_for

NO_USAGE = {"requests": 0, "cache_hits": 0, "input_tokens": 0, "output_tokens": 0, "cost_usd": 0.0}


@dataclass(eq=False, repr=False)
class Run:
    """`summary`, `complete`, `path`, `rows`, `items` and `save` are public."""

    summary: dict[str, Any]
    """What `--json` prints and `summary.json` holds."""
    results: Sequence[Result]
    record: dict[str, Any]
    """All that it takes to repeat the run."""
    path: Path | None = None

    @property
    def complete(self) -> bool:
        return bool(self.summary["complete"])

    def rows(self) -> list[dict[str, Any]]:
        """A flat row for each cell and task, ready for `pandas.DataFrame`."""
        rows = []
        for entry in self.summary["results"]:
            low, high = entry["ci95"] or (None, None)
            flat = {k: v for k, v in entry.items() if not isinstance(v, dict) and k != "ci95"}
            rows.append(
                {**flat, "ci_low": low, "ci_high": high, **entry["metrics"], **entry["counts"]}
            )
        return rows

    def items(self) -> list[dict[str, Any]]:
        """A row for each item in each cell, as in `items.jsonl`."""
        return [folder.item_row(result, r) for result in self.results for r in result.records]

    def save(self, path: str | os.PathLike[str]) -> Path:
        self.path = folder.write(Path(path), self.summary, self.record, self.results)
        return self.path

    def __repr__(self) -> str:
        state = "complete" if self.complete else "incomplete"
        return f"<Run: {len(self.results)} results, {state}{f', in {self.path}' * bool(self.path)}>"


def load_run(path: str | os.PathLike[str]) -> Run:
    """Open a run folder."""
    where = user_path(path)
    where = where.parent if where.is_file() else where
    return Run(*folder.read(where), path=where)


def as_run(run: Run | str | os.PathLike[str]) -> Run:
    return run if isinstance(run, Run) else load_run(run)


def summarise(
    results: Sequence[Result],
    record: dict[str, Any],
    usage: Mapping[str, Any] = NO_USAGE,
    notes: Sequence[str] = (),
    errors: Sequence[str] = (),
) -> Run:
    rows = [result.row() for result in results]
    suites = [
        {"cell": cell.id, **cell.axes(), **suite_row(suite, members)}
        for cell, by_task in by_cell(results).items()
        for suite, members in whole_suites(by_task)
    ]
    whole = [row for row in rows if not row["counts"]["failed"]]
    scores = [*whole, *({**row, "task": row["suite"]} for row in suites)]
    warnings = [*notes, *(text for result in results for text in warnings_for(result))]
    summary = {
        "format": folder.FORMAT,
        "complete": len(whole) == len(rows),
        "results": rows,
        "suites": suites,
        "usage": dict(usage),
        "spread": spreads(scores),
        "rankings": rankings(scores),
        "warnings": list(dict.fromkeys(warnings)),
        "errors": list(errors),
    }
    return Run(summary, results, record)


def by_cell(results: Sequence[Result]) -> dict[Cell, dict[str, Result]]:
    cells: dict[Cell, dict[str, Result]] = defaultdict(dict)
    for result in results:
        cells[result.cell][result.task.name] = result
    return cells


def whole_suites(by_task: Mapping[str, Result]) -> Iterator[tuple[str, dict[str, Result]]]:
    """The suites that have every one of their tasks here, with no failed request."""
    for suite in SUITES:
        members = {name: by_task[name] for name in suite_tasks(suite) if name in by_task}
        usable = [r.task.suite == suite and not r.counts["failed"] for r in members.values()]
        if sum(usable) == len(suite_tasks(suite)):
            yield suite, members


def suite_row(suite: str, members: Mapping[str, Result]) -> dict[str, Any]:
    scores = {name: result.estimate.score for name, result in members.items()}
    score = None if None in scores.values() else suite_score(suite, scores)
    draws = suite_score(suite, {name: result.estimate.draws for name, result in members.items()})
    return {
        "suite": suite,
        "split": next(iter(members.values())).split,
        "partial": any(result.partial for result in members.values()),
        "score": score,
        "ci95": interval(score, draws),
    }
