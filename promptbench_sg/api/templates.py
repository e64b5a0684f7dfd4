"""Listing templates, and checking them on the data without asking any model."""

from collections.abc import Mapping, Sequence
from statistics import median
from typing import Any

from promptbench_sg.api.settings import settle
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.task import Example
from promptbench_sg.core.template_source import in_yaml
from promptbench_sg.planning.material import Item, Material, check_columns, gather
from promptbench_sg.planning.template_choice import ALL
from promptbench_sg.prompting.offers import mismatch
from promptbench_sg.prompting.template import Template
from promptbench_sg.prompting.vary import Variant
from promptbench_sg.tasks.registry import task_names

_PROBLEMS_TO_FIND = 3
_ITEMS_TO_READ = 3


def list_templates(options: Mapping[str, Any]) -> tuple[dict[str, list[str]], list[str]]:
    """Each task's templates by name, and the warnings."""
    materials = _materials({"tasks": task_names(), **options})
    names = {each.task.name: [_name(each, key) for key in _keys(each)] for each in materials}
    return names, [text for each in materials for text in each.templates.warnings()]


def check_templates(options: Mapping[str, Any]) -> tuple[list[dict[str, Any]], list[str]]:
    """A row for each template on each task, and the warnings."""
    materials = _materials(options)
    # With none on offer, asking for all of them gives the error.
    keys = {each: _keys(each) or each.templates.keys([ALL]) for each in materials}
    rows = [_check(each, key) for each in materials for key in keys[each]]
    return rows, [text for each in materials for text in each.template_warnings()]


def _materials(options: Mapping[str, Any]) -> list[Material]:
    experiment = settle({"models": ["hf:any"], **options}).experiment
    materials = gather(experiment)
    check_columns(materials, experiment)
    return materials


def _keys(material: Material) -> list[str]:
    asked = material.experiment.template
    return material.templates.keys(asked or [ALL])


def _name(material: Material, key: str) -> str:
    return material.templates.source(key).name if in_yaml(key) else key


def _check(material: Material, name: str) -> dict[str, Any]:
    items = material.items
    problems: list[str] = []
    lengths: list[int] = []
    prompts_seen = set()
    try:
        template = material.prompter(name, Variant()).template
    except InputError as error:
        problems.append(str(error))
    else:
        for item in items:
            try:
                rendered = template.render(item.example)
            except InputError as error:
                problems.append(str(error))
                if len(problems) == _PROBLEMS_TO_FIND:
                    break
                continue
            lengths.append(len(rendered.instruction) + len(rendered.question.text))
            prompts_seen.add((rendered.question.text, *rendered.question.choices.values()))
        if not problems and (wrong := _mismatch(template, items)):
            problems.append(
                f"{template.source.origin} ({material.task.name}): {wrong}. Change the wording, "
                "or set `choices` to match."
            )
    if len(prompts_seen) == 1 < len({item.content for item in items}) and not problems:
        problems.append(f"{name}: every item gets the same prompt. Does it use the item's fields?")
    return {
        "task": material.task.name,
        "template": _name(material, name),
        "items": len(lengths),
        "characters": [min(lengths), round(median(lengths)), max(lengths)] if lengths else None,
        "problems": problems,
    }


def _mismatch(template: Template, items: Sequence[Item]) -> str | None:
    """What is wrong for several items alike lies in the template, and not in their text."""
    found = [_mismatch_for(template, item.example) for item in items[:_ITEMS_TO_READ]]
    return found[0] if all(found) else None


def _mismatch_for(template: Template, example: Example) -> str | None:
    if template.task.scale or not (rendered := template.render(example)).question.choices:
        return None
    wording = f"{rendered.instruction}\n{rendered.question.text}"
    # An item's own text may hold a "yes or no" that asks for nothing.
    texts = (value for value in example.fields.values() if isinstance(value, str))
    for text in sorted((each for each in texts if " " in each), key=len, reverse=True):
        wording = wording.replace(text, "…")
    return mismatch(wording, rendered.question)
