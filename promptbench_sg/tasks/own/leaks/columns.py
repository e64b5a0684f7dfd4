"""Finding the side columns that alone predict the gold."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from promptbench_sg.core.open_answers import ExactNumber, Text
from promptbench_sg.core.task import Example, Leak, Task
from promptbench_sg.tasks.own.leaks import guessers
from promptbench_sg.tasks.own.leaks.held_out import Sample
from promptbench_sg.tasks.own.table import cell_text, field_name

Path = tuple[str, ...]

_FAR_BETTER, _NEARLY_ALL, _NEVER = 0.5, 0.9, math.inf
_SOME = 0.1
"""A cell that declares its gold gives it away, whatever the other rows' cells do."""
_ROWS_COPIED, _ROWS_LEARNT, _CELLS_LEARNT = 300, 2_000, 60_000
_FEWEST_COPIES = 4
_PASSAGES = re.compile(r"passage|context|article|paragraph|document|story|support|evidence|premise")
_CANDIDATES = re.compile(r"options|choices|candidates|entities")
_MAIN_TEXTS = {"text", "body", "content", "question", "input", "review", "sentence", "message"}
_EXPLANATIONS = re.compile(
    r"rationale|explanation|justification|long_answer|^(?:solution|reasoning|cot)$"
)


@dataclass(frozen=True)
class _Finding:
    how: str
    certain: bool = False


@dataclass(frozen=True)
class _Column:
    path: Path
    length: float
    """The mean length of its cells, or 0 if they are ids, numbers or other single words."""
    others: Sequence[float]
    """The same for each other column that the plain prompt shows."""

    @property
    def rival(self) -> float:
        return max(self.others, default=0)

    @property
    def is_the_input(self) -> bool:
        """Whether the model is there to read this column, which may then hold the answer."""
        is_only_text = not self.rival and (self.length or not self.others)
        return bool(is_only_text or (self.length and self.is_named(_PASSAGES)))

    @property
    def is_side(self) -> bool:
        return self.length < self.rival or not self.length

    def is_named(self, names: re.Pattern[str]) -> bool:
        return bool(names.search(self.path[-1].lower()))

    def cells(self, sample: Sample) -> list[str]:
        return [_cell(example, self.path) for example in sample.examples]


