"""Finding a column from which the gold can be copied.

Each item is paired with one that has another gold. A column leaks if its cells point to their own
item's gold, and not to the partner's. So a column that only follows the commonest label, or that
names every option, scores nothing.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from statistics import StatisticsError, correlation
from string import ascii_lowercase
from typing import Any

from promptbench_sg.core.open_answers import Text
from promptbench_sg.core.task import Example, Leak, Task
from promptbench_sg.tasks.own.settings import Settings
from promptbench_sg.tasks.own.table import cell_text, field_name, toml_list

_PAIRS = 150
_ROWS_COUNTED = 5_000
_CHARACTERS_READ = 1_000
_BEYOND_CHANCE = 3.0
"""Standard deviations of a sign test."""
_WORD = re.compile(r"-?\d+(?:[.,]\d+)*|[^\W\d_]+|\?")
_CUE = r" (?:answer|ans|label|correct|gold|boxed)(?: (?:is|was|be|option|choice|answer|the))*"
_PASSAGES = re.compile(r"passage|context|article|paragraph|document|story|support|evidence|premise")
_EXPLANATIONS = re.compile(
    r"rationale|explanation|justification|long_answer|^(?:solution|reasoning|cot)$"
)

Path = tuple[str, ...]
Match = Callable[[str, str], int]
"""(a cell's words, an answer's words) -> where the answer ends in the cell, or 0."""


@dataclass(frozen=True)
class _Finding:
    how: str
    certain: bool


@dataclass(frozen=True)
class _Votes:
    """For each paired item: 1 if its cell points to its own gold, -1 if to its partner's."""

    votes: list[int]

    @property
    def share(self) -> float:
        return sum(self.votes) / max(len(self.votes), 1)

    @property
    def is_significant(self) -> bool:
        return sum(self.votes) >= _BEYOND_CHANCE * math.sqrt(sum(map(abs, self.votes))) > 0


def find_leaks(
    task: Task, examples: Sequence[Example], shown: Sequence[str], settings: Settings
) -> tuple[Leak, ...]:
    items = _Items(task, [each for each in examples if each.gold is not None], settings)
    if not items.examples:
        return ()
    wanted = {*map(field_name, settings.show), *map(field_name, settings.choice_columns)}
    fields = [f for f in examples[0].fields if f != "options" or not settings.choices]
    paths = [
        p for f in fields if f not in wanted for p in _paths(items.examples[0].fields[f], (f,))
    ]
    lengths = {path: items.prose_length(path) for path in paths}
    lengths |= {(f,): items.prose_length((f,)) for f in shown if f in wanted}
    leaks = []
    for path in paths:
        name = ".".join(path)
        others = [size for other, size in lengths.items() if other != path and other[0] in shown]
        rival = max(others, default=0)
        if field_name(name) not in wanted and (
            found := _examine(items, path, lengths[path], rival)
        ):
            leaks.append(Leak(path, _sentence(task.name, name, found, rival), found.certain))
    return (*leaks, *_by_position(items))


def _sentence(task: str, name: str, found: _Finding, rival: float) -> str:
    verb = "gives" if found.certain else "may give"
    remedy = f"Keep it out of prompts with hide = {toml_list([name])} in a task file."
    if not rival and not found.certain:
        remedy = f"Take the answer out of it, or set hide = {toml_list([name])} in a task file."
    return (
        f"{task}: the column {name!r} {verb} the answer away: {found.how}. {remedy} If the model "
        f"is meant to see it, set show = {toml_list([name])}."
    )


def _examine(items: "_Items", path: Path, length: float, rival: float) -> _Finding | None:
    """`length` is that of this column's text, and `rival` that of the longest other one."""
    copies = items.votes(path, _is)
    if copies.share >= 0.95 and len(copies.votes) >= 4 and rival:
        return _Finding("it repeats the gold", copies.is_significant)
    is_passage = bool(_PASSAGES.search(path[-1].lower()))
    cues = items.votes(path, _after_cue)
    if not rival or (is_passage and length > 0):  # it is what the model is there to read
        stated = cues.is_significant and cues.share >= 0.1
        return (
            _Finding(f"it states the gold in {cues.share:.0%} of rows", False) if stated else None
        )
    states = items.votes(path, lambda cell, gold: _after_cue(cell, gold) or _ends(cell, gold))
    if states.share >= 0.5 and states.is_significant and length > 0 and copies.share < 0.5:
        return _Finding(f"it states the gold, as in {items.sample(path, states)}", True)
    if found := _by_value(items, path, is_short=length < rival):
        return found
    if copies.share >= 0.6 and copies.is_significant:
        return _Finding("it equals the gold in most rows", False)
    if (cues.share >= 0.1 and cues.is_significant) or (
        states.share == 1 and len(states.votes) >= 4
    ):
        return _Finding(f"it states the gold, as in {items.sample(path, states)}", False)
    explains = bool(_EXPLANATIONS.search(path[-1].lower())) and length > 0
    if explains or not isinstance(
        items.task.answer, Text
    ):  # a passage is meant to hold a free answer
        mentions = items.votes(path, _mentions)
        if mentions.share >= 0.6 and mentions.is_significant and (explains or length < rival):
            return _Finding(f"it names the gold, as in {items.sample(path, mentions)}", explains)
    if explains:
        return _Finding("its name suggests that it explains the gold", False)
    return _by_number(items, path)


