"""The figures that a table may give beside each prediction."""

import re
from collections.abc import Container, Sequence

from promptbench_sg.importing.tables.predictions import number_in
from promptbench_sg.tasks.own.gold.numeric import decimal_marks
from promptbench_sg.tasks.own.table import Row, quote

_UNITS = {
    "confidence": re.compile(r"\s*%$"),
    "cost_usd": re.compile(r"^(?:US)?\$\s*|\s*(?:\$|USD)$"),
    "seconds": re.compile(r"(?<=\d)\s*s$"),
}
"""What a spreadsheet may show beside each."""
MEASURES = tuple(_UNITS)


def measures_in(rows: Sequence[Row], columns: Container[str]) -> list[dict[str, float | None]]:
    """Each row's confidence, cost and seconds, as fields of its record."""
    found: list[dict[str, float | None]] = [{} for _ in rows]
    for column in (each for each in MEASURES if each in columns):
        bare = [row.with_cell(column, _UNITS[column].sub("", row.text(column))) for row in rows]
        marks = decimal_marks(bare, column)
        for row, without_unit, measures in zip(rows, bare, found, strict=True):
            value = number_in(row, column, without_unit.text(column), marks)
            measures[column] = None if value is None else _checked(value, row, column)
    return found


def _checked(value: float, row: Row, column: str) -> float:
    text = row.text(column)
    if column != "confidence":
        if value < 0:
            raise row.error(f"{column!r} is {quote(text)}, and cannot be negative.")
        return value
    share = round(value / 100, 12) if text.endswith("%") else value
    if not 0 <= round(share, 5) <= 1:  # a sum of 32-bit floats can pass 1
        raise row.error(
            f"the confidence {quote(text)} is not between 0 and 1. Give a probability, or a "
            "percentage with its % sign."
        )
    return min(max(share, 0.0), 1.0)
