"""What the suite scores are made of."""

from collections.abc import Mapping
from typing import Any, TypeVar

SUITES: Mapping[str, tuple[tuple[str, ...], ...]] = {
    "superglue": tuple(
        (task,) for task in ("boolq", "cb", "copa", "multirc", "record", "rte", "wic", "wsc")
    ),
    "glue": (
        *((task,) for task in ("cola", "sst2", "mrpc", "qqp", "stsb")),
        ("mnli_m", "mnli_mm"),
        *((task,) for task in ("qnli", "glue_rte", "wnli")),
    ),
}
"""Each inner tuple counts as one task."""

SUITE_TITLES = {"superglue": "SuperGLUE", "glue": "GLUE"}
TITLES = {
    **SUITE_TITLES,
    "boolq": "BoolQ",
    "cb": "CB",
    "copa": "COPA",
    "multirc": "MultiRC",
    "record": "ReCoRD",
    "rte": "RTE",
    "wic": "WiC",
    "wsc": "WSC",
    "axb": "AX-b",
    "axg": "AX-g",
    "cola": "CoLA",
    "sst2": "SST-2",
    "mrpc": "MRPC",
    "qqp": "QQP",
    "stsb": "STS-B",
    "mnli_m": "MNLI-m",
    "mnli_mm": "MNLI-mm",
    "qnli": "QNLI",
    "glue_rte": "RTE (GLUE)",
    "wnli": "WNLI",
    "ax": "AX",
}
"""How the suites and their tasks are written for people."""

Score = TypeVar("Score", bound=Any)


def suite_tasks(suite: str) -> list[str]:
    return [task for part in SUITES[suite] for task in part]


def suite_score(suite: str, scores: Mapping[str, Score]) -> Score:
    """The official mean of task scores. They may be numbers, or arrays of resampled ones."""
    parts: list[Any] = [sum(scores[task] for task in part) / len(part) for part in SUITES[suite]]
    mean: Any = sum(parts) / len(parts)
    return mean  # type: ignore[no-any-return]
