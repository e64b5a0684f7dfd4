"""How often a threshold or a cascade misses its promise, on real models' published predictions.

Each file is the population. A trial draws 500 of its items as the labelled ones, with replacement.

    python benchmarks/confidence.py DATA [--trials N]
"""

import argparse
import csv
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import numpy as np

from promptbench_sg.compare.findings import compare_runs
from promptbench_sg.compare.thresholds import threshold_of
from promptbench_sg.core.cell import Cell
from promptbench_sg.core.experiment import Comparing
from promptbench_sg.core.record import Record
from promptbench_sg.core.task import Task
from promptbench_sg.runs.manifest import Manifest
from promptbench_sg.runs.result import Result
from promptbench_sg.runs.run import Run

LABELLED = 500
MARGIN = 2
_TASK = Task("drawn", ("accuracy",), ("right", "wrong"))


@dataclass(frozen=True)
class Predictions:
    name: str
    right: np.ndarray
    confidence: np.ndarray
    """NaN where there is none."""
    cost: np.ndarray

    def on(self, places: np.ndarray) -> Result:
        rows = zip(
            *(x[places].tolist() for x in (self.right, self.confidence, self.cost)), strict=True
        )
        records = [
            Record(
                str(n),
                "right",
                "right" if right else "wrong",
                "ok",
                confidence=None if np.isnan(confidence) else confidence,
                group=str(n),
                cluster=str(n),
                content=str(n),
                cost_usd=cost,
            )
            for n, (right, confidence, cost) in enumerate(rows)
        ]
        return Result(Cell(self.name, "none"), _TASK, "val", False, records)


def read(path: Path, column: str) -> dict[str, Predictions]:
    rows = defaultdict(list)
    with path.open(newline="") as file:
        for row in sorted(csv.DictReader(file), key=lambda row: int(row["id"])):
            rows[row["model"]].append(row)
    return {
        name: Predictions(
            name,
            np.array([row["gold"] == row["prediction"] for row in own]),
            np.array([float(row[column] or "nan") for row in own]),
            np.array([float(row.get("cost_usd") or 0) for row in own]),
        )
        for name, own in rows.items()
    }


def _draws(size: int, trials: int) -> Iterator[np.ndarray]:
    return iter(np.random.default_rng(size).integers(size, size=(trials, LABELLED)))


def threshold_trials(model: Predictions, percent: float, trials: int) -> tuple[float, float]:
    """The share of misses, and the mean share of the population that is accepted."""
    misses = accepted = 0.0
    for places in _draws(len(model.right), trials):
        if (threshold := threshold_of(model.on(places), percent)) is not None:
            kept = model.confidence >= threshold
            misses += 100 * model.right[kept].mean() < percent
            accepted += kept.mean()
    return misses / trials, accepted / trials


@patch("promptbench_sg.analysis.intervals.RESAMPLES", 2)  # no score's own interval is used
def cascade_trials(cheap: Predictions, dear: Predictions, trials: int) -> tuple[float, float]:
    """The share of misses, and the mean share of the dear model's price that is saved."""
    misses = saved = 0.0
    for places in _draws(len(cheap.right), trials):
        run = Run.of_results([cheap.on(places), dear.on(places)], Manifest())
        verdict = compare_runs([run], Comparing(margin=MARGIN, cascade=True), "none").verdict
        if cascade := verdict.cascade:
            kept = cheap.confidence >= cascade.threshold
            misses += (
                100 * (dear.right.mean() - np.where(kept, cheap.right, dear.right).mean()) > MARGIN
            )
            saved += 1 - (cheap.cost.sum() + dear.cost[~kept].sum()) / dear.cost.sum()
    return misses / trials, saved / trials


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--trials", type=int, default=300)
    args = parser.parse_args()
    mnli = read(args.data / "confidence/mnli.csv", "confidence")
    sources = {"mnli": mnli}
    sources |= {
        x: read(args.data / "confidence/boolq.csv", x)
        for x in ("stated_confidence", "token_probability")
    }
    for source, models in sources.items():
        for model in (each for each in models.values() if np.isfinite(each.confidence).any()):
            found = {
                percent: threshold_trials(model, percent, args.trials) for percent in (80, 90, 95)
            }
            shown = (
                f"{x}%: {misses:.1%} missed, {kept:.0%} accepted"
                for x, (misses, kept) in found.items()
            )
            print(f"{source}, {model.name} | {' | '.join(shown)}", flush=True)
    dear = max(
        (x for x in mnli.values() if "sonnet" in x.name or "claude" in x.name),
        key=lambda x: x.right.mean(),
    )
    for cheap in (each for each in mnli.values() if np.isfinite(each.confidence).any()):
        misses, saved = cascade_trials(cheap, dear, args.trials)
        print(f"cascade from {cheap.name} to {dear.name}: {misses:.1%} missed, {saved:.0%} saved")


if __name__ == "__main__":
    main()
