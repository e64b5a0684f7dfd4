"""What an open model's chat template shows of its needs: a start token, and how it thinks."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from promptbench_sg.backends.base import ModelFacts
from promptbench_sg.backends.thinking import closing_for, open_thought

SWITCHES = ("enable_thinking", "thinking")
"""The variables by which templates turn thinking on and off."""

# By name, since a server does not say which token is its BOS. Some tokenizers also give that
# role to a token that opens every turn, and their models need no start in the text form.
_START = re.compile(
    r"<s>|<bos>|<BOS_TOKEN>|<seed:bos>|\[BOS\]|<[|｜](begin.of.(text|sentence)|startoftext|bos)[|｜]>"
)
_SIGNS_OF_A_NEED = re.compile(
    rf"bos_token|think|channel|<\|start\|>|{_START.pattern}", re.IGNORECASE
)

Render = Callable[[Mapping[str, Any]], str]
"""Gives the prompt for a short question, under these variables of the chat template."""


def may_have_needs(template: str) -> bool:
    """A quick look at a template's source, which spares most older models the examination."""
    return bool(_SIGNS_OF_A_NEED.search(template))


def without_system_role(messages: Sequence[dict[str, str]]) -> list[dict[str, str]]:
    """The messages with the instruction in the user's turn, for a template with no system role."""
    if messages[0]["role"] != "system":
        return list(messages)
    system, first, *rest = messages
    return [first | {"content": f"{system['content']}\n\n{first['content']}"}, *rest]


def examined(facts: ModelFacts, render: Render, adds_a_start: bool) -> ModelFacts:
    """The facts, with what rendering the chat template shows.

    `adds_a_start`: the tokenizer puts a token of its own before plain text.
    """
    usual = render({})
    off, on = (render(dict.fromkeys(SWITCHES, value)) for value in (False, True))
    start = None if adds_a_start else _START.match(usual)
    return replace(
        facts,
        examined=True,
        missing_start=start[0] if start else "",
        thinks_by_default=off != usual,
        thought_opening=open_thought(on),
        thought_closing=closing_for(off),
    )
