"""Writing a run's prompt out as a template, with its system text and shots inside."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from promptbench_sg.core.cell import Cell
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.files import atomic_write
from promptbench_sg.core.model_spec import ModelSpec, parse_model
from promptbench_sg.core.record import Record
from promptbench_sg.core.template_source import TemplateSource
from promptbench_sg.export.prompt import Prompt
from promptbench_sg.export.recipe import Recipe, Shots, example_of, had_room_to_reason
from promptbench_sg.planning.rewriting import (
    as_files,
    extending,
    literal,
    with_instruction,
    with_setting,
)
from promptbench_sg.prompting.prompter import Prompter, with_system
from promptbench_sg.prompting.reasoning import room_to_reason
from promptbench_sg.prompting.template import Template
from promptbench_sg.runs.manifest import Manifest
from promptbench_sg.runs.result import Result
from promptbench_sg.store.outputs import check_output, looks_like

_ITEMS_CHECKED = 200
_AS_JSON = "Write it to a .json file instead, for load_prompt."


def write_template(
    recipe: Recipe, manifest: Manifest, result: Result, path: Path, force: bool = False
) -> list[Path]:
    """Gives the files written: the template, and any that it draws on, in a folder beside it."""
    if recipe.cell.variant:
        raise InputError(f"A template cannot hold the variant {recipe.cell.variant}. {_AS_JSON}")
    source = _with_shots(_with_system_text(recipe, result.records), recipe, result.records)
    source = _with_room_to_reason(source, manifest, result)
    folder = path.with_suffix(".parts")
    source, parts = as_files(source, folder.name)
    _check(source, recipe, result)
    files = {path: source.text, **{folder / name: text for name, text in parts.items()}}
    for target, text in files.items():
        # A template is there to be edited, so only the very same text counts as ours.
        check_output(target, looks_like(re.escape(text.encode()) + rb"\Z"), force)
    for target, text in files.items():
        with atomic_write(target) as file:
            file.write(text.encode())
    return list(files)


def _with_system_text(recipe: Recipe, records: Sequence[Record]) -> TemplateSource:
    if not (system := recipe.cell.system):
        return recipe.template
    instructions = {record.prefix.instruction for record in records if record.prefix}
    if len(instructions) == 1 < len(records):
        return with_instruction(recipe.template, instructions.pop())
    opening = literal(with_system(system, "-").removesuffix("-"))
    joined = f"{opening} ~ parent.instruction if parent.instruction else {literal(system)}"
    return extending(recipe.template, f"{{% set instruction = {joined} %}}\n")


def _with_room_to_reason(
    source: TemplateSource, manifest: Manifest, result: Result
) -> TemplateSource:
    """A cell whose shots had rationales was given more tokens, which are part of its cache keys."""
    if not (had_room_to_reason(manifest, result) and (fields := result.records[0].fields)):
        return source
    rendered = Template(source, result.task).render(example_of(fields, result.task))
    room = room_to_reason(rendered)
    if room == rendered.max_tokens:
        return source
    return with_setting(source, "max_tokens", f"{{% set max_tokens = {room} %}}\n")


def _with_shots(
    source: TemplateSource, recipe: Recipe, records: Sequence[Record]
) -> TemplateSource:
    if not recipe.cell.shots:
        return source
    lines = [f"{{% set fixed_shots = {_listed(recipe.shots)} %}}"]
    if recipe.other_shots:
        lines += _exceptions(recipe, records)
    return with_setting(source, "fixed_shots", "\n".join(lines) + "\n")


def _exceptions(recipe: Recipe, records: Sequence[Record]) -> list[str]:
    """The lines for the items that had other shots.

    Each shot is written once, and these items name theirs by position.
    """
    drawn = (shot for shots in recipe.other_shots.values() for shot in shots)
    spare = tuple(shot for shot in dict.fromkeys(drawn) if shot not in recipe.shots)
    lines = [
        "{# These items would find their own answer among the shots, so they get others. #}",
        f"{{% set shot_pool = fixed_shots + {_listed(spare)} %}}",
    ]
    pool = (*recipe.shots, *spare)
    for record in records:
        if record.question and (shots := recipe.other_shots.get(record.question.text)):
            chosen = ", ".join(f"shot_pool[{pool.index(shot)}]" for shot in shots)
            condition = _is_this_item(record.fields, record.question.text)
            lines.append(f"{{% if {condition} %}}{{% set fixed_shots = [{chosen}] %}}{{% endif %}}")
    return lines


def _is_this_item(fields: Mapping[str, Any] | None, question: str) -> str:
    if fields is None:
        raise InputError(
            "This run's folder lacks the items' fields, as an earlier release wrote it. Repeat "
            "the run with pbsg run RUN --offline, which costs nothing."
        )
    shown = {n: str(value) for n, value in fields.items() if value and str(value) in question}
    shown = shown or {name: str(value) for name, value in fields.items()}
    # A hidden column is undefined in a template, and then decides nothing.
    quoted = {literal(name): literal(value) for name, value in shown.items()}
    return " and ".join(f"item[{n}] | default({v}) | string == {v}" for n, v in quoted.items())


def _listed(shots: Shots) -> str:
    rows = (f"  [{literal(question)}, {literal(answer)}],\n" for question, answer in shots)
    return f"[\n{''.join(rows)}]"


def _check(source: TemplateSource, recipe: Recipe, result: Result) -> None:
    """A template that asked anything else would have a score that was never measured."""
    prompt, prompter = Prompt(recipe), Prompter(Template(source, result.task))
    for number, record in enumerate(result.records):
        is_exception = record.question and record.question.text in recipe.other_shots
        if record.fields is None or not (number < _ITEMS_CHECKED or is_exception):
            continue
        wanted, question = prompt.request(record.fields)
        rendered = prompter.template.render(example_of(record.fields, result.task))
        prefix = prompter.prefix(rendered, (), wanted.prefix.form)
        # A template leaves out a shot that is the item itself, as a duplicate in the data can be.
        shots = tuple(shot for shot in wanted.prefix.shots if shot[0] != question.text)
        expected = question, wanted.prefix.instruction, shots
        if (rendered.question, prefix.instruction, prefix.shots) != expected:
            raise InputError(
                f"As a template, this prompt would differ for item {record.id}. {_AS_JSON}"
            )


def flags_for(manifest: Manifest, cell: Cell) -> list[str]:
    """The cell's settings that no template holds."""
    settings = {
        "--form": cell.form,
        "--scoring": cell.scoring,
        "--calibrate": cell.calibration,
        "--normalize": cell.normalization,
        "--cache-tag": manifest.options.cache_tag,
    }
    flags = [word for flag, value in settings.items() if value for word in (flag, value)]
    constrained = cell.scoring == "generate" and manifest.options.constrain
    return [*flags, "--constrain"] if constrained else flags


def rescorings_for(manifest: Manifest, cell: Cell) -> list[list[str]]:
    """The commands after which a run of the template has its replies read as this one had."""
    commands: list[list[str]] = []
    for step in manifest.rescored if cell.scoring == "generate" else ():
        flags = {
            "--regex": step.regex,
            "--parser": step.parser and f"FILE.py:{step.parser}",
            "--extract": step.extract and _as_typed(parse_model(step.extract)),
        }
        if step.reads_anew:
            commands.clear()
        if words := [f"{flag}={value}" for flag, value in flags.items() if value]:
            commands.append(["pbsg", "rescore", "latest", *words])
    return commands


def _as_typed(model: ModelSpec) -> str:
    """The model as one would type it, without its address, which is the reader's to choose."""
    settings = model.deciding_settings()
    settings |= {f"param.{name}": json.dumps(x) for name, x in settings.pop("params", {}).items()}
    return ",".join([f"{model.provider}:{model.name}", *(f"{k}={v}" for k, v in settings.items())])
