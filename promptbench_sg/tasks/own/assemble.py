"""From settings and their tables to a task."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from promptbench_sg.core.errors import InputError, unknown
from promptbench_sg.core.task import Example, Leak, RowLayout, Split, Task
from promptbench_sg.tasks.own.changed import Overlay
from promptbench_sg.tasks.own.columns import (
    Columns,
    Read,
    choose_columns,
    read_tables,
    unknown_column,
    with_header_advice,
)
from promptbench_sg.tasks.own.gold.choices import (
    carry_letters,
    has_scores,
    one_option,
    several_options,
)
from promptbench_sg.tasks.own.gold.classes import classes
from promptbench_sg.tasks.own.gold.free_text import free_text
from promptbench_sg.tasks.own.gold.label_column import LabelColumn, read_label_column
from promptbench_sg.tasks.own.gold.label_sets import label_sets
from promptbench_sg.tasks.own.gold.numeric import numeric
from promptbench_sg.tasks.own.gold.option_order import right_among_wrong, with_gold_moved
from promptbench_sg.tasks.own.gold.target import Target, class_key
from promptbench_sg.tasks.own.leaks.columns import find_leaks
from promptbench_sg.tasks.own.leaks.duplicates import duplicate_warnings, identifiers
from promptbench_sg.tasks.own.plain import plain_template
from promptbench_sg.tasks.own.settings import SPLITS, Part, Settings
from promptbench_sg.tasks.own.table import (
    Row,
    Table,
    errors_with,
    field_name,
    listing,
    quote,
)


def assemble(settings: Settings, read: Read) -> Task:
    tables, opened = read_tables(settings, read)
    warnings = [warning for table in tables.values() for warning in table.warnings]
    with errors_with(warnings):
        _check_label_column(tables, settings)
        column = read_label_column(tables, settings)
        warnings += column.warnings
        if settings.choices and not settings.gold_is_an_option:
            settings = replace(settings, lettered=carry_letters(column.rows, settings))
        target = target_of(column, settings)
        columns = choose_columns(tables, opened, {column.field, *target.hidden}, settings)
        examples = {
            part: _examples(rows, columns, target, settings)
            for part, rows in column.by_part.items()
        }
    warnings += [*target.warnings, *columns.warnings]
    parts = _with_stand_ins(settings.parts)
    texts = (f for f in columns.shown if all(isinstance(r.cells[f], str) for r in column.rows))
    is_chat = any(table.is_chat for table in tables.values())
    task = Task(
        name=settings.name,
        metrics=settings.metrics,
        labels=target.labels,
        scale=target.scale,
        kind=target.kind,
        numbered=bool(column.names) and column.names == target.labels,
        positive=_positive(target, column, settings),
        description=settings.description,
        text_fields=tuple(texts),
        template=settings.template,
        plain_template=plain_template(columns.shown, target, settings, is_chat),
        gold_column=field_name(settings.label.rpartition(".")[2]) or column.field,
        lacks=columns.lacking,
        layout=_layout(columns, opened, target, settings),
    )

    @cache
    def checked(part: Part) -> Split:
        items, others = examples[part], examples[parts["train"]] if "train" in parts else ()
        ignored = identifiers(items, columns.shown, settings)
        repeats = duplicate_warnings(items, others, ignored, settings.name)
        leaks = tuple(_leaks(task, items, columns, target, settings))
        notes = (*warnings, *repeats)
        return Split(items, tables[part].sha256, warnings=notes, leaks=leaks, identifiers=ignored)

    def load(split: str, _data_folder: Path | None) -> Split:
        if split not in parts:
            raise settings.error(
                f"there is no {split} split. Set `{split}` to its file, or pick another with "
                "--split."
            )
        shared = (name for name in SPLITS if name != split and parts.get(name) == parts[split])
        return replace(checked(parts[split]), shared_with=tuple(shared))

    def load_changed(split: str, path: Path) -> list[Example]:
        overlay = Overlay(settings, read, parts[split], path)
        changed = assemble(settings, overlay)
        if new := [label for label in changed.labels if label not in task.labels]:
            raise InputError(f"{path} has the label {quote(new[0])}, which {task.name} lacks.")
        assert changed.load
        every = changed.load(split, None).examples
        return [every[place] for place in overlay.places]

    return replace(task, metrics=_metrics(task, settings), load=load, load_changed=load_changed)


def _layout(columns: Columns, opened: set[str], target: Target, settings: Settings) -> RowLayout:
    named = (settings.label, *settings.named_columns, *settings.hide, *settings.also_hide)
    return RowLayout(
        fields=tuple(columns.fields),
        label=settings.label,
        columns=settings.hints.columns,
        encoding=settings.hints.encoding,
        choices=settings.choices,
        separator=settings.separator,
        taken_out=tuple(name for name in named if "." in name),
        opened=tuple(sorted(opened)),
        lettered=settings.lettered,
        shuffled=bool(target.in_gold_order),
    )


def _leaks(
    task: Task, items: Sequence[Example], columns: Columns, target: Target, settings: Settings
) -> Iterator[Leak]:
    wanted = columns.wanted | set(map(field_name, settings.choice_columns))
    yield from find_leaks(task, items, columns.shown, wanted, by_place=bool(settings.choices))
    for field in target.in_gold_order:
        if field != "options" and field not in columns.wanted:
            sentence = (
                f"{task.name}: the column {field!r} gives the answer away: the file always has the "
                "right option at the same place. The field `options` has them in a seeded order."
            )
            yield Leak((field,), sentence, certain=True)


def _with_stand_ins(given: Mapping[str, Part]) -> dict[str, Part]:
    parts = dict(given)
    if "test" in parts:
        parts.setdefault("val", parts["test"])
    if "val" in parts:
        parts.setdefault("train", parts["val"])
    return parts


def _check_label_column(tables: Mapping[Part, Table], settings: Settings) -> None:
    """Refuse a file without the label column, unless it is a test file beside a labelled one."""
    if not settings.label and any(has_scores(table.rows, settings) for table in tables.values()):
        return
    for position, (part, table) in enumerate(tables.items()):
        splits = [split for split in settings.parts if settings.parts[split] == part]
        if settings.label_field in table.fields or (position and splits == ["test"]):
            continue
        if settings.label:
            raise unknown_column("label column", settings.label, table, part)
        question = (
            f"{part}: which column holds the gold labels? Name it with --label, or with `label` "
            f"or `label_file` in a task file. The columns are {listing(table.fields)}."
        )
        raise InputError(with_header_advice(question, table))


def target_of(column: LabelColumn, settings: Settings) -> Target:
    if settings.gold_is_an_option:
        return right_among_wrong(column, settings)
    if settings.choices:
        with_options = several_options if settings.answer == "labels" else one_option
        return with_gold_moved(with_options(column, settings), column, settings)
    by_answer = {"number": numeric, "text": free_text, "math": free_text, "labels": label_sets}
    return by_answer.get(settings.answer, classes)(column, settings)


def _examples(
    rows: Sequence[Row], columns: Columns, target: Target, settings: Settings
) -> tuple[Example, ...]:
    id_field, group_field = field_name(settings.id), field_name(settings.group)
    examples: dict[str, Example] = {}
    for position, row in enumerate(rows):
        item_id = _required(row, id_field) if id_field else row.key or str(position)
        if item_id in examples:
            raise row.error(f"an earlier row has the id {quote(item_id)} too. Ids must be unique.")
        answer = target.read(row)
        values = {field: row.cells[field] for field in columns.fields}
        own_labels = tuple(answer.options or ())
        examples[item_id] = Example(
            item_id,
            values | {"options": answer.options} if answer.options else values,
            answer.gold,
            labels=() if own_labels == target.labels else own_labels,
            group=_required(row, group_field) if group_field else "",
            cluster="" if group_field else row.within,
            hidden={field: row.cells.get(field, "") for field in columns.hidden} or None,
        )
    return tuple(examples.values())


def _required(row: Row, field: str) -> str:
    if text := row.text(field):
        return text
    raise row.error(f"{quote(field)} is empty. Fill it in.")


def _metrics(task: Task, settings: Settings) -> tuple[str, ...]:
    """The task's metrics.

    Their names are checked with those of other tasks, when a run is planned.
    """
    if "em" in settings.metrics and not settings.group and not task.kind:
        raise settings.error("the metric 'em' scores groups of rows. Name their column as `group`.")
    if "f1" in settings.metrics and isinstance(settings.choices, str):
        raise settings.error("the metric 'f1' does not suit options that vary by row.")
    return settings.metrics or task.answer.default_metrics


def _positive(target: Target, column: LabelColumn, settings: Settings) -> str | None:
    if not settings.positive:
        return None
    numbers = {str(number): name for number, name in enumerate(column.names)}
    by_key = numbers | {class_key(label): label for label in target.labels}
    if by_key.get(class_key(settings.positive)) in target.labels:
        return by_key[class_key(settings.positive)]
    raise unknown("`positive` label", settings.positive, target.labels, str(settings.path))