def find_leaks(
    task: Task, examples: Sequence[Example], shown: Sequence[str], wanted: set[str], by_place: bool
) -> Iterator[Leak]:
    """The columns that give the gold away.

    `wanted` are the columns that the model is meant to see. `by_place` is as for `Sample`.
    """
    labelled = [each for each in examples if each.gold is not None]
    if len(labelled) < _FEWEST_COPIES:
        return
    few = Sample(task, labelled, _ROWS_COPIED, by_place)
    fields = [field for field in labelled[0].fields if field != "options" or not by_place]
    paths = dict.fromkeys(
        path for each in few.examples[:20] for f in fields for path in _paths(each.fields[f], (f,))
    )
    lengths = {path: _prose_length([_cell(x, path) for x in few.examples]) for path in paths}
    size = max(min(_ROWS_LEARNT, _CELLS_LEARNT // max(len(paths), 1)), _ROWS_COPIED)
    many = Sample(task, labelled, size, by_place)
    options = [sum(map(len, labelled[0].fields["options"].values()))] if by_place else []
    longest = sorted((x for x in paths if x[0] in shown), key=lengths.__getitem__)[-2:]
    for path in paths:
        if any(field_name(".".join(path[:end])) in wanted for end in range(1, len(path) + 1)):
            continue
        column = _Column(
            path, lengths[path], [*options, *(lengths[x] for x in longest if x != path)]
        )
        findings = [*_copies(column, few), *_learnt(column, many), *_by_name(column)]
        if findings:
            found = max(findings, key=lambda finding: finding.certain)
            gives = f"{'.'.join(path)!r} {'gives' if found.certain else 'may give'} the answer away"
            yield Leak(path, f"{task.name}: the column {gives}: {found.how}.", found.certain)


def _copies(column: _Column, sample: Sample) -> Iterator[_Finding]:
    cells = column.cells(sample)
    for match, verb, doubtful, certain in _ways_to_copy(column, sample):
        guesses = guessers.copied(sample, cells, match)
        skill = sample.skill(guesses)
        is_copy = match is guessers.repeats and skill.share == 1  # even in a few rows
        if skill.share >= doubtful and (skill.is_significant or is_copy):
            right = [cell for cell, hit in zip(cells, sample.own == guesses, strict=True) if hit]
            example = right[0].strip()
            shown = repr(example if len(example) <= 40 else f"...{example[-37:]}")
            how = f"it {verb} the gold in {len(right) / len(cells):.0%} of rows, as in {shown}"
            yield _Finding(how, skill.share >= certain and skill.is_significant)


def _ways_to_copy(
    column: _Column, sample: Sample
) -> Iterator[tuple[guessers.Match, str, float, float]]:
    """Each way to copy the gold, its wording, and the skill at which it is doubtful or certain."""
    if column.others:
        doubtful = _NEARLY_ALL if column.is_the_input else _FAR_BETTER
        yield guessers.repeats, "repeats", doubtful, _NEARLY_ALL
    if column.is_the_input:
        yield guessers.declares, "states", _SOME, _NEVER
        return
    # Nobody hits on a free answer by chance, so half of the rows are enough.
    is_free = isinstance(sample.task.answer, Text)
    if not (is_free and _is_passage(column, sample)):
        certain = _FAR_BETTER if column.length else _NEARLY_ALL
        yield guessers.concludes, "states", _FAR_BETTER, certain
    yield guessers.declares, "states", _SOME, _FAR_BETTER
    if not column.is_named(_CANDIDATES):
        yield guessers.lists, "lists", _FAR_BETTER, _FAR_BETTER if is_free else _NEARLY_ALL
    if column.length and column.is_named(_EXPLANATIONS):
        yield guessers.mentions, "names", _FAR_BETTER, _FAR_BETTER
    elif not is_free and (column.is_side or column.path[-1] not in _MAIN_TEXTS):
        yield guessers.mentions, "names", _FAR_BETTER, _NEARLY_ALL if column.is_side else _NEVER
    elif isinstance(sample.task.answer, ExactNumber) and column.path[-1] not in _MAIN_TEXTS:
        # A sum's result, unlike a name, is not expected in every row's text.
        yield guessers.mentions, "names", _NEARLY_ALL, _NEVER


def _is_passage(column: _Column, sample: Sample) -> bool:
    """Whether it is the text that a question is asked of, and so may end in the answer.

    A text for fine-tuning has such a name too, but it holds the question.
    """
    if column.path[-1] not in _MAIN_TEXTS - {"question"} or not column.length:
        return False
    questions = [_cell(example, ("question",)) for example in sample.examples]
    return not any(x in cell for x, cell in zip(questions, column.cells(sample), strict=True))


def _learnt(column: _Column, sample: Sample) -> Iterator[_Finding]:
    """What the other rows teach of how the column goes with the gold."""
    cells = column.cells(sample)
    counts = Counter(cells)
    if column.is_the_input or len(counts) < 2:
        return
    is_rating = bool(sample.task.scale)
    # A model cannot tell much from an id, and a sorted file's ids follow the gold.
    is_id = len(counts) == len(cells) and not is_rating and not re.search("[., ]", "".join(cells))
    for what, guesses in _learners(column, sample, cells):
        skill = (sample.skill_at_rating if is_rating else sample.skill)(guesses)
        if skill.is_significant and skill.share >= (_NEARLY_ALL if is_id else _FAR_BETTER):
            how = f"on held-out rows, {what} removes {skill.share:.0%} of the error of guessing"
            # With no text beside them, the columns are the item's features, and meant to predict.
            yield _Finding(how, skill.share >= _NEARLY_ALL and column.rival > 0 and not is_id)
        elif what.startswith("whether") and sample.skill_at_one_gold(guesses).share >= _FAR_BETTER:
            yield _Finding(f"on held-out rows, {what} tells one of the golds from the others")


def _learners(
    column: _Column, sample: Sample, cells: Sequence[str]
) -> Iterator[tuple[str, list[int]]]:
    """What is looked at, and the guesses from it."""
    counts = Counter(cells)
    [(usual, times)] = counts.most_common(1)
    if "" in counts or times > len(cells) / 2:
        usual = "" if "" in counts else usual
        what = f"whether it is {usual[:40]!r}" if usual else "whether it is filled"
        yield what, guessers.looked_up(sample, [cell == usual for cell in cells])
    # Sentences that a few items share, as the two of a minimal pair do, are no names of classes.
    are_names = sum(len(cell.split()) for cell in counts) <= 3 * len(counts)
    if column.is_side and times > 1 and (are_names or len(counts) <= len(cells) / 10):
        yield "its value", guessers.looked_up(sample, cells)
    if not column.length and re.search(r"[^\W\d]", cells[0]):  # as in pos/17.txt
        shapes = [re.sub(r"\d+", "0", cell) for cell in cells]
        yield "its form", guessers.looked_up(sample, shapes)
    for part in () if column.length else guessers.parts(cells):
        yield "a part of it", guessers.looked_up(sample, part)
    for values in guessers.summaries(cells) if len(counts) > 2 else ():
        guess = guessers.by_line if sample.task.scale else guessers.by_neighbours
        yield "its number", guess(sample, values)


def _by_name(column: _Column) -> Iterator[_Finding]:
    """What gives the gold away by its meaning alone is beyond every guesser."""
    if column.length and column.is_named(_EXPLANATIONS) and not column.is_the_input:
        yield _Finding("its name suggests that it explains the gold")


def _prose_length(cells: Sequence[str]) -> float:
    with_words = sum(
        bool(re.search(r"[^\W\d].*\s\S|\s[^\W\d]|[^\x00-\x7f]", x[:200].strip())) for x in cells
    )
    return sum(map(len, cells)) / len(cells) if with_words * 4 >= len(cells) else 0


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
    return (
        str(value) if isinstance(value, str | bytes) else cell_text(None if value == [] else value)
    )
