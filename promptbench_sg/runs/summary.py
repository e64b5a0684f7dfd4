"""A run's figures. `summary.json` is their view, and docs/formats.md describes it."""

from collections.abc import Mapping
from typing import Any, Literal

from promptbench_sg.analysis.spread import Score, Spread, spreads
from promptbench_sg.core.cell import AXES, Cell
from promptbench_sg.core.frozen import Frozen, Interval, checked, view
from promptbench_sg.core.record import Gold, Prediction
from promptbench_sg.runs.usage import Usage
from promptbench_sg.runs.verdict import Stopped, Verdict
from promptbench_sg.store.folder import FORMAT


class ScoreRow(Frozen, frozen=True, kw_only=True):
    """One cell on one task."""

    cell: Cell
    task: str
    split: str
    partial: bool
    n: int
    n_scored: int
    score: float | None
    ci95: Interval | None
    metrics: dict[str, float | None]
    metrics_ci95: dict[str, Interval | None] = {}
    counts: dict[str, int]
    baseline: float | None
    ece: float | None
    ece_floor: float | None = None
    """What a perfectly calibrated model would get on so few items."""
    ece_ci95: Interval | None = None
    cost_usd: float | None
    categories: dict[str, dict[str, int | float | None]] = {}
    """Category -> `n`, and each metric."""


class SuiteRow(Frozen, frozen=True, kw_only=True):
    """One cell on a whole suite."""

    cell: Cell
    suite: str
    split: str
    partial: bool
    score: float | None
    ci95: Interval | None

    @property
    def task(self) -> str:
        return self.suite


class TunedSuite(Frozen, frozen=True):
    """A whole suite, with each task's winner."""

    suite: str
    split: str
    partial: bool
    score: float | None
    ci95: Interval | None


class RaceRound(Frozen, frozen=True):
    items: int
    scores: dict[str, float | None]


class RaceItems(Frozen, frozen=True):
    """How many items each step of `tune` had. No item is in two of them."""

    practice: int
    race: int
    final: int
    one_file: bool
    """The task had no training split, so its file was split."""


class Proposal(Frozen, frozen=True):
    name: str
    instruction: str
    practice_score: float | None


class Race(Frozen, frozen=True):
    """How `tune` chose a task's setting."""

    task: str
    winner: str | None
    """None if it was stopped, or if no candidate scored above 0."""
    rounds: tuple[RaceRound, ...]
    cell: str | None = None
    """The cell that was evaluated. None if it was stopped."""
    settings: dict[str, Any] | None = None
    tied: tuple[str, ...] = ()
    """The candidates that share the top score, of which `winner` is only the first."""
    items: RaceItems | None = None
    proposals: tuple[Proposal, ...] = ()


class Gain(Frozen, frozen=True):
    """What `tune` chose minus what it started from, on a task or a suite."""

    task: str
    start: str | None
    chosen: str | None
    """None, like `start`, for a suite."""
    outcome: Literal["better", "worse", "unclear", "unchanged"]
    n: int
    partial: bool
    start_score: float | None
    score: float | None
    difference: float | None
    ci95: Interval | None
    p_value: float | None
    fixed: tuple[str, ...]
    broken: tuple[str, ...]
    start_cost_per_item_usd: float | None
    cost_per_item_usd: float | None
    start_tokens_per_item: float | None
    tokens_per_item: float | None


class ChangedPrediction(Frozen, frozen=True):
    """An item whose prediction a rescore changed."""

    cell: str
    model: str
    task: str
    id: str
    gold: Gold
    before: Prediction
    after: Prediction


class Ranking(Frozen, frozen=True):
    """The models' order on a task, under each template."""

    task: str
    partial: bool
    holds: bool | None
    """None where two models tie throughout."""
    orders: dict[str, list[str]]
    setting: dict[str, Any] = {}
    """What the models share."""

    def view(self) -> dict[str, Any]:
        shown = super().view()
        return {"task": shown.pop("task"), **shown.pop("setting", {}), **shown}


class Summary(Frozen, frozen=True):
    complete: bool
    results: tuple[ScoreRow, ...]
    suites: tuple[SuiteRow, ...]
    usage: Usage
    warnings: tuple[str, ...]
    errors: tuple[str, ...]
    tuning: tuple[Race, ...] | None = None
    tuned_suites: tuple[TunedSuite, ...] | None = None
    changes: tuple[ChangedPrediction, ...] | None = None
    gains: tuple[Gain, ...] | None = None
    verdict: Verdict = Verdict()
    rankings: tuple[Ranking, ...] = ()
    stopped: Stopped | None = None
    perturbed: tuple[ScoreRow, ...] = ()
    """Like `results`, on changed items."""

    @property
    def spread(self) -> list[Spread]:
        return spreads(self.whole_scores())

    def whole_scores(self) -> list[Score]:
        return [*(row for row in self.results if not row.counts["failed"]), *self.suites]

    def view(self) -> dict[str, Any]:
        shown = super().view()
        opening = {name: shown.pop(name) for name in ("complete", "results", "suites", "usage")}
        described = {"spread": view(self.spread), "rankings": shown.pop("rankings", [])}
        verdict = shown.pop("verdict", {})
        return {"format": FORMAT, **opening, **described, **shown, **verdict}


def summary_from(stored: Mapping[str, Any], cells: Mapping[str, Cell], where: object) -> Summary:
    """The stored rows name their cells by id."""

    def with_cells(name: str, absent: object = None) -> list[dict[str, Any]]:
        rows = checked(stored.get(name, absent), list[dict[str, Any]], f"{where}: {name}")
        return [{**row, "cell": cells.get(str(row.get("cell")))} for row in rows]

    rows = {name: with_cells(name) for name in ("results", "suites")}
    rows["perturbed"] = with_cells("perturbed", [])
    rows["rankings"] = [
        {**row, "setting": {name: row[name] for name in AXES if name in row}}
        for row in checked(stored.get("rankings", []), list[dict[str, Any]], f"{where}: rankings")
    ]
    return checked({**stored, **rows, "verdict": stored}, Summary, where)
