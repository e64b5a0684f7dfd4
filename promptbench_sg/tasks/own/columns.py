"""Reading each split's table, and settling which of its columns a model may see."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from promptbench_sg.core.errors import InputError, unknown
from promptbench_sg.tasks.own import nested
from promptbench_sg.tasks.own.formats.chat import chat_column, with_chat_opened
from promptbench_sg.tasks.own.formats.label_file import with_labels
from promptbench_sg.tasks.own.settings import Part, Settings
from promptbench_sg.tasks.own.table import (
    Hints,
    Table,
    errors_with,
    field_name,
    listing,
    no_header_advice,
    quote,
    toml_list,
)

Read = Callable[[Path, Hints], Table]
_ANSWER_OBJECTS = {"answer", "answers", "label", "labels", "gold", "target", "annotations"}


@dataclass(frozen=True)
class Columns:
    fields: list[str]
    """Those that templates get."""
    shown: list[str]
    """Those that the plain prompt shows."""
    hidden: list[str]
    """Those that the user, or their workbook, hides."""
    wanted: set[str]
    """Those that the model is meant to see, even if they give the gold away."""
    lacking: tuple[str, ...]
    """What the run asks to hide or show, and the data does not have."""
    warnings: list[str]


def read_tables(settings: Settings, read: Read) -> tuple[dict[Part, Table], set[str]]:
    """Each part's table, and the columns whose objects were spread over columns of their own."""
    names = [settings.label or "label", *settings.named_columns]
    expected = frozenset(field_name(each) for name in names for each in (name, name.split(".")[0]))
    tables, opened = {}, set[str]()
    for part in dict.fromkeys(settings.parts.values()):
        hints = replace(settings.hints, expected=expected, label=settings.label_field)
        hints = replace(
            hints, rows=part.rows, sheet=part.sheet, has_label_file=bool(part.label_file)
        )
        table = read(part.path, hints)
        expected |= set(table.fields)  # a test file may have no label to know its header by
        with errors_with(table.warnings):
            if not part.label_file and (chat := chat_column(table, settings.label)):
                table = with_chat_opened(table, chat, settings.label_field)
            table, parents = _with_nested_columns(table, names, settings)
            for name in settings.named_columns:
                if field_name(name) not in table.fields:
                    raise unknown_column("column", name, table, part)
        if part.label_file:
            table = with_labels(table, part.label_file, field_name(settings.id), hints)
        tables[part], opened = table, opened | parents
    return tables, opened


def _with_nested_columns(
    table: Table, names: Sequence[str], settings: Settings
) -> tuple[Table, set[str]]:
    parents = {nested.parent_of(name, table) for name in names} - {""}
    # Beside `answers.text` stand such things as the answer's position, and its other spellings.
    of_label = {nested.parent_of(settings.label, table)} & _ANSWER_OBJECTS
    hide = (*settings.hide, *settings.also_hide)
    for name in (*names, *hide):
        table = nested.take_out(table, name)
    table = replace(table, fields=tuple(each for each in table.fields if each not in of_label))
    opened = set()
    for parent in sorted(parents - of_label - set(map(field_name, hide))):
        if not any(isinstance(row.cells[parent], list) for row in table.rows):
            table = nested.spread(table, parent)
            opened.add(parent)
    return table, opened


def unknown_column(what: str, name: str, table: Table, part: Part) -> InputError:
    error = unknown(what, name, table.fields, str(part))
    return InputError(with_header_advice(str(error), table))


def with_header_advice(problem: str, table: Table) -> str:
    return f"{problem} {no_header_advice(len(table.fields))}" if table.header_assumed else problem


def choose_columns(
    tables: Mapping[Part, Table], opened: set[str], gold_columns: set[str], settings: Settings
) -> Columns:
    known = list(dict.fromkeys(field for table in tables.values() for field in table.fields))

    def is_known(name: str) -> bool:
        return field_name(name) in known or any(nested.parent_of(name, x) for x in tables.values())

    for key, names in {"hide": settings.hide, "show": settings.show}.items():
        if stray := [name for name in names if not is_known(name)]:
            raise unknown("column", stray[0], known, f"{settings.path}, `{key}`")
    hide, show, also_hide, also_show = (
        set(map(field_name, filter(is_known, names)))
        for names in (settings.hide, settings.show, settings.also_hide, settings.also_show)
    )
    hide, show = (hide - also_show) | also_hide, (show - also_hide) | also_show
    reserved = set(map(field_name, settings.named_columns))
    if settings.label_field in reserved and not settings.gold_is_an_option:
        raise settings.error(
            f"the label column {quote(settings.label_field)} cannot be `id`, `group` or `choices`."
        )
    if both := show & (hide | gold_columns):
        raise settings.error(f"`show` names {listing(sorted(both))}, which is gold or in `hide`.")
    in_workbook = {field for table in tables.values() for field in table.hidden}
    unseen = sorted(in_workbook - show - hide - reserved - gold_columns)
    fields = _shared_fields(tables, {*gold_columns, *hide, *unseen})
    shown = [field for field in fields if field not in reserved | opened]
    if settings.choices and "options" in shown:
        raise settings.error("with `choices`, the field `options` is taken. Rename that column.")
    note = (
        f"{settings.name}: hidden columns of the workbook are left out of prompts: "
        f"{listing(unseen)}. To use them, pass --show {','.join(unseen)}."
    )
    warnings = [note] if unseen else []
    if not shown and not settings.choices:
        with errors_with(warnings):
            raise settings.error("no column is left to show to the model. Add one with the text.")
    lacking = tuple(x for x in (*settings.also_hide, *settings.also_show) if not is_known(x))
    return Columns(fields, shown, sorted({*hide, *unseen} - gold_columns), show, lacking, warnings)


def _shared_fields(tables: Mapping[Part, Table], hidden: set[str]) -> list[str]:
    (first_part, first), *others = tables.items()
    for part, other in others:
        if odd := sorted((set(first.fields) ^ set(other.fields)) - hidden):
            raise InputError(
                f"{first_part} and {part} must have the same columns, and only one has "
                f"{listing(odd)}. To leave them out, set hide = {toml_list(odd)}."
            )
    return [field for field in first.fields if field not in hidden]
