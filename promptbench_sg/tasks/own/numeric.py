"""Numeric targets, written with a decimal point or a decimal comma."""

import math
import re
from collections.abc import Sequence

from promptbench_sg.core.task import label_key
from promptbench_sg.tasks.own.table import Row, quote
from promptbench_sg.tasks.own.target import Answer, Target


def _number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"[1-9]\d{{0,2}}(?:[{thousands} '’\u00a0\u202f]\d{{3}})++|\d++"
    return re.compile(
        rf"[-+]?(?:(?:{whole})(?:[{decimal}]\d*+)?|[{decimal}]\d++)(?:[eE][-+]?\d++)?", re.ASCII
    )


_PATTERNS = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_SUMMARY_WORDS = {"total", "grand total", "sum", "average", "mean"}


def numeric(rows: Sequence[Row], column: str, scale: tuple[float, float]) -> Target:
    low, high = scale
    # The decimal marks of those cells that can be read in only one way.
    readings = (_readings(row.text(column)) for row in rows)
    marks = {mark for each in readings if len(each) == 1 for mark in each}

    _check_for_summary(rows, column, marks)

    def answer(row: Row) -> Answer:
        text = row.text(column)
        if not text:
            return Answer(None)
        values = _likely_values(text, marks)
        if not values:
            raise row.error(f"{quote(text)} is not a number. Correct it, or clear it.")
        in_range = sorted(value for value in values if low <= value <= high)
        if not in_range:
            raise row.error(
                f"{quote(text)} is outside the range {low:g} to {high:g}. Correct it, or `range`."
            )
        if len(in_range) > 1:
            raise row.error(
                f"{quote(text)} could be {in_range[0]:g} or {in_range[1]:g}. Write the column "
                "with decimal points, and without thousands separators."
            )
        return Answer(in_range[0])

    return Target(answer, ("pearson", "spearman"))


def _check_for_summary(rows: Sequence[Row], column: str, marks: set[str]) -> None:
    """A spreadsheet's total would pass for one more item, and sway a correlation."""
    last = rows[-1]
    if _SUMMARY_WORDS.isdisjoint(label_key(cell).rstrip(":") for cell in last.cells.values()):
        return
    others = [min(each) for row in rows[:-1] if (each := _likely_values(row.text(column), marks))]
    summaries = (sum(others), sum(others) / len(others)) if others else ()
    for value in _likely_values(last.text(column), marks):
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


def _likely_values(text: str, column_marks: set[str]) -> set[float]:
    readings = _readings(text)
    if len(readings) == 2:
        if "," in text and len(column_marks) == 1:
            return {readings[mark] for mark in column_marks}
        if "," not in text and "," not in column_marks:
            return {readings["."]}
    return set(readings.values())
