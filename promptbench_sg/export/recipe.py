"""All that it takes to ask about a new item as a run did."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import msgspec

from promptbench_sg.core.answers import OwnChoices
from promptbench_sg.core.cell import Cell
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.task import Example, Task
from promptbench_sg.core.template_source import TemplateSource
from promptbench_sg.prompting.reasoning import asks_for_reasoning
from promptbench_sg.prompting.template import Template
from promptbench_sg.runs.manifest import Manifest, Rescoring
from promptbench_sg.runs.result import Result
from promptbench_sg.runs.run import Run
from promptbench_sg.runs.selection import of_cell, of_task, only_one
from promptbench_sg.store.folder import StoredTask
from promptbench_sg.tasks.own.table import field_name

Shots = tuple[tuple[str, str], ...]


class Recipe(msgspec.Struct, frozen=True):
    """All that it takes to ask about an item and read the reply. A prompt's file holds one."""

    task: StoredTask
    cell: Cell
    template: TemplateSource
    shots: Shots
    other_shots: dict[str, Shots]
    """Question -> its shots, for the items that would have found their answer among the usual."""
    reading: Rescoring


def one_result(run: Run, task: str | None, cell: str | None) -> Result:
    results = of_cell(of_task(run.results, task), cell)
    if not results:
        raise InputError("That run has no results, and so no prompt.")
    if len(tasks := list(dict.fromkeys(result.task.name for result in results))) > 1:
        raise InputError(f"The run has several tasks. Choose one with -t: {', '.join(tasks)}.")
    return only_one(results, "--cell")


def recipe_of(manifest: Manifest, result: Result) -> Recipe:
    cell = result.cell
    asked = [(r.question.text, r.prefix.shots) for r in result.records if r.question and r.prefix]
    if cell.vote:
        raise InputError(f"The setting {cell.id} is a vote of others. Choose one of those.")
    source = template_of(manifest, result)
    if draws_for_each_item(manifest, cell):
        raise InputError(
            f"The setting {cell.id} draws other shots for each item, so it has no one prompt. "
            "Take a setting without --sampler similar and --per-item-shots."
        )
    [(usual, _)] = Counter(shots for _, shots in asked).most_common(1)
    others = {question: shots for question, shots in asked if shots != usual}
    task = msgspec.convert(result.task, StoredTask, from_attributes=True)
    return Recipe(task, cell, source, usual, others, manifest.reading)


def template_of(manifest: Manifest, result: Result) -> TemplateSource:
    cell, source = result.cell, manifest.template(result.task.name, result.cell.template)
    was_asked = any(record.question and record.prefix for record in result.records)
    if source is None or not (was_asked and cell.form and cell.scoring):
        raise InputError(f"The setting {cell.id} has no prompt of its own.")
    return source


def draws_for_each_item(manifest: Manifest, cell: Cell) -> bool:
    return bool(cell.shots) and (cell.sampler == "similar" or manifest.options.per_item_shots)


def had_room_to_reason(manifest: Manifest, result: Result) -> bool:
    """Whether the cell's shots had rationales, for which its replies were given more tokens."""
    cell, task, fields = result.cell, result.task, result.records[0].fields
    if not (manifest.options.rationales and cell.shots and cell.scoring == "generate" and fields):
        return False
    example, own = example_of(fields, task), manifest.template(task.name, cell.template)
    templates = (Template(each, task) for each in manifest.templates[task.name].values())
    asking = [x.source.origin for x in templates if asks_for_reasoning(x, x.render(example))]
    return not asking or (own is not None and own.origin in asking)


def example_of(fields: Mapping[str, Any], task: Task) -> Example:
    """A field may go by its column's heading. An item's own labels are among its fields."""
    if not isinstance(fields, Mapping):
        raise InputError('An item is a dict of its fields, such as {"text": "..."}.')
    named = {field_name(str(name)): value for name, value in fields.items()} | dict(fields)
    options, own = named.get("options"), None
    if isinstance(task.answer, OwnChoices):
        own = options or named.get("entities") or named.get("labels")
    elif isinstance(options, Mapping) and options.keys() <= set(task.labels):
        own = options
    return Example("new", named, labels=tuple(own or ()))
