"""Which item each row of a table is about.

Rows that are set against the wrong items give a score that looks like any other. So whatever the
table repeats of the items, be it a text or the gold, is used to check the match.
"""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from promptbench_sg.core.errors import InputError
from promptbench_sg.core.task import Example, content_key
from promptbench_sg.core.text import counted
from promptbench_sg.importing.tables.measures import MEASURES
from promptbench_sg.importing.tables.predictions import PREDICTION, LabelReader, without_guard
from promptbench_sg.planning.material import Material
from promptbench_sg.tasks.own.gold.target import spelling
from promptbench_sg.tasks.own.table import Row, quote, tidy

_GOLD = "gold"
_CORRECTED_GOLDS = 0.2
"""The share of golds that may have been corrected since the table was made."""
_NO_PART_OF_A_WORD = re.compile(r"\\[nrt]|[\W_]")


def columns_of(example: Example) -> dict[str, str]:
    """The item's columns that hold plain text, which a table can repeat."""
    columns = {**example.fields, **(example.hidden or {})}
    return {name: value for name, value in columns.items() if isinstance(value, str)}


def join(
    rows: Sequence[Row], material: Material, repeated: set[str], path: Path
) -> tuple[list[Example], list[str]]:
    """Each row's item, and what is doubtful. `repeated` are the items' columns in the table."""
    examples = [item.example for item in material.items]
    names = ("id", "idx", "index") if material.task.suite else ("id",)
    id_column = next((name for name in names if name in rows[0].cells), None)
    by_own_id = {_id(columns_of(each).get("id", "")): each for each in examples}
    notes = []
    if id_column is None or ("id" in repeated and len(by_own_id) < len(examples)):
        found = _by_order_or_text(rows, examples, sorted(repeated), path)
        if found is examples:
            notes += _check_order(rows, examples, repeated, path)
    else:
        # A data file's `id` column need not be its task's: that counts the rows, unless it is set.
        by_id = {_id(each.id): each for each in examples}
        if "id" in repeated:
            ids = {_id(row.text("id")) for row in rows}
            if len(ids & by_own_id.keys()) > len(ids) / 2 or not ids <= by_id.keys():
                by_id = by_own_id
            else:
                notes.append(
                    f"{path}: its ids are not those in the `id` column of {material.task.name}, "
                    "and were read as the ids that pbsg show gives the items."
                )
        found = _by_id(rows, id_column, by_id, material)
        repeated = repeated - {"id"}
    for column in sorted(repeated):
        notes += _check_column(column, rows, found, examples, path)
    return found, notes + _check_gold(rows, found, material, path)


def _id(text: str) -> str:
    return spelling(without_guard(tidy(text)))


def _plain(value: Any) -> str:
    """Alike for a text that has been through a spreadsheet, or lost its case or punctuation."""
    return _NO_PART_OF_A_WORD.sub("", spelling(tidy(str(value)))).casefold()


def _by_id(
    rows: Sequence[Row], column: str, by_id: Mapping[str, Example], material: Material
) -> list[Example]:
    found: dict[str, Example] = {}
    for row in rows:
        key = _id(row.text(column))
        if key in found:
            raise row.error(
                f"the id {quote(key)} is given twice. For several models, add a `model` column."
            )
        if key not in by_id:
            first, *_, last = [*by_id] * 2
            raise row.error(
                f"the id {quote(key)} is not in the {material.split_name} split of "
                f"{material.task.name}, whose ids run from {quote(first)} to {quote(last)}."
            )
        found[key] = by_id[key]
    return list(found.values())


def _by_order_or_text(
    rows: Sequence[Row], examples: list[Example], columns: Sequence[str], path: Path
) -> list[Example]:
    """Each row's item: by their order, unless the repeated columns say which it is."""
    of_rows = [tuple(_plain(row.cells[name]) for name in columns) for row in rows]
    of_items = [tuple(_plain(columns_of(x).get(name, "")) for name in columns) for x in examples]
    if of_rows == of_items:
        return examples
    waiting: dict[tuple[str, ...], deque[Example]] = defaultdict(deque)
    for key, example in zip(of_items, examples, strict=True):
        waiting[key].append(example)
    if columns and all(len(set(map(content_key, each))) == 1 for each in waiting.values()):
        found = [waiting[key].popleft() for key in of_rows if waiting[key]]
        if len(found) == len(rows):
            return found
    if len(rows) != len(examples):
        raise InputError(
            f"{path} has {counted(len(rows), 'row')} for {counted(len(examples), 'item')}. Give "
            "each item a row, in the items' order, or add an `id` column. Blank lines do not count."
        )
    return examples


