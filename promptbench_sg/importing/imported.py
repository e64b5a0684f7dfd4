"""What each importer gives, and the step that those with bare predictions share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from promptbench_sg.core.cell import Cell
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.experiment import Experiment
from promptbench_sg.planning.material import Material
from promptbench_sg.runs.manifest import Manifest
from promptbench_sg.runs.result import Result

DATA_OPTIONS = ("tasks", "data", "split", "label", "answer", "hide", "show")

Outcomes = Mapping[str, Mapping[str, Any]]
"""An item's id -> what its record has beside the item itself."""


@dataclass(frozen=True)
class Imported:
    results: Sequence[Result]
    manifest: Manifest
    notes: Sequence[str]


def cell_of_predictions(name: str) -> Cell:
    return Cell(name, template="none", sampler="none")


def result_of(cell: Cell, material: Material, outcomes: Outcomes, where: object) -> Result:
    """Items that are scored together, as a question's answers are, come in together or not."""
    items = material.items
    lacking = {item.example.group for item in items if item.example.id not in outcomes}
    records = [
        item.record(**outcomes[item.example.id])
        for item in items
        if item.example.group not in lacking
    ]
    if not records:
        whole = " for a whole group of items" if outcomes else ""
        raise InputError(f"{where} holds no predictions{whole}.")
    partial = material.partial or len(records) < len(items)
    return Result(cell, material.task, material.split_name, partial, records)


def notes_on(material: Material, results: Sequence[Result]) -> list[str]:
    """What is doubtful about the task's data, and how much of it has no prediction."""
    size = len(material.items)
    short = (
        f"{material.task.name}: only {len(result.records):,} of {size:,} items have a prediction "
        f"from {result.cell.model}, so its score is partial."
        for result in results
        if len(result.records) < size
    )
    return [*material.split.warnings, *short]


def check_has_gold(material: Material) -> None:
    task = material.task
    if task.suite and material.split_name == "test" and not task.diagnostic:
        raise InputError("The test labels are not public, so only a leaderboard can score them.")


def data_options(experiment: Experiment) -> dict[str, Any]:
    """What it takes to read the same items again."""
    return {name: value for name, value in experiment.to_table().items() if name in DATA_OPTIONS}
