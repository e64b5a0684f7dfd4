"""The `lettered` helper of templates."""

from collections.abc import Iterable, Iterator, Mapping
from string import ascii_uppercase
from typing import Any

from promptbench_sg.core.hashing import permutation
from promptbench_sg.core.option_order import movable, rearranged


def _letter(position: int) -> str:
    rest, last = divmod(position, len(ascii_uppercase))
    return (_letter(rest - 1) if rest else "") + ascii_uppercase[last]


class Lettered:
    """Prints as "A. text" lines, and iterates as (letter, text)."""

    def __init__(self, options: Mapping[Any, Any] | Iterable[Any], order: int = 0) -> None:
        pairs = list(options.items() if isinstance(options, Mapping) else ((o, o) for o in options))
        if order:
            places = turned = movable([str(text) for _, text in pairs])
            # Rotations come first: they put every option under every letter, and never repeat.
            rounds, shift = divmod(order, len(places) or 1)
            if rounds:
                turned = [places[index] for index in permutation(len(places), "letters", rounds)]
            turned = turned[shift:] + turned[:shift]
            pairs = [pairs[place] for place in rearranged(len(pairs), places, turned)]
        self.texts = {label: str(text) for label, text in pairs}
        self.choices = _Letters((label, _letter(i)) for i, label in enumerate(self.texts))
        self.choices.texts = self.texts

    def __iter__(self) -> Iterator[tuple[str, str]]:
        return zip(self.choices.values(), self.texts.values(), strict=True)

    def __str__(self) -> str:
        return "\n".join(f"{letter}. {text}" for letter, text in self)


class _Letters(dict[Any, str]):
    """Label -> letter. Carries the options' words along, since a reply may give those instead."""

    texts: Mapping[Any, str]
