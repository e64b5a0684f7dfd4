"""Units of work: a cell on a task, with the request for each item."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from promptbench_sg.backends.base import Backend
from promptbench_sg.core.cell import Cell
from promptbench_sg.core.experiment import Experiment
from promptbench_sg.core.frozen import Frozen
from promptbench_sg.core.messages import Prefix, Question, Request
from promptbench_sg.core.task import Example
from promptbench_sg.planning.grid import Pairing, pairings
from promptbench_sg.planning.material import Material
from promptbench_sg.prompting.prompter import Prompter
from promptbench_sg.prompting.reasoning import (
    ROOM_FOR_REASONING,
    asks_for_reasoning,
    room_to_reason,
)

_LONGEST_LETTER = len("(A)")


class Ask(Frozen, frozen=True, gc=False):
    """One item in one cell."""

    question: Question
    request: Request
    prior: Request | None
    """Calibration's content-free request."""


@dataclass(frozen=True, eq=False)
class Unit:
    cell: Cell
    material: Material
    backend: Backend
    asks: Sequence[Ask]
    """One for each of the material's items."""
    warnings: Sequence[str]


def plan(
    materials: Sequence[Material],
    backends: Sequence[Backend],
    wanted: Callable[[Cell], bool] | None = None,
) -> list[Unit]:
    """The units of the `wanted` cells, or of all, with those of one cell together."""
    units: dict[Cell, list[Unit]] = {}
    worded: dict[object, tuple[list[Ask], dict[str, bool]]] = {}
    for backend in backends:
        for material in materials:
            for pairing in pairings(material, backend):
                if wanted and not wanted(pairing.cell):
                    continue
                if (wording := _wording(pairing)) not in worded:
                    worded[wording] = _asks(pairing)
                asks, bare = worded[wording]
                warnings = list(_warnings(pairing, asks, bare))
                unit = Unit(pairing.cell, material, backend, asks, warnings)
                units.setdefault(pairing.cell, []).append(unit)
    return [unit for same_cell in units.values() for unit in same_cell]


def _wording(pairing: Pairing) -> object:
    """Equal where two models are sent the same requests."""
    cell = replace(pairing.cell, model="", details="")
    sends = sends_choices(cell, pairing.backend, pairing.material.experiment)
    return cell, pairing.material, pairing.prompter, sends


def sends_choices(cell: Cell, backend: Backend, experiment: Experiment) -> bool:
    # Without exact scores, a model is not told the choices, so they stay out of its keys.
    return backend.capabilities.exact_scores if cell.scoring == "logit" else experiment.constrain


def _asks(pairing: Pairing) -> tuple[list[Ask], dict[str, bool]]:
    """What to ask of each item, and whether each shot that was to have a rationale lacks one."""
    cell, material, prompter = pairing.cell, pairing.material, pairing.prompter
    assert cell.form and cell.scoring
    pick, rationales = pairing.shot_picker(), pairing.rationales
    logit = cell.scoring == "logit"
    sends = sends_choices(cell, pairing.backend, material.experiment)
    asks = []
    bare: dict[str, bool] = {}
    for item in material.items:
        rendered = prompter.render(item.example)
        question, room = rendered.question, rendered.max_tokens
        shots, worked = pick(item.original or item.example), []
        if rationales:
            worked = [rationales.answer(prompter, shot) for shot in shots]
            bare |= {shot.id: text is None for shot, text in zip(shots, worked, strict=True)}
            room = room_to_reason(rendered)
        prefix = prompter.prefix(rendered, shots, cell.form, cell.system, worked)
        asks.append(ask_for(item.example, question, prefix, room, cell, prompter, sends))
    if sends and not logit and choices_vary(ask.question for ask in asks):
        asks = list(map(with_own_choices, asks))
    return asks, bare


def ask_for(
    example: Example,
    question: Question,
    prefix: Prefix,
    room: int | None,
    cell: Cell,
    prompter: Prompter,
    with_choices: bool,
) -> Ask:
    """What to ask about one item. `room` is the most tokens that a generated answer may take."""
    assert cell.scoring
    choices = tuple(question.choices.values()) if with_choices else ()
    room = None if cell.scoring == "logit" else room
    request = Request(prefix, question.text, cell.scoring, choices, room, cell.repeat)
    prior = None
    if cell.calibration in ("contextual", "pmi"):
        start, blank = prompter.prior(example, prefix, cell.calibration)
        prior = replace(request, prefix=start, question=blank)
    return Ask(question, request, prior)


def with_own_choices(ask: Ask) -> Ask:
    return ask.changed(request=replace(ask.request, own_choices=True))


def _warnings(pairing: Pairing, asks: Sequence[Ask], bare: Mapping[str, bool]) -> Iterator[str]:
    cell, prompter = pairing.cell, pairing.prompter
    if not asks:
        return
    rendered = prompter.render(pairing.material.items[0].example)
    if cell.scoring == "logit":
        if (rendered.max_tokens or 0) >= ROOM_FOR_REASONING:
            yield (
                f"The template {cell.template} asks for reasoning, and logit scoring leaves no "
                "room for it. Use --scoring generate to let the model reason."
            )
    elif cell.shots and not pairing.rationales and asks_for_reasoning(prompter.template, rendered):
        yield (
            f"The template {cell.template} asks for reasoning, but its shots show bare answers, "
            "which models imitate. Give them reasoning with --rationales MODEL or FILE."
        )
    if any(bare.values()):
        yield (
            f"{pairing.material.task.name}, {cell.template}: {sum(bare.values())} of the "
            f"{len(bare)} shots show a bare answer, because the model of --rationales did not "
            "reason its way to their gold."
        )
    if cell.repeat and _is_greedy(pairing.backend, asks[0].request):
        yield (
            f"{cell.model} does not sample here, so its repeats will hardly differ. For repeats "
            "that do, use --scoring generate and put temperature=0.8 after the model's name."
        )


def _is_greedy(backend: Backend, request: Request) -> bool:
    return request.scoring == "logit" or backend.shown_parameters(request).get("temperature") == 0


def choices_vary(questions: Iterable[Question]) -> bool:
    """Letters and numbers that stand for options come in few sets, and do not count."""
    sets = {frozenset(question.choices.values()) for question in questions}
    return len(sets) > 1 and any(len(text) > _LONGEST_LETTER for texts in sets for text in texts)