def _is(cell: str, answer: str) -> int:
    return len(cell) if cell == answer else 0


def _ends(cell: str, answer: str) -> int:
    return len(cell) if cell.endswith(answer) else 0


def _mentions(cell: str, answer: str) -> int:
    return cell.rfind(answer) + len(answer) if answer in cell else 0


def _after_cue(cell: str, answer: str) -> int:
    ends = [cue.end() for cue in re.finditer(_CUE, cell) if cell.startswith(answer, cue.end())]
    return ends[-1] + len(answer) if ends else 0


def _by_value(items: "_Items", path: Path, is_short: bool) -> _Finding | None:
    """The gold under other names: `label_text`, stars, or CoLA's asterisk."""
    golds: dict[str, Counter[object]] = defaultdict(Counter)
    for example in items.counted:
        golds[_cell(example, path)][items.key(example)] += 1
    # Sentences that a few items share, as the two of a minimal pair do, are no names.
    are_names = sum(len(value.split()) for value in golds) <= 3 * len(golds)
    if not is_short or len(golds) > len(items.counted) / (2 if are_names else 10):
        return None

    def vote(example: Example, partner: Example) -> int:
        others = golds[_cell(example, path)] - Counter([items.key(example)])
        usual = others.most_common(1)[0][0] if others else None
        return int(usual == items.key(example)) - int(usual == items.key(partner))

    votes = _Votes([vote(*pair) for pair in items.pairs])
    if votes.share < 0.85 or not votes.is_significant:
        return None
    is_recoding = len(golds) <= 2 * len(set(map(items.key, items.counted))) + 6
    if votes.share >= 0.95:
        return _Finding("each of its values goes with one gold", is_recoding)
    return _Finding("its values nearly always tell the gold", False)


def _by_number(items: "_Items", path: Path) -> _Finding | None:
    """A score from which the gold was made, or the row number of a sorted file."""
    with suppress(ValueError, StatisticsError, OverflowError):
        values = [float(_cell(example, path).replace(",", ".")) for example in items.counted]
        if len(values) < 20:
            return None
        if items.task.scale:
            strength = abs(correlation(values, [float(str(e.gold)) for e in items.counted]))
            how = f"its correlation with the gold is {strength:.2f}"
            return _Finding(how, strength > 0.995) if strength > 0.95 else None
        order = sorted(range(len(values)), key=values.__getitem__)
        keys = [items.key(items.counted[at]) for at in order]
        changes = sum(one != other for one, other in pairwise(keys))
        by_chance = len(keys) - sum(n * n for n in Counter(keys).values()) / len(keys)
        if len(set(values)) > len(values) / 2 and changes < 0.15 * by_chance and by_chance >= 9:
            return _Finding("in the order of its numbers, the golds are sorted", False)
    return None


def _by_position(items: "_Items") -> list[Leak]:
    """Some files list the right option first, and expect their readers to shuffle."""
    places = set(map(items.key, items.examples)) if items.has_options else set()
    if len(places) != 1 or len(items.examples) < 10:
        return []
    sentence = (
        f"{items.task.name}: the right option is always at the same place, so a model that "
        "favours one letter can score 100. Shuffle the options in the file."
    )
    return [Leak((), sentence, certain=False)]


class _Items:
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

    def votes(self, path: Path, match: Match) -> _Votes:
        """The answer that ends last wins, and then the longer: "not spam" over "spam"."""
        votes = []
        for (example, _), answers in zip(self.pairs, self._answers, strict=True):
            cell = _words(_cell(example, path)[-_CHARACTERS_READ:])
            own, other = (
                max(((end, len(x)) for x in side if (end := match(cell, x))), default=(0, 0))
                for side in answers
            )
            votes.append((own > other) - (own < other))
        return _Votes(votes)

    def sample(self, path: Path, votes: _Votes) -> str:
        text = _cell(self.pairs[votes.votes.index(1)][0], path).strip()
        return repr(text if len(text) <= 40 else f"...{text[-37:]}")

    def prose_length(self, path: Path) -> float:
        """The mean length of its cells, or 0 if they are ids, numbers or other single words."""
        cells = [_cell(example, path).strip() for example in _evenly(self.examples, _PAIRS)]
        with_words = sum(" " in cell or "\n" in cell or not cell.isascii() for cell in cells)
        return sum(map(len, cells)) / len(cells) if with_words * 4 >= len(cells) else 0


def _evenly(values: Sequence[Any], most: int) -> list[Any]:
    count = min(len(values), most)
    return [values[each * len(values) // count] for each in range(count)]


def _golds(example: Example) -> tuple[Any, ...]:
    return example.gold if isinstance(example.gold, tuple) else (example.gold,)


def _paths(value: Any, path: Path) -> Iterator[Path]:
    if not isinstance(value, dict) or len(value) > 50:
        yield path
        return
    for key, inner in value.items():
        yield from _paths(inner, (*path, key))


def _cell(example: Example, path: Path) -> str:
    value: Any = example.fields
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return str(value) if isinstance(value, str | bytes) else cell_text(value)


@lru_cache(maxsize=1024)
def _words(text: str) -> str:
    """With a space on both sides of each, so that a match is always of whole words."""
    words = (re.sub(r"\.0+$", "", word.replace(",", "")) for word in _WORD.findall(text.casefold()))
    return f" {' '.join(words)} "
