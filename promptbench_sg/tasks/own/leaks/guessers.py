"""Ways to guess an item's gold from one cell, without understanding the item.

A guesser copies the gold out of the cell, or learns from the other rows what goes with the cell.
"""

import re
from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from statistics import fmean, linear_regression, median_low
from string import ascii_lowercase

from promptbench_sg.core.quantities import as_quantity
from promptbench_sg.core.task import Example
from promptbench_sg.tasks.own.leaks.held_out import NO_GUESS, Sample
from promptbench_sg.tasks.own.table import cell_text

_CHARACTERS_READ = 2_000
_NEIGHBOURS = 5
_WORD = re.compile(r"(?<![\w)])-\d+(?:[.,]\d+)*|\d+(?:[.,]\d+)*|[^\W\d_]+|\?")
_CUE = re.compile(
    r" (?:answer|ans|label|correct|gold|boxed)(?: (?:is|was|be|option|choice|answer|the))*"
)
_BETWEEN_ENTRIES = (re.compile(r"""[;|\n]|["'], ?["']"""), re.compile(r"[;|\n,]"))
_NUMBERS = re.compile(r"-?\d{1,15}(?:\.\d{1,20})?")

Match = Callable[[str, str], int]
"""(a cell, an answer's words) -> how strongly the cell points to the answer, or 0."""


def copied(sample: Sample, cells: Sequence[str], match: Match) -> list[int]:
    """For each row, the gold that its cell points to most, among its own and other rows'."""
    guesses = []
    rows = zip(sample.examples, cells, sample.own.tolist(), sample.others.tolist(), strict=True)
    for example, cell, own, others in rows:
        words = _words(cell)
        # Of two that end at one place, the longer wins: "not spam" over "spam".
        found = [
            (strength, len(answer), gold)
            for gold in {own, *others}
            for answer in _spellings(sample, example, gold)
            if answer in words and (strength := match(cell, answer))
        ]
        best = [gold for *rank, gold in found if tuple(rank) == max(found)[:2]]
        guesses.append(own if own in best else best[0] if best else NO_GUESS)
    return guesses


def repeats(cell: str, answer: str) -> int:
    return _words(cell) == answer


def declares(cell: str, answer: str) -> int:
    words = _words(cell)
    return max(
        (x.end() for x in _CUE.finditer(words) if words.startswith(answer, x.end())), default=0
    )


def concludes(cell: str, answer: str) -> int:
    return len(_words(cell)) if _words(cell).endswith(answer) else declares(cell, answer)


def lists(cell: str, answer: str) -> int:
    splits = (between.split(cell[:_CHARACTERS_READ]) for between in _BETWEEN_ENTRIES)
    return max(list(map(_words, entries)).count(answer) * (len(entries) > 1) for entries in splits)


def mentions(cell: str, answer: str) -> int:
    return _words(cell).rfind(answer) + len(answer)


def looked_up(sample: Sample, keys: Sequence[Hashable]) -> list[int]:
    """For each row, the usual gold of the rows in other folds that have its key."""
    guesses = [NO_GUESS] * len(keys)
    golds = sample.own.tolist()
    for learnt, held_out in _folds(sample):
        counts: dict[Hashable, Counter[int]] = defaultdict(Counter)
        for row in learnt:
            counts[keys[row]][golds[row]] += 1
        usual = {key: _usual(sample, list(each.elements())) for key, each in counts.items()}
        for row in held_out:
            guesses[row] = usual.get(keys[row], NO_GUESS)
    return guesses


def by_neighbours(sample: Sample, values: Sequence[float]) -> list[int]:
    """For each row, the usual gold of the rows in other folds whose numbers are nearest."""
    guesses = [NO_GUESS] * len(values)
    golds = sample.own.tolist()
    for learnt, held_out in _folds(sample):
        learnt.sort(key=values.__getitem__)
        ordered = [values[row] for row in learnt]
        for row in held_out if learnt else ():
            at = bisect(ordered, values[row])
            around = learnt[max(at - _NEIGHBOURS, 0) : at + _NEIGHBOURS]
            distances = sorted((abs(values[other] - values[row]), other) for other in around)
            guesses[row] = _usual(sample, [golds[other] for _, other in distances[:_NEIGHBOURS]])
    return guesses


