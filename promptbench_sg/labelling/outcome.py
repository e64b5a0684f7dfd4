"""What came of labelling some rows."""

from collections.abc import Iterable
from typing import Any

from promptbench_sg.core.frozen import Frozen
from promptbench_sg.runs.usage import Usage


class Labelled(Frozen, frozen=True):
    """The summary of labelling new rows. `pbsg predict --json` prints its view."""

    complete: bool
    """No row is missing."""
    model: str
    cell: str
    task: str
    rows: int
    counts: dict[str, int]
    """Status -> the rows that have it."""
    threshold: float | None
    accepted: int | None
    """None without --precision."""
    usage: Usage
    warnings: tuple[str, ...]
    errors: tuple[str, ...]
    output: str | None = None


class Predictions(list[dict[str, Any]]):
    """The labelled rows, ready for `pandas.DataFrame`. `summary` and `complete` are public too."""

    def __init__(self, rows: Iterable[dict[str, Any]], summary: dict[str, Any]) -> None:
        super().__init__(rows)
        self.summary = summary
        """What `--json` prints."""

    @property
    def complete(self) -> bool:
        """Whether every row was answered."""
        return bool(self.summary["complete"])
