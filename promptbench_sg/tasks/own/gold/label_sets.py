"""Answers that are a set of labels."""

from collections import Counter

from promptbench_sg.core.open_answers import NO_LABELS
from promptbench_sg.core.text import counted
from promptbench_sg.tasks.own.gold.classes import (
    MAX_FOUND_LABELS,
    best_spellings,
    known_label,
    labels_by_key,
)
from promptbench_sg.tasks.own.gold.label_column import LabelColumn
from promptbench_sg.tasks.own.gold.lists import entries, find_separator, flags
from promptbench_sg.tasks.own.gold.spellings import check_splits_agree, spelling_warnings
from promptbench_sg.tasks.own.gold.target import RowAnswer, Target, class_key
from promptbench_sg.tasks.own.settings import Settings
from promptbench_sg.tasks.own.table import Row, listing, quote


def label_sets(column: LabelColumn, settings: Settings) -> Target:
    cells = {cell for row in column.rows if isinstance(cell := row.cells.get(column.field), str)}
    separator = settings.separator or find_separator(sorted(cells))
    labels, warnings = settings.labels or column.names, list[str]()
    # A label that is listed is whole, whatever it has in it.
    whole = set(map(class_key, labels))

    def listed(row: Row) -> list[str] | None:
        cell = row.cells.get(column.field)
        if isinstance(cell, str) and class_key(cell) in whole:
            return [cell]
        if (marks := flags(row, column.field)) is not None:
            return [label for label, applies in marks.items() if applies]
        return entries(row, column.field, separator)

    if not labels:
        found = {
            part: Counter(
                x for row in rows for x in [*(flags(row, column.field) or listed(row) or ())]
            )
            for part, rows in column.by_part.items()
        }
        labels = best_spellings(sum(found.values(), Counter()))
        _check_found(labels, [each for row in column.rows if (each := listed(row))], settings)
        warnings += check_splits_agree(found, settings) + spelling_warnings(labels, settings)
        if all(label.isdecimal() for label in labels):
            labels = tuple(sorted(labels, key=lambda label: (len(label), label)))
    by_key = labels_by_key(labels, settings)
    numbered = {str(number): name for number, name in enumerate(column.names)}
    order = {label: place for place, label in enumerate(labels)}

    def read(row: Row) -> RowAnswer:
        if (texts := listed(row)) is None:
            return RowAnswer(None)
        names = (text if class_key(text) in by_key else numbered.get(text, text) for text in texts)
        chosen = {known_label(name, by_key, row) for name in names}
        return RowAnswer(tuple(sorted(chosen, key=order.__getitem__)))

    labelled = [rows for rows in column.by_part.values() if column.field in rows[0].cells]
    empty = sum(listed(row) is None for rows in labelled for row in rows)
    if empty and settings.missing is None and not column.warnings:
        warnings.append(
            f"{settings.name}: an empty label cell ({counted(empty, 'row')}) was read as not "
            "labelled, and is not scored. Where no label applies, write [] in the cell."
        )
    instruction = (
        f"Answer with every label that applies, separated by commas, from: {', '.join(labels)}."
    )
    if NO_LABELS not in by_key and any(listed(row) == [] for row in column.rows):
        instruction += f" If no label applies, answer: {NO_LABELS}."
    return Target(read, instruction, labels, kind="labels", warnings=tuple(warnings))


def _check_found(labels: tuple[str, ...], sets: list[list[str]], settings: Settings) -> None:
    name = f"the column {quote(settings.label_field)}"
    if not 2 <= len(labels) <= MAX_FOUND_LABELS:
        raise settings.error(
            f"{name} has {counted(len(labels), 'different label')}. List the possible ones as "
            "`labels` in a task file, or set the `separator` between them."
        )
    if len(labels) == 2 and any(len(each) > len(set(each)) for each in sets):
        raise settings.error(
            f"{name} seems to hold a flag for each label ({listing(labels)}). Write the names of "
            "the labels that apply instead."
        )