def by_line(sample: Sample, values: Sequence[float]) -> list[int]:
    """For each row, the rating that is nearest to a line fitted through the other folds."""
    guesses = [NO_GUESS] * len(values)
    ratings = [float(gold[0]) for gold in sample.golds]
    halfway = [(low + high) / 2 for low, high in pairwise(ratings)]
    for learnt, held_out in _folds(sample):
        known = [values[row] for row in learnt]
        if len(set(known)) > 1:
            slope, intercept = linear_regression(known, [ratings[x] for x in sample.own[learnt]])
            for row in held_out:
                guesses[row] = bisect(halfway, slope * values[row] + intercept)
    return guesses


def summaries(cells: Sequence[str]) -> Iterator[list[float]]:
    """A number for each cell, in each way that suits a score, several marks, or their counts."""
    if any(re.search(r"[^\W\d_eE]", cell) for cell in cells):
        return
    numbers = [
        list(map(float, _NUMBERS.findall(re.sub(r"^(-?\d+),(\d+)$", r"\1.\2", cell[:200]))))
        or [0.0]
        for cell in cells
    ]
    yield list(map(fmean, numbers))
    if len(set(map(len, numbers))) == 1 and len(numbers[0]) > 1:
        yield [each.index(max(each)) for each in numbers]
        yield [sum(n * x for n, x in enumerate(each)) / (sum(each) or 1) for each in numbers]


def parts(cells: Sequence[str]) -> Iterator[list[str]]:
    """Each part of a code, such as a date or an address, that many rows share."""
    split = [re.findall(r"[^\W_]+", cell[:200]) for cell in cells]
    if min(map(len, split)) < 2 or _NUMBERS.fullmatch(cells[0]):
        return
    for place in (0, 1, -2, -1) if max(map(len, split)) > 2 else (0, 1):
        column = [each[place] for each in split]
        if 1 < len(set(column)) <= len(cells) / 10:
            yield column


def _usual(sample: Sample, golds: list[int]) -> int:
    return median_low(golds) if sample.task.scale else Counter(golds).most_common(1)[0][0]


def _folds(sample: Sample) -> Iterator[tuple[list[int], list[int]]]:
    """The rows to learn from, and those to guess."""
    for fold in set(sample.folds):
        rows = range(len(sample.folds))
        yield (
            [x for x in rows if sample.folds[x] != fold],
            [x for x in rows if sample.folds[x] == fold],
        )


def _spellings(sample: Sample, example: Example, gold: int) -> Sequence[str]:
    if not sample.by_place:
        return _spelt(sample.golds[gold])
    texts = list(example.fields["options"].values())
    places = [place for place in sample.golds[gold] if place < min(len(texts), 26)]
    return _spelt(tuple(each[place] for place in places for each in (texts, ascii_lowercase)))


@lru_cache(maxsize=4096)
def _spelt(answers: tuple[object, ...]) -> list[str]:
    """The answers' spellings: each alone, all together, and a number without its unit."""
    texts = list(map(cell_text, answers))
    numbers = [text.partition(" (")[0] for text in texts if " (" in text and as_quantity(text)]
    return [
        words for text in {*texts, *numbers, " ".join(texts)} if (words := _words(text)).strip()
    ]


@lru_cache(maxsize=4096)
def _words(text: str) -> str:
    """The words with a space on both sides of each, so that a match is always of whole words."""
    if len(text) > 2 * _CHARACTERS_READ:
        text = f"{text[:_CHARACTERS_READ]} {text[-_CHARACTERS_READ:]}"
    words = (re.sub(r"\.0+$", "", word.replace(",", "")) for word in _WORD.findall(text.casefold()))
    return f" {' '.join(words)} "
