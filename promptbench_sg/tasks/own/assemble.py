"""From settings and their data files to a task."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from promptbench_sg.core.errors import InputError, unknown
from promptbench_sg.core.task import Example, Split, Task
from promptbench_sg.tasks.own.choices import has_scores, option_columns, option_lists
from promptbench_sg.tasks.own.formats import DataFile, read_data_file
from promptbench_sg.tasks.own.numeric import numeric
from promptbench_sg.tasks.own.plain import plain_template
from promptbench_sg.tasks.own.settings import SPLITS, Settings
from promptbench_sg.tasks.own.table import Row, field_name, listing, quote
from promptbench_sg.tasks.own.target import Target, class_key, classes


def assemble(settings: Settings) -> Task:
    label = field_name(settings.label) or "label"
    files = _read_files(settings, label)
    rows = [row for file in files for row in file.rows]
    if settings.label or not has_scores(rows, settings):
        _check_label_column(files, label, settings)
    target = _target(rows, label, settings)
    fields = _shared_fields(files, {label, *target.hidden})
    shown = _prompt_fields(fields, label, settings)
    warnings = tuple(warning for file in files for warning in file.warnings)
    splits = {
        file.path: Split(
            _examples(file.rows, fields, target, settings), file.sha256, warnings=warnings
        )
        for file in files
    }
    return Task(
        name=settings.name,
        metrics=_metrics(target, settings),
        labels=target.labels,
        scale=settings.scale,
        positive=_positive(target, settings),
        description=settings.description,
        text_fields=tuple(f for f in shown if all(isinstance(r.cells[f], str) for r in rows)),
        template=settings.template,
        plain_template=plain_template(shown, label, target.labels, settings),
        load=lambda split, _data_folder: _load(split, splits, settings),
    )


def _named_columns(settings: Settings) -> list[str]:
    return [name for name in (settings.id, settings.group, *settings.choice_columns) if name]


def _read_files(settings: Settings, label: str) -> list[DataFile]:
    expected = frozenset({label, *map(field_name, _named_columns(settings))})
    files = []
    for path in dict.fromkeys(settings.files.values()):
        file = read_data_file(path, replace(settings.hints, expected=expected))
        for name in _named_columns(settings):
            if field_name(name) not in file.fields:
                raise unknown("column", name, file.fields, str(path))
        expected |= set(file.fields)  # a test file may have no label to know its header by
        files.append(file)
    return files


def _check_label_column(files: Sequence[DataFile], label: str, settings: Settings) -> None:
    """Only a test file beside a labelled one may lack it."""
    for file in files:
        if label in file.fields or (file is not files[0] and _is_test_only(file, settings)):
            continue
        if settings.label:
            raise unknown("label column", settings.label, file.fields, str(file.path))
        raise InputError(
            f"{file.path}: which column holds the gold labels? Name it with --label, or with "
            f"`label` in a task file. The columns are {listing(file.fields)}."
        )


def _is_test_only(file: DataFile, settings: Settings) -> bool:
    return [split for split, path in settings.files.items() if path == file.path] == ["test"]


def _target(rows: Sequence[Row], label: str, settings: Settings) -> Target:
    if settings.scale:
        return numeric(rows, label, settings.scale)
    if isinstance(settings.choices, str):
        return option_lists(rows, label, settings)
    if settings.choices:
        return option_columns(label, settings)
    return classes(rows, label, settings)


def _shared_fields(files: Sequence[DataFile], hidden: set[str]) -> list[str]:
    first, *others = files
    for other in others:
        if odd := (set(first.fields) ^ set(other.fields)) - hidden:
            raise InputError(
                f"{first.path} and {other.path} must have the same columns, and only one has "
                f"{listing(sorted(odd))}."
            )
    return [field for field in first.fields if field not in hidden]


def _prompt_fields(fields: Sequence[str], label: str, settings: Settings) -> list[str]:
    reserved = set(map(field_name, _named_columns(settings)))
    if label in reserved:
        raise settings.error(
            f"the label column {quote(label)} cannot be `id`, `group` or a choice."
        )
    shown = [field for field in fields if field not in reserved]
    if settings.choices and "options" in shown:
        raise settings.error("with `choices`, the field `options` is taken. Rename that column.")
    if not shown and not settings.choices:
        raise settings.error("no column is left to show to the model. Add one with the text.")
    return shown


def _examples(
    rows: Sequence[Row], fields: Sequence[str], target: Target, settings: Settings
) -> tuple[Example, ...]:
    id_field, group_field = field_name(settings.id), field_name(settings.group)
    examples: dict[str, Example] = {}
    for position, row in enumerate(rows):
        item_id = _required(row, id_field) if id_field else str(position)
        if item_id in examples:
            raise row.error(f"an earlier row has the id {quote(item_id)} too. Ids must be unique.")
        answer = target.answer(row)
        values = {field: row.cells[field] for field in fields}
        own_labels = tuple(answer.options or ())
        examples[item_id] = Example(
            item_id,
            values | {"options": answer.options} if answer.options else values,
            answer.gold,
            labels=() if own_labels == target.labels else own_labels,
            group=_required(row, group_field) if group_field else "",
        )
    return tuple(examples.values())


def _required(row: Row, field: str) -> str:
    if text := row.text(field):
        return text
    raise row.error(f"{quote(field)} is empty. Fill it in.")


def _metrics(target: Target, settings: Settings) -> tuple[str, ...]:
    for metric in settings.metrics:
        if metric not in target.metrics:
            raise settings.error(
                f"the metric {metric!r} does not suit this target. Choose among "
                f"{listing(target.metrics)}."
            )
    if "em" in settings.metrics and not settings.group:
        raise settings.error("the metric 'em' scores groups of rows. Name their column as `group`.")
    return settings.metrics or (target.metrics if settings.scale else ("accuracy",))


def _positive(target: Target, settings: Settings) -> str | None:
    if not settings.positive:
        return None
    for label in target.labels:
        if class_key(label) == class_key(settings.positive):
            return label
    raise unknown("`positive` label", settings.positive, target.labels, str(settings.path))


def _load(split: str, splits: Mapping[Path, Split], settings: Settings) -> Split:
    files = dict(settings.files)
    if "test" in files:
        files.setdefault("val", files["test"])
    if "val" in files:
        files.setdefault("train", files["val"])
    if split not in files:
        raise settings.error(
            f"there is no {split} split. Set `{split}` to its file, or pick another with --split."
        )
    path = files[split]
    shared = (name for name in SPLITS if name != split and files.get(name) == path)
    return replace(splits[path], shared_with=tuple(shared))
