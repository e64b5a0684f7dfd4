"""The test that the leak checks share.

Each item is paired with one that has another gold. A column leaks if its cells point to their own
item's gold, and not to the partner's. So a column that only follows the commonest label, or that
names every option, scores nothing.
"""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from string import ascii_lowercase
from typing import Any

from promptbench_sg.core.task import Example, Task
from promptbench_sg.tasks.own.settings import Settings
from promptbench_sg.tasks.own.table import cell_text

_PAIRS = 150
_ROWS_COUNTED = 5_000
_CHARACTERS_READ = 1_000
_BEYOND_CHANCE = 3.0
"""Standard deviations of a sign test."""
_WORD = re.compile(r"-?\d+(?:[.,]\d+)*|[^\W\d_]+|\?")

Path = tuple[str, ...]
Match = Callable[[str, str], int]
"""(a cell's words, an answer's words) -> where the answer ends in the cell, or 0."""


@dataclass(frozen=True)
class Votes:
    """For each paired item: 1 if its cell points to its own gold, -1 if to its partner's."""

    votes: list[int]

    @property
    def share(self) -> float:
        return sum(self.votes) / max(len(self.votes), 1)

    @property
    def is_significant(self) -> bool:
        return sum(self.votes) >= _BEYOND_CHANCE * math.sqrt(sum(map(abs, self.votes))) > 0


class PairedItems:
    def __init__(self, task: Task, examples: Sequence[Example], settings: Settings) -> None:
        self.task, self.examples, self.has_options = task, examples, bool(settings.choices)
        ordered = sorted(examples, key=lambda example: str(self.key(example)))
        half = (len(ordered) + 1) // 2
        pairs = zip(ordered, ordered[half:], strict=False)
        chosen = _evenly([pair for pair in pairs if self.key(pair[0]) != self.key(pair[1])], _PAIRS)
        self.pairs = [each for one, other in chosen for each in ((one, other), (other, one))]
        counted = [*_evenly(examples, _ROWS_COUNTED), *(example for example, _ in self.pairs)]
        self.counted = list({example.id: example for example in counted}.values())
        self._answers = [self._rival_answers(*pair) for pair in self.pairs]

    def key(self, example: Example) -> Any:
        """Its gold, or where each item has its own options, the gold's place among them."""
        if not self.has_options:
            return example.gold
        labels = list(example.fields["options"])
        return tuple(labels.index(gold) for gold in _golds(example))

    def _rival_answers(self, example: Example, partner: Example) -> tuple[set[str], set[str]]:
        """The words for the item's own gold, and for its partner's."""

        def spellings(of: Example) -> set[str]:
            if not self.has_options:
                return {_words(cell_text(gold)) for gold in _golds(of)}
            texts = list(example.fields["options"].values())
            places = [place for place in self.key(of) if place < min(len(texts), 26)]
            return {_words(each[place]) for place in places for each in (texts, ascii_lowercase)}

        own, other = spellings(example) - {_words("")}, spellings(partner) - {_words("")}
        return own - other, other - own

    def votes(self, path: Path, match: Match) -> Votes:
        """The answer that ends last wins, and then the longer: "not spam" over "spam"."""
        votes = []
        for (example, _), answers in zip(self.pairs, self._answers, strict=True):
            cell = _words(cell_of(example, path)[-_CHARACTERS_READ:])
            own, other = (
                max(((end, len(x)) for x in side if (end := match(cell, x))), default=(0, 0))
                for side in answers
            )
            votes.append((own > other) - (own < other))
        return Votes(votes)

    def sample(self, path: Path, votes: Votes) -> str:
        text = cell_of(self.pairs[votes.votes.index(1)][0], path).strip()
        return repr(text if len(text) <= 40 else f"...{text[-37:]}")

    def prose_length(self, path: Path) -> float:
        """The mean length of its cells, or 0 if they are ids, numbers or other single words."""
        cells = [cell_of(example, path).strip() for example in _evenly(self.examples, _PAIRS)]
        with_words = sum(" " in cell or "\n" in cell or not cell.isascii() for cell in cells)
        return sum(map(len, cells)) / len(cells) if with_words * 4 >= len(cells) else 0


def _evenly(values: Sequence[Any], most: int) -> list[Any]:
    count = min(len(values), most)
    return [values[each * len(values) // count] for each in range(count)]


def _golds(example: Example) -> tuple[Any, ...]:
    return example.gold if isinstance(example.gold, tuple) else (example.gold,)


def paths_in(value: Any, path: Path) -> Iterator[Path]:
    if not isinstance(value, dict) or len(value) > 50:
        yield path
        return
    for key, inner in value.items():
        yield from paths_in(inner, (*path, key))


def cell_of(example: Example, path: Path) -> str:
    value: Any = example.fields
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return str(value) if isinstance(value, str | bytes) else cell_text(value)


@lru_cache(maxsize=1024)
def _words(text: str) -> str:
    """With a space on both sides of each, so that a match is always of whole words."""
    words = (re.sub(r"\.0+$", "", word.replace(",", "")) for word in _WORD.findall(text.casefold()))
    return f" {' '.join(words)} "
