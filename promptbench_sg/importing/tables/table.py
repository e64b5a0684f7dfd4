"""From a table of predictions to a result for each model in it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from promptbench_sg.core.errors import InputError
from promptbench_sg.core.experiment import Experiment
from promptbench_sg.importing.imported import (
    Imported,
    cell_of_predictions,
    check_has_gold,
    data_options,
    notes_on,
    result_of,
)
from promptbench_sg.importing.tables.joining import columns_of, join
from promptbench_sg.importing.tables.measures import MEASURES, measures_in
from promptbench_sg.importing.tables.predictions import PREDICTION, STATUS, read_predictions
from promptbench_sg.planning.material import Material, check_columns, gather
from promptbench_sg.runs.manifest import Manifest
from promptbench_sg.tasks.own.formats.files import read_data_file
from promptbench_sg.tasks.own.table import Hints, Row, Table, errors_with, listing

_MODEL = "model"
_OUTCOME_COLUMNS = (PREDICTION, *MEASURES, STATUS, "accepted")


def import_table(path: Path, name: str | None, experiment: Experiment) -> Imported:
    table = read_data_file(path, Hints(frozenset({PREDICTION}), label=""))
    if PREDICTION not in table.fields:
        raise InputError(
            f"{path} has no column named {PREDICTION!r}. Its columns are {listing(table.fields)}."
        )
    if STATUS not in table.fields and all(row.cells[PREDICTION] == "" for row in table.rows):
        raise InputError(f"{path}: the column {PREDICTION!r} is empty in every row.")
    material, items_own = _material(path, table, experiment)
    results, notes = [], list(table.warnings)
    with errors_with(table.warnings):
        for model, rows in _by_model(path, name, table, material, items_own).items():
            examples, doubts = join(rows, material, items_own, path)
            # The items' own `status` or `seconds`, which the table copies, is not the model's.
            columns = set(table.fields) - items_own
            predictions, unknown = read_predictions(rows, examples, material.task, columns)
            parts = zip(examples, predictions, measures_in(rows, columns), strict=True)
            outcomes = {example.id: given | measured for example, given, measured in parts}
            results.append(result_of(cell_of_predictions(model), material, outcomes, path))
            notes += doubts + unknown
    task = material.task.name
    manifest = Manifest(
        predictions={task: table.sha256},
        data={task: material.data_files()},
        data_options=data_options(material.experiment),
    )
    return Imported(results, manifest, [*notes, *notes_on(material, results)])


def _material(path: Path, table: Table, experiment: Experiment) -> tuple[Material, set[str]]:
    """The task's items, and the columns of the table that are the items' own."""
    hidden: tuple[str, ...] = ()
    if [Path(str(task)).resolve() for task in experiment.tasks] == [path.resolve()]:
        # The gold stands beside the predictions, which are no part of the items.
        hidden = tuple(column for column in _OUTCOME_COLUMNS if column in table.fields)
    materials = gather(replace(experiment, hide=(*experiment.hide, *hidden)))
    if len(materials) != 1:
        raise InputError(
            f"A table of predictions is for one task. Name that of {path} with -t, as in -t rte "
            "or -t tickets.csv."
        )
    [material] = materials
    check_has_gold(material)
    check_columns(materials, experiment)
    own = columns_of(material.items[0].example).keys() & set(table.fields)
    # `pbsg predict` makes room for its own columns by putting `input_` before the items'.
    renamed = (column for column in _OUTCOME_COLUMNS if f"input_{column}" in table.fields)
    return material, own - {PREDICTION, *hidden, *renamed}


def _by_model(
    path: Path, name: str | None, table: Table, material: Material, items_own: set[str]
) -> dict[str, Sequence[Row]]:
    """A `model` column divides a table that has items several times.

    Where each comes once, it only says which model a system passed the item to.
    """
    rows = table.rows
    items = len({row.text("id") for row in rows}) if "id" in table.fields else len(material.items)
    if _MODEL not in set(table.fields) - items_own or len(rows) <= items:
        return {name or path.resolve().stem: rows}
    by_model: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        if not row.text(_MODEL):
            raise row.error(f"{_MODEL!r} is empty. Fill it in.")
        by_model[row.text(_MODEL)].append(row)
    if name and len(by_model) > 1:
        raise InputError(f"{path} has the models {listing(by_model)}, so leave out --name.")
    return dict(by_model)
