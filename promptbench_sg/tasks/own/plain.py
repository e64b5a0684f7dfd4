"""The template for a task that comes without one."""

import json
from collections.abc import Sequence

from promptbench_sg.tasks.own.gold.target import Target
from promptbench_sg.tasks.own.settings import Settings

_ROOM_FOR_AN_OPEN_ANSWER = 100
"""Tokens. A phrase or a list of labels may need more than a label does."""


def plain_template(fields: Sequence[str], target: Target, settings: Settings) -> str:
    """Users' words appear only as field names, which hold no punctuation, or inside a string."""
    body = [f'{_caption(field)}: {{{{ item["{field}"] }}}}' for field in fields]
    if settings.choices:
        menu = ["{% set menu = lettered(options) %}", "{% set choices = menu.choices %}"]
        lines = [*menu, *body, "{{ menu }}", "Answer:"]
    else:
        lines = [*body, f"{_caption(settings.label_field)}:"]
    if target.kind:
        lines.insert(0, f"{{% set max_tokens = {_ROOM_FOR_AN_OPEN_ANSWER} %}}")
    return "\n".join([_instruction(target.instruction), *lines]) + "\n"


def _instruction(text: str) -> str:
    return f"{{% set instruction = {json.dumps(text, ensure_ascii=False)} %}}"


def _caption(field: str) -> str:
    return " ".join(field.replace("_", " ").split()).capitalize() or "Text"
