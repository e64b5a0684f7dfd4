"""New rows as items of a task whose own rows are not at hand."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from promptbench_sg.core.task import Example, RowLayout, Task
from promptbench_sg.tasks.own import nested
from promptbench_sg.tasks.own.assemble import target_of
from promptbench_sg.tasks.own.formats.chat import (
    CONVERSATION,
    SYSTEM,
    chat_column,
    with_chat_opened,
)
from promptbench_sg.tasks.own.gold.label_column import LabelColumn
from promptbench_sg.tasks.own.gold.option_order import shuffled
from promptbench_sg.tasks.own.gold.target import RowAnswer
from promptbench_sg.tasks.own.settings import Part, Settings
from promptbench_sg.tasks.own.table import Row, Table, field_name


def with_fields_of(table: Table, layout: RowLayout) -> Table:
    """The table with its chats and objects opened, as the task's were."""
    is_opened = CONVERSATION in table.fields or CONVERSATION not in layout.fields
    if not is_opened and (column := chat_column(table, layout.label)):
        table = with_chat_opened(table, column, field_name(layout.label) or "label")
        table = replace(table, fields=(*table.fields, SYSTEM))  # even if no chat here has one
    for name in layout.taken_out:
        table = nested.take_out(table, name)
    for parent in layout.opened:
        if parent in table.fields:
            table = nested.spread(table, parent)
    return table


def with_options(examples: Sequence[Example], rows: Sequence[Row], task: Task) -> list[Example]:
    """The items with their own options, for a task that has such."""
    read = _options_reader(rows, task)
    found = []
    for example, row in zip(examples, rows, strict=True):
        options = read(row).options or {}
        labels = () if tuple(options) == task.labels else tuple(options)
        found.append(Example(example.id, {**example.fields, "options": options}, labels=labels))
    return found


def has_unseen_letters(task: Task) -> bool:
    """Whether the label column holds the right option, so that the file has no letters for them."""
    if task.layout is None or isinstance(task.layout.choices, str):
        return False
    return (field_name(task.layout.label) or "label") in map(field_name, task.layout.choices)


def _options_reader(rows: Sequence[Row], task: Task) -> Callable[[Row], RowAnswer]:
    assert task.layout
    layout, path = task.layout, Path(task.name)
    settings = Settings(
        path,
        task.name,
        {},
        label=layout.label,
        answer="labels" if task.kind == "labels" else "",
        separator=layout.separator,
        choices=layout.choices,
        lettered=layout.lettered,
    )

    def without_gold(row: Row) -> Row:
        return row if settings.gold_is_an_option else row.with_cell(settings.label_field, "")

    column = LabelColumn(settings.label_field, {Part(path): [without_gold(rows[0])]})
    target = target_of(column, settings)
    read = shuffled(target, settings).read if layout.shuffled else target.read
    return lambda row: read(without_gold(row))
