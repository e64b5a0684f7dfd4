"""Published results, and the human baselines among them."""

import csv
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from statistics import fmean

_UNSTATED = "unstated"
ASSUMED_METRICS = {"cb": "accuracy", "multirc": "f1a", "record": "em"}
"""For columns with no named metric: those of the published rows that name just one."""

_GLUE_HUMAN = {
    "cola": 66.4,
    "sst2": 97.8,
    "mrpc_f1": 86.3,
    "mrpc_accuracy": 80.8,
    "stsb_pearson": 92.7,
    "stsb_spearman": 92.6,
    "qqp_f1": 59.5,
    "qqp_accuracy": 80.4,
    "mnli_m": 92.0,
    "mnli_mm": 92.8,
    "qnli": 91.2,
    "glue_rte": 93.6,
    "wnli": 95.9,
}
_WHOLE_NAMES = ("mnli_m", "mnli_mm", "glue_rte")


@dataclass(frozen=True)
class Published:
    suite: str
    method: str
    setting: str
    reported: str
    kind: str
    score_basis: str
    score: float | None
    columns: Mapping[str, float]
    """Named TASK or TASK_METRIC."""


@cache
def published() -> tuple[Published, ...]:
    text = files(__package__).joinpath("published-superglue.csv").read_text(encoding="utf-8")
    rows = []
    for row in csv.DictReader(text.splitlines()):
        about = {n: row.pop(n) for n in ("method", "setting", "reported", "kind", "score_basis")}
        columns = {name: float(value) for name, value in row.items() if value}
        rows.append(
            Published("superglue", **about, score=columns.pop("score", None), columns=columns)
        )
    glue = Published("glue", "GLUE Human Baselines", "", "", "human", "official", 87.1, _GLUE_HUMAN)
    return (*rows, glue)


def task_and_metric(column: str) -> tuple[str, str | None]:
    """The metric is None where the task has only one."""
    if column in _WHOLE_NAMES:
        return column, None
    task, _, metric = column.partition("_")
    return task, ASSUMED_METRICS[task] if metric == _UNSTATED else metric or None


def is_assumed(column: str) -> bool:
    return column.endswith(_UNSTATED)


def human_score(suite: str | None, name: str) -> float | None:
    """The human baseline on the test set of a task of `suite`, or on the suite itself."""
    for row in published():
        if row.kind == "human" and row.suite == suite:
            values = [v for column, v in row.columns.items() if task_and_metric(column)[0] == name]
            return fmean(values) if values else row.score if name == suite else None
    return None
