"""Numeric targets, written with a decimal point or a decimal comma."""

import math
import re
from collections.abc import Sequence

from promptbench_sg.core.task import label_key
from promptbench_sg.tasks.own.gold.label_column import LabelColumn
from promptbench_sg.tasks.own.gold.target import MISSING_ADVICE, RowAnswer, Target
from promptbench_sg.tasks.own.settings import Settings
from promptbench_sg.tasks.own.table import Row, cell_text, quote


def _number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"[1-9]\d{{0,2}}(?:[{thousands} '’\u00a0\u202f]\d{{3}})++|\d++"
    return re.compile(
        rf"[-+]?(?:(?:{whole})(?:[{decimal}]\d*+)?|[{decimal}]\d++)(?:[eE][-+]?\d++)?", re.ASCII
    )


_PATTERNS = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_SUMMARY_WORDS = {"total", "grand total", "sum", "average", "mean"}


def numeric(labels: LabelColumn, settings: Settings) -> Target:
    rows, column = labels.rows, labels.field
    marks = decimal_marks(rows, column)
    check_for_summary(rows, column)
    low, high = settings.scale or _range_of(rows, column, marks, settings)

    def read(row: Row) -> RowAnswer:
        text = row.text(column)
        if not text:
            return RowAnswer(None)
        values = likely_values(text, marks)
        if not values:
            raise row.error(f"{quote(text)} is not a number. Correct it. {MISSING_ADVICE}")
        in_range = sorted(value for value in values if low <= value <= high)
        if not in_range:
            raise row.error(
                f"{quote(text)} is outside the range {low:g} to {high:g}. Correct it, or `range`. "
                f"{MISSING_ADVICE}"
            )
        if len(in_range) > 1:
            raise row.error(
                f"{quote(text)} could be {in_range[0]:g} or {in_range[1]:g}. Write the column "
                "with decimal points, and without thousands separators."
            )
        return RowAnswer(in_range[0])

    scale = f"from {cell_text(low)} to {cell_text(high)}"
    note = (
        f"{settings.name}: the numbers were read as ratings {scale}, the lowest and highest in the "
        "data, and are scored by correlation. Set `range` in a task file for another scale. For "
        "results that are right or wrong, pass --answer text."
    )
    warnings = () if settings.scale else (note,)
    return Target(read, f"Answer with a number {scale}.", scale=(low, high), warnings=warnings)


def _range_of(
    rows: Sequence[Row], column: str, marks: set[str], settings: Settings
) -> tuple[float, float]:
    values = {value for row in rows for value in likely_values(row.text(column), marks)}
    finite = sorted(filter(math.isfinite, values))
    if len(finite) < 2:
        raise settings.error(
            f"the column {quote(column)} does not have two different numbers. Name another with "
            "--label, or give the scale as `range = [low, high]` in a task file."
        )
    return finite[0], finite[-1]


def decimal_marks(rows: Sequence[Row], column: str) -> set[str]:
    """The decimal marks of the cells that can be read in only one way."""
    readings = (_readings(row.text(column)) for row in rows)
    return {mark for each in readings if len(each) == 1 for mark in each}


def check_for_summary(rows: Sequence[Row], column: str) -> None:
    """A spreadsheet's total would pass for one more item, and sway the score."""
    cells = rows[-1].cells.values() if rows else ()
    if _SUMMARY_WORDS.isdisjoint(label_key(cell).rstrip(":") for cell in cells):
        return
    last = rows[-1]
    marks = decimal_marks(rows, column)
    others = [min(each) for row in rows[:-1] if (each := likely_values(row.text(column), marks))]
    summaries = (sum(others), sum(others) / len(others)) if others else ()
    for value in likely_values(last.text(column), marks):
        if any(math.isclose(value, summary, abs_tol=0.005) for summary in summaries):
            raise last.error("this row sums up the others, and is no item. Remove it.")


def _readings(text: str) -> dict[str, float]:
    """Decimal mark -> the value, for each mark under which the text is a number."""
    text = text.replace("−", "-")
    return {
        mark: float(re.sub(rf"[^-+\deE{mark}]", "", text).replace(mark, "."))
        for mark, pattern in _PATTERNS.items()
        if pattern.fullmatch(text)
    }


def likely_values(text: str, column_marks: set[str]) -> set[float]:
    readings = _readings(text)
    if len(readings) == 2:
        if "," in text and len(column_marks) == 1:
            return {readings[mark] for mark in column_marks}
        if "," not in text and "," not in column_marks:
            return {readings["."]}
    return set(readings.values())
