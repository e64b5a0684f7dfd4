"""Picking results and items out of finished runs."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import Any

from promptbench_sg.core.cell import Cell, cell_names
from promptbench_sg.core.errors import InputError, unknown
from promptbench_sg.core.record import Record
from promptbench_sg.core.task import label_key
from promptbench_sg.runs.result import Result

Test = Callable[[Record], bool]
GOLD = "gold"
"""What `--slice` calls the label column."""
NO_COLUMNS = (
    "needs the items' columns, which this run's folder does not hold: an earlier release wrote "
    "it. Repeat the run with pbsg run RUN --offline, which costs nothing."
)
_CELLS_LISTED = 30


@dataclass(frozen=True)
class Found:
    """An item in one cell."""

    result: Result
    record: Record
    before: "Found | None" = None
    """The same item in the cell that this one is set against."""

    @property
    def is_wrong(self) -> bool:
        return self.result.task.answer.is_wrong(self.record)

    @property
    def change(self) -> str | None:
        if self.before is None or self.before.is_wrong == self.is_wrong:
            return None
        return "broken" if self.is_wrong else "fixed"


KINDS: dict[str, Callable[[Found], bool]] = {
    "wrong": lambda item: item.is_wrong,
    "right": lambda item: item.record.gold is not None and not item.is_wrong,
    "unparsed": lambda item: item.record.status != "ok",
    "failed": lambda item: item.record.status == "failed",
    "all": lambda item: True,
    "fixed": lambda item: item.change == "fixed",
    "broken": lambda item: item.change == "broken",
    "changed": lambda item: item.change is not None,
}
CHANGES = ("fixed", "broken", "changed")


def of_task(results: Sequence[Result], task: str | None) -> list[Result]:
    chosen = [each for each in results if not task or task.lower() == each.task.name.lower()]
    if task and not chosen:
        raise unknown("task in this run", task, {result.task.name for result in results})
    return chosen


def of_cell(results: Sequence[Result], wanted: str | None) -> list[Result]:
    """A cell goes by its id, its model, its template, or its name in the run's tables."""
    if not wanted:
        return list(results)
    names = _names(results)
    known = {cell: (cell.id, cell.model, cell.template, name) for cell, name in names.items()}
    if chosen := [result for result in results if wanted in known[result.cell]]:
        return chosen
    raise unknown("setting", wanted, chain.from_iterable(known.values()))


def only_one(results: Sequence[Result], flag: str) -> Result:
    """The single result among these on one task, or an error that lists them.

    Cells that differ only in drawing no shots count once.
    """
    distinct = list({each.cell.effective(): each for each in reversed(results)}.values())[::-1]
    if len(distinct) == 1:
        return distinct[0]
    lines = [f"\n  {cell.id}  {name}" for cell, name in _names(distinct).items()]
    raise InputError(
        f"{results[0].task.name} has {len(distinct):,} settings. Choose one with {flag}:"
        + "".join(lines[:_CELLS_LISTED])
    )


def _names(results: Sequence[Result]) -> dict[Cell, str]:
    cells = list(dict.fromkeys(result.cell for result in results))
    return dict(zip(cells, cell_names(cells), strict=True))


def items_of(result: Result) -> list[Found]:
    return [Found(result, record) for record in result.records]


def in_turn(lists: Iterable[Sequence[Found]]) -> Iterator[Found]:
    """One item from each list at a time, so that the first few come from every task and cell."""
    return filter(None, chain.from_iterable(zip_longest(*lists)))


@dataclass(frozen=True)
class Filter:
    """An item must meet every part that is given. Within a part, any of its values will do."""

    ids: Sequence[str] = ()
    golds: Sequence[str] = ()
    predictions: Sequence[str] = ()
    statuses: Sequence[str] = ()
    conditions: Sequence[str] = ()
    """`COLUMN=VALUE`, or `COLUMN~TEXT` for a value that holds the text. All must hold."""

    def test_for(self, results: Sequence[Result]) -> Test:
        """A value that no item could have is an error, since it would pass for "no such case"."""
        records = [record for result in results for record in result.records]
        tests = [_condition(text, records) for text in self.conditions]
        if self.ids:
            known = {record.id for record in records}
            if missing := [each for each in self.ids if each not in known]:
                raise InputError(f"The run has no item with the id {missing[0]!r}.")
            ids = set(self.ids)
            tests.append(lambda record: record.id in ids)
        if self.golds or self.predictions:
            _check_labels([*self.golds, *self.predictions], results)
        if self.golds:
            tests.append(_has_value("gold", self.golds))
        if self.predictions:
            tests.append(_has_value("prediction", self.predictions))
        if self.statuses:
            tests.append(lambda record: record.status in self.statuses)
        return lambda record: all(test(record) for test in tests)


def _check_labels(wanted: Sequence[str], results: Sequence[Result]) -> None:
    if all(result.task.labels for result in results):
        labels = {label_key(label): label for each in results for label in each.task.labels}
        for label in wanted:
            if label_key(label) not in labels:
                raise unknown("label", label, labels.values())


def _has_value(attribute: str, wanted: Sequence[str]) -> Test:
    return lambda record: any(_equals(getattr(record, attribute), text) for text in wanted)


def _condition(text: str, records: Sequence[Record]) -> Test:
    sign = next((character for character in text if character in "=~"), None)
    if sign is None:
        raise InputError(f"--where takes COLUMN=VALUE or COLUMN~TEXT, not {text!r}.")
    asked, _, wanted = text.partition(sign)
    if any(record.fields is None for record in records):
        raise InputError(f"--where {NO_COLUMNS}")
    column = column_named(asked, (name for record in records for name in record.fields or ()))

    def test(record: Record) -> bool:
        if not record.fields or column not in record.fields:
            return False
        value = "" if record.fields[column] is None else record.fields[column]
        return (
            _equals(value, wanted) if sign == "=" else wanted.casefold() in _text(value).casefold()
        )

    return test


def column_named(asked: str, known: Iterable[str]) -> str:
    columns = dict.fromkeys(known)
    alike = [name for name in columns if _column_key(name) == _column_key(asked)]
    if not alike:
        raise unknown("column", asked, columns)
    return asked if asked in alike else alike[0]


def _column_key(name: str) -> str:
    """The heading `Ticket text` is the field `ticket_text`."""
    return "".join(filter(str.isalnum, name.casefold()))


def _equals(value: Any, text: str) -> bool:
    """A list matches if a member does."""
    if isinstance(value, list | tuple):
        return any(_equals(member, text) for member in value)
    if isinstance(value, float):
        try:
            return value == float(text)
        except ValueError:
            return False
    return value is not None and label_key(value) == label_key(text)


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
