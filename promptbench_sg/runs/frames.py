"""A run's results as flat rows, for pandas and the like."""

from collections.abc import Iterator, Sequence
from typing import Any

from promptbench_sg.core.record import Record
from promptbench_sg.runs.result import Result
from promptbench_sg.runs.summary import ScoreRow, SuiteRow, Summary
from promptbench_sg.store.items import item_row

_NOT_IN_ROWS = {"question", "prefix", "tokens", "fields", "original"}
_TAKEN = set(Record.__struct_fields__) - _NOT_IN_ROWS
_TOKENS = ("input_tokens", "output_tokens", "reasoning_tokens")


def score_rows(figures: Summary, suites: bool) -> list[dict[str, Any]]:
    rows = [{**_flat(row), **row.metrics, **row.counts} for row in figures.results]
    if not suites:
        return rows
    wholes = [_flat(row) | {"task": row.suite, "is_suite": True} for row in figures.suites]
    for whole in wholes:
        del whole["suite"]
    return [*(row | {"is_suite": False} for row in rows), *wholes]


def _flat(row: ScoreRow | SuiteRow) -> dict[str, Any]:
    low, high = row.ci95 or (None, None)
    flat = {k: v for k, v in row.view().items() if not isinstance(v, dict) and k != "ci95"}
    return {**flat, "ci_low": low, "ci_high": high}


def item_rows(
    results: Sequence[Result], *, fields: bool, settings: bool, correct: bool, tokens: bool
) -> Iterator[dict[str, Any]]:
    from_a_log = any(each.credit is not None for result in results for each in result.records)
    taken = _TAKEN if from_a_log else _TAKEN - {"credit"}
    for result in results:
        axes = result.cell.axes() if settings else {}
        for record in result.records:
            row = item_row(result, record) | axes
            row.pop("tokens", None)
            if correct:
                row["correct"] = result.task.answer.correct(record)
            if tokens:
                row |= dict(zip(_TOKENS, record.tokens or (None, None, None), strict=True))
            yield _with_fields(row, record, taken) if fields else row


def _with_fields(row: dict[str, Any], record: Record, taken: set[str]) -> dict[str, Any]:
    """The row with the item's fields.

    Names that only some rows use are `taken` too, so that a column holds one kind of thing.
    """
    return row | {
        f"field_{name}" if name in row or name in taken else name: value
        for name, value in (record.fields or {}).items()
    }