def _check_order(
    rows: Sequence[Row], examples: Sequence[Example], repeated: set[str], path: Path
) -> list[str]:
    """Check that rows in order line up. A column may repeat the items' own under another name."""
    others = sorted(rows[0].cells.keys() - repeated - {PREDICTION, _GOLD, *MEASURES})
    if not (others or rows[0].index or rows[0].key):
        return []
    items = [columns_of(each) | {_GOLD: str(each.gold)} for each in examples]
    own = {name: [_plain(each.get(name, "")) for each in items] for name in items[0]}
    identifying = {name for name, values in own.items() if len(set(values)) > len(rows) / 2}
    identifying.discard(_GOLD)
    if repeated & identifying:
        return []
    counts, moved = {name: Counter(values) for name, values in own.items()}, {}
    for column in others:
        given = [_plain(row.cells[column]) for row in rows]
        if any(given == own[name] for name in identifying):
            return []
        for name in [*sorted(identifying), _GOLD]:
            if given != own[name] and Counter(given) == counts[name]:
                moved[name] = column
    if name := min(moved.keys() - {_GOLD}, default=""):
        raise InputError(
            f"{path}: {moved[name]!r} has the values of the items' {name!r}, in another order. To "
            f"match the rows by it, rename it {name!r}. If they are in the items' order, remove it."
        )
    _check_row_numbers(rows, others, path)
    return [
        f"{path}: {column!r} has the items' golds in another order, so the rows may not line up. "
        "If so, add an `id` column."
        for column in moved.values()
    ]


def _check_row_numbers(rows: Sequence[Row], columns: Sequence[str], path: Path) -> None:
    """Refuses a shuffled index. The task's own file may have been shuffled with it, or not."""
    from_0, from_1 = ([str(n + first) for n in range(len(rows))] for first in (0, 1))
    index = [row.index or row.key for row in rows]
    # Under a heading, numbers from 1 may as well be ranks.
    tried = [("its index", index, from_0), ("its index", index, from_1)]
    tried += [(repr(x), [str(row.cells[x]) for row in rows], from_0) for x in columns]
    for name, numbers, in_order in tried:
        if numbers != in_order and set(numbers) == set(in_order):
            raise InputError(
                f"{path}: {name} has the rows' numbers in another order. To match the rows by it, "
                "make it a column named 'id' that counts from 0. If they are in the items' order, "
                "remove it."
            )


def _check_column(
    column: str,
    rows: Sequence[Row],
    found: Sequence[Example],
    examples: Sequence[Example],
    path: Path,
) -> list[str]:
    """Refuses rows that do not line up. A few texts may be edited, but none another item's."""
    pairs = ((row, columns_of(x).get(column, "")) for row, x in zip(rows, found, strict=True))
    differing = [(row, own) for row, own in pairs if _plain(row.cells[column]) != _plain(own)]
    if not differing:
        return []
    known = {_plain(columns_of(each).get(column, "")) for each in examples}
    misplaced = [each for each in differing if _plain(each[0].cells[column]) in known]
    if misplaced or len(differing) > len(rows) / 2:
        row, own = (misplaced or differing)[0]
        raise row.error(
            f"{column!r} is {quote(str(row.cells[column]))}, where its item has {quote(own)}. So "
            "the rows seem to be for other items, or in another order. Correct the ids or the "
            "order. If the column means something else here, rename it."
        )
    return [
        f"{path}: {column!r} differs from the item's in {counted(len(differing), 'row')}, first "
        f"at {differing[0][0].source.rpartition(', ')[2]} {differing[0][0].number}."
    ]


def _check_gold(
    rows: Sequence[Row], found: Sequence[Example], material: Material, path: Path
) -> list[str]:
    task = material.task
    column = next((x for x in (task.gold_column, _GOLD) if x in rows[0].cells), None)
    if column is None or not task.labels or not task.answer.is_one_choice:
        return []
    reader = LabelReader(task)
    golds = [
        (row, given, example.gold)
        for row, example in zip(rows, found, strict=True)
        if isinstance(example.gold, str)
        and not example.fields.get("options")  # the data may letter them in another order
        and (given := reader.label(str(row.cells[column]), example))
    ]
    differing = [each for each in golds if each[1] != each[2]]
    if len(differing) > max(_CORRECTED_GOLDS * len(golds), 1):
        row, given, gold = differing[0]
        raise row.error(
            f"{column!r} is {quote(given)}, where its item's gold is {quote(gold)}, and "
            f"{len(differing) - 1:,} more rows differ too. So the rows seem to be for other items, "
            "or in another order. If the column is not the gold, rename it."
        )
    if not differing:
        return []
    count = counted(len(differing), "row")
    return [f"{path}: {column!r} differs from the task's gold in {count}. The task's is used."]
