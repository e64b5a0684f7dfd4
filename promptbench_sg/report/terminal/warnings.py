"""Warnings that say the same of many cells or tasks, folded into one."""

import re
from collections.abc import Sequence

from promptbench_sg.core.text import listed

_ABOUT_A_CELL = re.compile(r"(?P<where>.+? on \S+) \(.*?\)(?::| gives) (?P<what>.*)", re.DOTALL)
_ABOUT_A_TASK = re.compile(r"(?P<where>\S+): (?P<what>.*)", re.DOTALL)
_PARTICULARS = re.compile(r"'.*?'|\(.*?\)|[\d,.]+")
_WORDS_THAT_TELL_THE_KIND = 6
_PLACES_SHOWN = 3


def folded(warnings: Sequence[str]) -> list[str]:
    """The first of each kind, with a word on where else it applies."""
    kinds: dict[str, list[tuple[str, str]]] = {}
    for text in warnings:
        found = _ABOUT_A_CELL.fullmatch(text) or _ABOUT_A_TASK.fullmatch(text)
        words = (
            _PARTICULARS.sub("", found["what"]).split()[:_WORDS_THAT_TELL_THE_KIND]
            if found
            else [text]
        )
        kinds.setdefault(" ".join(words), []).append((text, found["where"] if found else ""))
    return [_with_the_others(alike) for alike in kinds.values()]


def _with_the_others(alike: Sequence[tuple[str, str]]) -> str:
    (text, first_place), *others = alike
    if not others:
        return text
    places = [
        place for place in dict.fromkeys(place for _, place in others) if place != first_place
    ]
    if not places:
        return f"{text} The same goes for {len(others)} more of its settings."
    if len(places) > _PLACES_SHOWN:
        places[_PLACES_SHOWN - 1 :] = [f"{len(places) - _PLACES_SHOWN + 1} others"]
    return f"{text} The like goes for {listed(places)}."
