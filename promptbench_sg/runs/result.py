"""One cell on one task."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from promptbench_sg.analysis.diagnosis import by_category, calibration_error, majority_baseline
from promptbench_sg.analysis.intervals import Estimate, estimate, interval
from promptbench_sg.analysis.metrics import scorable
from promptbench_sg.core.experiment import Cell
from promptbench_sg.core.figures import total
from promptbench_sg.core.record import PROBLEMS, Record
from promptbench_sg.core.task import Task


@dataclass(frozen=True, eq=False)
class Result:
    cell: Cell
    task: Task
    split: str
    partial: bool
    """The items are not the complete official split."""
    records: Sequence[Record]

    @cached_property
    def scored(self) -> list[Record]:
        return scorable(self.records)

    @cached_property
    def estimate(self) -> Estimate:
        return estimate(self.task, self.scored)

    @cached_property
    def counts(self) -> dict[str, int]:
        statuses = Counter(record.status for record in self.records)
        return {status: statuses[status] for status in PROBLEMS}

    def row(self) -> dict[str, Any]:
        """Its entry in `summary.json`."""
        costs = [record.cost_usd for record in self.records if record.status != "failed"]
        row = {
            "cell": self.cell.id,
            **self.cell.axes(),
            "task": self.task.name,
            "split": self.split,
            "partial": self.partial or self.counts["failed"] > 0,
            "n": len(self.records),
            "n_scored": len(self.scored),
            "score": self.estimate.score,
            "ci95": interval(self.estimate.score, self.estimate.draws),
            "metrics": self.estimate.metrics,
            "metrics_ci95": self.estimate.metric_intervals,
            "counts": self.counts,
            "baseline": majority_baseline(self.task, self.scored),
            "ece": calibration_error(self.scored),
            "cost_usd": total(costs),
        }
        if categories := by_category(self.task, self.scored):
            row["categories"] = categories
        return row
