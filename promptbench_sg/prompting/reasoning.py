"""Worked reasoning in shots: which templates want it, and how a shot shows it."""

import re
from collections.abc import Iterator

from promptbench_sg.core.template_source import TemplateSource
from promptbench_sg.prompting.template import Rendered, Template

ROOM_FOR_REASONING = 128
"""A template that leaves this many tokens for one choice expects reasoning."""
_USUAL_ROOM = 512
_ASKS = re.compile(
    r"step[- ]by[- ]step|chain[- ]of[- ]thought|\b(?:explain|show|give) your (?:reasoning|work)",
    re.IGNORECASE,
)
_ANSWER_LINE = re.compile(r"(?:^|\n|(?<=[.!?]) )[* ]*(?:final )?answer[* ]*:([^\n]*)$", re.I)


def asks_for_reasoning(template: Template, rendered: Rendered) -> bool:
    if template.task.answer.is_one_choice and (rendered.max_tokens or 0) >= ROOM_FOR_REASONING:
        return True
    return any(_ASKS.search(text) for text in _texts(template.source))


def room_to_reason(rendered: Rendered) -> int:
    given = rendered.max_tokens or 0
    return given if given >= ROOM_FOR_REASONING else _USUAL_ROOM


def _texts(source: TemplateSource) -> Iterator[str]:
    yield source.text
    for used in source.uses.values():
        yield from _texts(used)


def split_conclusion(rationale: str) -> tuple[str, str | None]:
    """The reasoning, and what follows its closing `Answer:`, if it has one."""
    found = _ANSWER_LINE.search(rationale.strip())
    if not found:
        return rationale.strip(), None
    return rationale.strip()[: found.start()].strip(), found[1].strip()


def concluded(reasoning: str, answer: str) -> str:
    return f"{reasoning}\nAnswer: {answer.strip()}"
