"""Units of work: a cell on a task, with the request for each item."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from promptbench_sg.backends.base import Backend
from promptbench_sg.core.cell import Cell
from promptbench_sg.core.messages import Question, Request
from promptbench_sg.planning.grid import Pairing, pairings
from promptbench_sg.planning.material import Material

_ROOM_FOR_REASONING = 128
_LONGEST_LETTER = len("(A)")


@dataclass(frozen=True, slots=True)
class Ask:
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
    for backend in backends:
        for material in materials:
            for pairing in pairings(material, backend):
                if wanted is None or wanted(pairing.cell):
                    units.setdefault(pairing.cell, []).append(unit_of(pairing))
    return [unit for same_cell in units.values() for unit in same_cell]


def unit_of(pairing: Pairing) -> Unit:
    cell, material, prompter = pairing.cell, pairing.material, pairing.prompter
    assert cell.form and cell.scoring
    pick = material.shot_picker(cell)
    logit = cell.scoring == "logit"
    # Without exact scores, a model is not told the choices, so they stay out of its keys.
    exact = pairing.backend.capabilities.exact_scores
    sends_choices = exact if logit else material.experiment.constrain
    asks, room = [], None
    for item in material.items:
        rendered = prompter.render(item.example)
        question, room = rendered.question, rendered.max_tokens
        prefix = prompter.prefix(rendered, pick(item.example), cell.form, cell.system)
        choices = tuple(question.choices.values()) if sends_choices else ()
        request = Request(
            prefix, question.text, cell.scoring, choices, None if logit else room, cell.repeat
        )
        prior = None
        if cell.calibration in ("contextual", "pmi"):
            start, blank = prompter.prior(item.example, prefix, cell.calibration)
            prior = replace(request, prefix=start, question=blank)
        asks.append(Ask(question, request, prior))
    if not logit and _choices_vary(asks):
        asks = [replace(ask, request=replace(ask.request, own_choices=True)) for ask in asks]
    warnings = []
    if logit and (room or 0) >= _ROOM_FOR_REASONING:
        warnings.append(
            f"The template {cell.template} asks for reasoning, and logit scoring leaves no room "
            "for it. Use --scoring generate to let the model reason."
        )
    return Unit(cell, material, pairing.backend, asks, warnings)


def _choices_vary(asks: Sequence[Ask]) -> bool:
    """Letters and numbers that stand for options come in few sets, and do not count."""
    sets = {frozenset(ask.request.choices) for ask in asks}
    return len(sets) > 1 and any(len(text) > _LONGEST_LETTER for texts in sets for text in texts)
