"""Looking at prompts and templates without asking any model."""

from collections.abc import Iterator, Mapping
from typing import Any

from promptbench_sg.api.settings import settle
from promptbench_sg.core.cell import Cell
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.messages import Question, Request
from promptbench_sg.core.record import Record
from promptbench_sg.core.task import Example
from promptbench_sg.planning.units import plan
from promptbench_sg.procedures.session import opened
from promptbench_sg.runs.run import Run
from promptbench_sg.runs.selection import of_cell, of_task

# Stand-ins that take the usual form and template of their scoring method.
_ANY_LOCAL, _ANY_HOSTED = "hf:any", "openai:any"


def sent_prompts(
    run: Run, task: str | None, cell: str | None, item_id: str | None
) -> Iterator[dict[str, Any]]:
    """One item's request in every cell of a finished run, in the shape that `prompts` gives."""
    results = [x for x in of_cell(of_task(run.results, task), cell) if x.records[0].prefix]
    if not results:
        raise InputError("That run holds no prompts.")
    for result in results:
        record = next((each for each in result.records if item_id in (None, each.id)), None)
        request = record and record.sent(result.cell.scoring)
        if not (record and request and record.question):
            raise InputError(f"{result.task.name} has no item {item_id} in this run.")
        shown = _shown(result.cell, result.task.name, record, request, record.question)
        if record.prefix and len(request.prefix.shots) < len(record.prefix.shots):
            shown["shots_used"] = len(request.prefix.shots)
        spec = run.manifest.model(result.cell.model)
        parameters = spec and spec.deciding_settings()
        yield {
            "cell": result.cell.id,
            **shown,
            **({"parameters": parameters} if parameters else {}),
        }


def _shown(
    cell: Cell, task: str, item: Example | Record, request: Request, question: Question
) -> dict[str, Any]:
    shown = {**cell.axes(), "task": task, "id": item.id}
    if cell.form == "chat":
        shown["messages"] = request.messages()
    else:
        shown["prompt"] = request.text()
    return shown | {"choices": request.texts_of(question), "gold": item.gold}


def prompts(
    options: Mapping[str, Any], item_id: str | None
) -> tuple[list[dict[str, Any]], list[str]]:
    """One item's request in every cell, from the plan that a run would carry out.

    Also gives the warnings about the data, such as those of leaks.
    """
    generates = "generate" in str(options.get("scoring")) or options.get("constrain")
    generates = generates or options.get("rationales")
    stand_in = [_ANY_HOSTED if generates else _ANY_LOCAL]
    settings = settle({"models": stand_in, **options, "dry_run": True})
    with opened(settings) as session:
        for material in session.setup.materials:
            material.items = [i for i in material.items if item_id in (None, i.example.id)][:1]
            if not material.items:
                raise InputError(f"{material.task.name} has no item {item_id} in this split.")
        found = []
        for unit in plan(session.setup.materials, session.setup.backends):
            [ask], [item] = unit.asks, unit.material.items
            request = ask.request
            shown = _shown(unit.cell, unit.material.task.name, item.example, request, ask.question)
            if "models" not in options:
                del shown["model"]
            else:
                shown["parameters"] = unit.backend.shown_parameters(request)
            found.append(shown)
        return found, [text for each in session.setup.materials for text in each.warnings()]
