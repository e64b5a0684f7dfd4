"""The template for a task that comes without one."""

import json
from collections.abc import Sequence

from promptbench_sg.tasks.own.settings import Settings
from promptbench_sg.tasks.own.table import cell_text


def plain_template(
    fields: Sequence[str], label_field: str, labels: Sequence[str], settings: Settings
) -> str:
    """Users' words appear only as field names, which hold no punctuation, or inside a string."""
    body = [f'{_caption(field)}: {{{{ item["{field}"] }}}}' for field in fields]
    if settings.choices:
        lines = [
            _instruction("Answer with the letter of the correct option."),
            "{% set menu = lettered(options) %}",
            "{% set choices = menu.choices %}",
            *body,
            "{{ menu }}",
            "Answer:",
        ]
    elif settings.scale:
        low, high = map(cell_text, settings.scale)
        request = f"Answer with a number from {low} to {high}."
        lines = [_instruction(request), *body, f"{_caption(label_field)}:"]
    else:
        request = f"Answer with one of: {', '.join(labels)}."
        lines = [_instruction(request), *body, f"{_caption(label_field)}:"]
    return "\n".join(lines) + "\n"


def _instruction(text: str) -> str:
    return f"{{% set instruction = {json.dumps(text, ensure_ascii=False)} %}}"


def _caption(field: str) -> str:
    return " ".join(field.replace("_", " ").split()).capitalize() or "Text"
