"""From an experiment to every request that it needs. Nothing here costs anything."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import product

from promptbench_sg.backends.base import Backend
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.experiment import Cell, Experiment
from promptbench_sg.core.hashing import digest
from promptbench_sg.core.messages import Form, Prefix, Question, Request, Scoring
from promptbench_sg.execution.work import Job, ModelWork
from promptbench_sg.planning.material import Material
from promptbench_sg.prompting.library import SUFFIX
from promptbench_sg.prompting.prompter import Prompter
from promptbench_sg.prompting.vary import variants

_ROOM_FOR_REASONING = 128


@dataclass(slots=True)
class Ask:
    """One item in one cell."""

    prefix: Prefix
    question: Question
    job: Job
    prior: Job | None


@dataclass(eq=False)
class Unit:
    """One cell on one task. `asks` runs parallel to the material's items."""

    cell: Cell
    material: Material
    model: ModelWork
    template: str
    asks: list[Ask] = field(default_factory=list)


def scorings(backend: Backend, experiment: Experiment) -> list[Scoring]:
    chosen: dict[str, Scoring] = {"auto": backend.default_scoring, "logit": "logit"}
    return list(dict.fromkeys(chosen.get(name, "generate") for name in experiment.scoring))


def check_methods(backends: Sequence[Backend], experiment: Experiment) -> None:
    used = [(backend, each) for backend in backends for each in scorings(backend, experiment)]
    for backend, scoring in used:
        backend.check_method(scoring, experiment.constrain)
        if backend.hosted and scoring == "logit" and experiment.normalize != ("none",):
            raise InputError(
                f"{backend.spec.title}: --normalize needs every token of a choice scored, which a "
                "hosted API does not do. Use an hf: or vllm: model."
            )
    methods = {scoring for _, scoring in used}
    for option in ("calibrate", "normalize"):
        if getattr(experiment, option) != ("none",) and "logit" not in methods:
            raise InputError(f"--{option} applies to logit scoring. Add --scoring logit.")
    if experiment.constrain and "generate" not in methods:
        raise InputError("--constrain applies to generation. Add --scoring generate.")


def plan(
    experiment: Experiment,
    materials: Sequence[Material],
    models: Sequence[ModelWork],
    wanted: Callable[[Cell], bool] | None = None,
) -> list[Unit]:
    units: dict[Cell, list[Unit]] = {}
    for model in models:
        for position, material in enumerate(materials):
            for cell, template, prompter in cells(experiment, material, model.backend):
                if wanted is None or wanted(cell):
                    unit = Unit(cell, material, model, template)
                    _fill(unit, prompter, experiment, position)
                    units.setdefault(cell, []).append(unit)
        model.look_up_all()
    return [unit for same_cell in units.values() for unit in same_cell]


def cells(
    experiment: Experiment, material: Material, backend: Backend
) -> Iterator[tuple[Cell, str, Prompter]]:
    e = experiment
    for scoring in scorings(backend, e):
        logit = scoring == "logit"
        extras = {
            "per_item_shots": e.per_item_shots,
            "shot_ids": e.shot_ids,
            "constrain": e.constrain and not logit,
            "cache_tag": e.cache_tag,
        }
        details = backend.spec.deciding_settings() | {k: v for k, v in extras.items() if v}
        for (
            name,
            form,
            shots,
            sampler,
            seed,
            variant,
            repeat,
            calibration,
            normalization,
        ) in product(
            material.template_names(scoring),
            dict.fromkeys(_form(each, scoring, backend) for each in e.form),
            e.shots,
            e.sampler,
            e.seeds,
            variants(e.vary),
            range(e.repeats),
            e.calibrate if logit else ["none"],
            e.normalize if logit else ["none"],
        ):
            if calibration == "batch" and not (material.task.labels or material.task.scale):
                raise InputError(
                    f"--calibrate batch needs the same labels for every item, and those of "
                    f"{material.task.name} vary. Use contextual or pmi, or leave that task out."
                )
            prompter = material.prompter(name, variant)
            source = prompter.template.source
            # A file of the user's may be edited and keep its name.
            deciding = details | ({"template": source.text} if name.endswith(SUFFIX) else {})
            cell = Cell(
                backend.spec.title,
                source.name,
                shots,
                seed,
                sampler,
                form,
                scoring,
                None if calibration == "none" else calibration,
                None if normalization == "none" else normalization,
                variant.name,
                repeat,
                digest(deciding, length=8) if deciding else "",
            )
            yield cell, name, prompter


def _form(asked: str, scoring: Scoring, backend: Backend) -> Form:
    if asked == "chat" and backend.facts.chat_template is False:
        raise InputError(f"{backend.spec.title} has no chat template. Use --form text.")
    suits_chat = backend.hosted or (scoring == "generate" and backend.facts.chat_template)
    return "chat" if asked == "chat" or (asked == "auto" and suits_chat) else "text"


def _fill(unit: Unit, prompter: Prompter, experiment: Experiment, position: int) -> None:
    cell, material, model = unit.cell, unit.material, unit.model
    assert cell.form and cell.scoring
    pick = None
    if cell.shots:
        pick = material.pool.picker(
            cell.shots, cell.sampler, cell.seed, experiment.per_item_shots, experiment.shot_ids
        )
    logit = cell.scoring == "logit"
    # A hosted API is not told the choices that it is scored on, so they stay out of its keys.
    sends_choices = not model.backend.hosted if logit else experiment.constrain
    for number, item in enumerate(material.items):
        rendered = prompter.render(item.example)
        question = rendered.question
        prefix = prompter.prefix(rendered, pick(item.example) if pick else (), cell.form)
        choices = tuple(question.choices.values()) if sends_choices else ()
        room = None if logit else rendered.max_tokens
        request = Request(prefix, question.text, cell.scoring, choices, room, cell.repeat)
        origin = material.task.name, (item.rank, position, number)
        job = model.job(request, *origin)
        prior = None
        if cell.calibration in ("contextual", "pmi"):
            start, blank = prompter.prior(item.example, prefix, cell.calibration)
            prior = model.job(replace(request, prefix=start, question=blank), *origin)
        unit.asks.append(Ask(prefix, question, job, prior))
    if logit and (rendered.max_tokens or 0) >= _ROOM_FOR_REASONING:
        model.backend.notes.append(
            f"The template {cell.template} asks for reasoning, and logit scoring leaves no room "
            "for it. Use --scoring generate to let the model reason."
        )
