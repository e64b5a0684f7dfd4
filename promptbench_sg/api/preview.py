"""Looking at prompts and templates without asking any model."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from promptbench_sg.api.settings import settle
from promptbench_sg.core.errors import InputError
from promptbench_sg.planning.units import plan
from promptbench_sg.procedures.session import opened

# Stand-ins that take the usual form and template of their scoring method.
_ANY_LOCAL, _ANY_HOSTED = "hf:any", "openai:any"


def prompts(options: Mapping[str, Any], item_id: str | None) -> Iterator[dict[str, Any]]:
    """One item's request in every cell, from the same plan that a run would carry out."""
    generates = "generate" in str(options.get("scoring")) or options.get("constrain")
    generates = generates or options.get("rationales")
    stand_in = [_ANY_HOSTED if generates else _ANY_LOCAL]
    settings = settle({"models": stand_in, **options, "dry_run": True})
    with opened(settings) as session:
        for material in session.setup.materials:
            material.items = [i for i in material.items if item_id in (None, i.example.id)][:1]
            if not material.items:
                raise InputError(f"{material.task.name} has no item {item_id} in this split.")
        for unit in plan(session.setup.materials, session.setup.backends):
            [ask], [item] = unit.asks, unit.material.items
            request = ask.request
            shown = {**unit.cell.axes(), "task": unit.material.task.name, "id": item.example.id}
            if unit.cell.form == "chat":
                shown["messages"] = request.messages()
            else:
                shown["prompt"] = request.text()
            texts = replace(request, choices=tuple(ask.question.choices.values()))
            scored = texts.continuations() if request.scoring == "logit" else texts.choices
            shown["choices"] = dict(zip(ask.question.choices, scored, strict=True))
            shown["gold"] = item.example.gold
            if "models" not in options:
                del shown["model"]
            else:
                shown["parameters"] = unit.backend.shown_parameters(request)
            yield shown
