"""The template for a task that comes without one."""

import json
from collections.abc import Sequence

from promptbench_sg.tasks.own.formats.chat import CONVERSATION, SYSTEM
from promptbench_sg.tasks.own.gold.target import Target
from promptbench_sg.tasks.own.settings import Settings

_ROOM_FOR_AN_OPEN_ANSWER, _ROOM_FOR_WORKING = 100, 1024
"""Tokens. A phrase or a list of labels may need more than a label does."""


def plain_template(fields: Sequence[str], target: Target, settings: Settings, is_chat: bool) -> str:
    """Users' words appear only as field names, which hold no punctuation, or inside a string."""
    instruction = json.dumps(target.instruction, ensure_ascii=False)
    captioned = [field for field in fields if not (is_chat and field in (SYSTEM, CONVERSATION))]
    lines = [f'{_caption(field)}: {{{{ item["{field}"] }}}}' for field in captioned]
    if is_chat and CONVERSATION in fields:
        lines.append(f"{{{{ {CONVERSATION} }}}}")
    if is_chat and SYSTEM in fields:
        instruction = rf'({SYSTEM} ~ "\n\n" ~ {instruction}) | trim'
    if settings.choices:
        menu = ["{% set menu = lettered(options) %}", "{% set choices = menu.choices %}"]
        lines = [*menu, *lines, "{{ menu }}", "Answer:"]
    elif not is_chat:
        lines.append(f"{_caption(settings.label_field)}:")
    if target.kind:
        room = _ROOM_FOR_WORKING if target.kind == "math" else _ROOM_FOR_AN_OPEN_ANSWER
        lines.insert(0, f"{{% set max_tokens = {room} %}}")
    return "\n".join([f"{{% set instruction = {instruction} %}}", *lines]) + "\n"


def _caption(field: str) -> str:
    return " ".join(field.replace("_", " ").split()).capitalize() or "Text"
