"""One cell on one task."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter

from promptbench_sg.analysis.diagnosis import by_category, calibration_error, majority_baseline
from promptbench_sg.analysis.intervals import Estimate, estimate, interval
from promptbench_sg.analysis.jackknife import Jackknife, jackknife
from promptbench_sg.analysis.metrics import Scorer, scorable, scorer
from promptbench_sg.core.cell import Cell
from promptbench_sg.core.copies import clusters_of_copies
from promptbench_sg.core.record import PROBLEMS, Record
from promptbench_sg.core.task import Task
from promptbench_sg.runs.costs import spent_on
from promptbench_sg.runs.summary import ScoreRow

_ITEM = attrgetter("id", "content", "group", "cluster")
_REPLY = attrgetter("content", "keys", "reply", "prediction")


@dataclass(frozen=True, eq=False)
class Result:
    """The records of one cell on one task, and their score."""

    cell: Cell
    task: Task
    split: str
    partial: bool
    """The items are not the complete official split."""
    records: Sequence[Record]

    @cached_property
    def scored(self) -> list[Record]:
        """Items that differ only in what the prompt leaves out share a reply, and so a cluster."""
        records = scorable(self.records)
        if self.task.suite:
            return records
        merged = clusters_of_copies((r.cluster, r.keys or r.content or r.id) for r in records)
        return [r.changed(cluster=merged[r.cluster]) if r.cluster in merged else r for r in records]

    @cached_property
    def identity(self) -> int:
        return identity_of(self.scored)

    def holds(self, other: "Result") -> bool:
        """Whether it has all of the other's replies, read in the same way."""
        return set(map(_REPLY, other.scored)) <= set(map(_REPLY, self.scored))

    @cached_property
    def jackknife(self) -> Jackknife:
        assert self.scorer
        return jackknife(self.scorer)

    @cached_property
    def scorer(self) -> Scorer | None:
        return scorer(self.task, [self.scored]) if self.scored else None

    @cached_property
    def estimate(self) -> Estimate:
        return estimate(self.task, self.scored, self.scorer)

    @cached_property
    def counts(self) -> dict[str, int]:
        statuses = Counter(record.status for record in self.records)
        counts: dict[str, int] = {status: statuses[status] for status in PROBLEMS}
        extracted = sum(record.extracted_by is not None for record in self.records)
        return counts | {"extracted": extracted} if extracted else counts

    @property
    def lacks_items(self) -> bool:
        """Whether it covers only a part of its split, or some of its requests failed."""
        return self.partial or self.counts["failed"] > 0

    def row(self) -> ScoreRow:
        ece = None if self.cell.vote else calibration_error(self.task, self.scored)
        return ScoreRow(
            cell=self.cell,
            task=self.task.name,
            split=self.split,
            partial=self.lacks_items,
            n=len(self.records),
            n_scored=len(self.scored),
            score=self.estimate.score,
            ci95=interval(self.estimate.score, self.estimate.draws),
            metrics=self.estimate.metrics,
            metrics_ci95=self.estimate.metric_intervals,
            counts=self.counts,
            baseline=majority_baseline(self.task, self.scored),
            ece=ece.value if ece else None,
            ece_floor=ece.floor if ece else None,
            ece_ci95=ece.interval if ece else None,
            cost_usd=spent_on(self.records),
            categories=by_category(self.task, self.scored),
        )


def identity_of(records: Iterable[Record]) -> int:
    """Equal for the same items, in the same order and the same groups."""
    return hash(tuple(map(_ITEM, records)))


def by_cell(results: Iterable[Result]) -> dict[Cell, dict[str, Result]]:
    cells: dict[Cell, dict[str, Result]] = {}
    for result in results:
        cells.setdefault(result.cell, {})[result.task.name] = result
    return cells
