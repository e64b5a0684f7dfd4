"""The cells of an experiment's grid."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from functools import partial
from itertools import product
from math import prod
from typing import Any

from promptbench_sg.backends.base import Backend
from promptbench_sg.core.cell import AXES, Cell
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.experiment import Experiment
from promptbench_sg.core.hashing import digest
from promptbench_sg.core.messages import Form, Scoring
from promptbench_sg.core.task import Task
from promptbench_sg.planning.material import Material, check_columns
from promptbench_sg.planning.rationales import Given, Written
from promptbench_sg.planning.read_back import check_read_back
from promptbench_sg.prompting.library import SUFFIX
from promptbench_sg.prompting.prompter import Prompter
from promptbench_sg.prompting.shots import Picker
from promptbench_sg.prompting.vary import Variant

MAX_CELLS = 100_000
_NESTED = [
    axis for each in fields(Experiment) for axis in AXES.values() if axis.option == each.name
]


@dataclass(frozen=True, eq=False)
class Pairing:
    """A cell on a task, with the model that answers it and the prompter that words it."""

    cell: Cell
    material: Material
    backend: Backend
    prompter: Prompter
    rationales: Given | Written | None = None

    def shot_picker(self) -> Picker:
        if not self.rationales:
            return self.material.shot_picker(self.cell)
        self.rationales.check_enough(self.cell.shots, self.material.task)
        only = partial(self.rationales.can_serve, self.prompter)
        return self.material.shot_picker(self.cell, only)


def check_size(experiment: Experiment) -> None:
    if prod(len(axis.levels_in(experiment)) for axis in AXES.values()) > MAX_CELLS:
        raise InputError(f"The grid has more than {MAX_CELLS:,} settings.")


def scorings(backend: Backend, material: Material) -> list[Scoring]:
    usual = backend.default_scoring if material.task.answer.is_one_choice else "generate"
    chosen: dict[str, Scoring] = {"auto": usual, "logit": "logit"}
    return list(dict.fromkeys(chosen.get(name, "generate") for name in material.experiment.scoring))


def _check_answer(task: Task, experiment: Experiment) -> None:
    if task.answer.is_one_choice:
        return
    kind = f"the answer of {task.name} is {task.answer.name!r}, not one of some choices"
    if "logit" in experiment.scoring:
        raise InputError(f"Logit scoring ranks choices, and {kind}. Use --scoring generate.")
    if experiment.constrain:
        raise InputError(f"--constrain forces a choice, and {kind}. Leave it out.")


def check_methods(
    backends: Sequence[Backend], materials: Sequence[Material], experiment: Experiment
) -> None:
    check_columns(materials, experiment)
    for material in materials:
        _check_answer(material.task, experiment)
    used = [(x, each) for x in backends for material in materials for each in scorings(x, material)]
    for backend, scoring in used:
        backend.check_method(scoring, experiment.constrain)
        normalizes = scoring == "logit" and experiment.normalize != ("none",)
        capabilities = backend.capabilities
        if normalizes and not (capabilities.exact_scores and capabilities.scores_tokens):
            raise InputError(
                f"{backend.spec.title}: --normalize needs every token of a choice scored, which a "
                "hosted API does not do. Use an hf: or vllm: model."
            )
    methods = {scoring for _, scoring in used}
    for axis in AXES.values():
        asked_for = axis.logit_only and axis.levels_in(experiment) != [axis.default]
        if asked_for and "logit" not in methods:
            raise InputError(f"--{axis.option} applies to logit scoring. Add --scoring logit.")
    if experiment.constrain and "generate" not in methods:
        raise InputError("--constrain applies to generation. Add --scoring generate.")
    if experiment.rationales:
        if not any(experiment.shots):
            raise InputError("--rationales gives the shots their reasoning. Add --shots.")
        if "generate" not in methods:
            raise InputError("--rationales needs room to reason. Add --scoring generate.")
        if experiment.constrain:
            raise InputError("--rationales needs room to reason, and --constrain leaves none.")
    for material in materials:
        if any("generate" in scorings(backend, material) for backend in backends):
            for name in material.template_names("generate"):
                check_read_back(material, name)


def pairings(material: Material, backend: Backend) -> Iterator[Pairing]:
    """Every cell of one model on one task."""
    experiment = material.experiment
    for scoring in scorings(backend, material):
        levels = _levels(material, backend, scoring)
        details = _details(experiment, backend, scoring)
        if "batch" in levels["calibration"] and not material.task.answer.same_choices_throughout:
            raise InputError(
                f"--calibrate batch needs the same labels for every item, and those of "
                f"{material.task.name} vary. Use contextual or pmi, or leave that task out."
            )
        worked = _taking_rationales(material, levels["template"]) if scoring == "generate" else ()
        for combination in product(*levels.values()):
            chosen = dict(zip(levels, combination, strict=True))
            asked = chosen.pop("template")
            prompter = material.prompter(asked, Variant.named(chosen["variant"]))
            source = prompter.template.source
            # A file of the user's may be edited and keep its name.
            deciding = details | ({"template": source.text} if asked.endswith(SUFFIX) else {})
            rationales = material.rationales if asked in worked and chosen["shots"] else None
            deciding |= {"rationales": rationales.identity} if rationales else {}
            hashed = digest(deciding, length=8) if deciding else ""
            cell = Cell(**chosen, template=source.name, details=hashed)
            yield Pairing(cell, material, backend, prompter, rationales)


def _taking_rationales(material: Material, templates: Sequence[str]) -> Sequence[str]:
    """Beside a template that asks for reasoning, one that asks for a bare answer keeps those."""
    if not material.experiment.rationales:
        return ()
    return list(filter(material.asks_for_reasoning, templates)) or templates


def _levels(material: Material, backend: Backend, scoring: Scoring) -> dict[str, Sequence[Any]]:
    experiment = material.experiment
    levels: dict[str, Sequence[Any]] = {
        axis.name: [axis.default]
        if axis.logit_only and scoring != "logit"
        else axis.levels_in(experiment)
        for axis in _NESTED
    }
    return levels | {
        "model": [backend.spec.title],
        "scoring": [scoring],
        "input": [material.input],
        "template": material.template_names(scoring),
        "form": list(dict.fromkeys(form_for(each, scoring, backend) for each in experiment.form)),
    }


def _details(experiment: Experiment, backend: Backend, scoring: Scoring) -> dict[str, Any]:
    """What sets a cell apart without being an axis."""
    extras = {
        "per_item_shots": experiment.per_item_shots,
        "shot_ids": experiment.shot_ids,
        "constrain": experiment.constrain and scoring == "generate",
        "cache_tag": experiment.cache_tag,
    }
    return backend.spec.deciding_settings() | {key: value for key, value in extras.items() if value}


def form_for(asked: str, scoring: Scoring, backend: Backend) -> Form:
    if asked == "chat" and backend.facts.chat_template is False:
        raise InputError(f"{backend.spec.title} has no chat template. Use --form text.")
    has_template = scoring == "generate" and backend.facts.chat_template
    suits_chat = backend.capabilities.takes_messages or has_template
    return "chat" if asked == "chat" or (asked == "auto" and suits_chat) else "text"
