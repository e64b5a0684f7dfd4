"""The `prediction` and `status` of each row, by the task's kind of answer."""

import re
from collections import Counter
from collections.abc import Callable, Container, Sequence
from contextlib import suppress
from difflib import get_close_matches
from typing import Any, get_args

from promptbench_sg.core.answers import Number
from promptbench_sg.core.open_answers import NO_LABELS, LabelSet, Text
from promptbench_sg.core.record import Prediction, Status
from promptbench_sg.core.task import Example, Task
from promptbench_sg.core.text import counted
from promptbench_sg.tasks.own.gold.lists import entries, find_separator, flags
from promptbench_sg.tasks.own.gold.numeric import decimal_marks, likely_values
from promptbench_sg.tasks.own.gold.target import class_key, spelling
from promptbench_sg.tasks.own.new_items import has_unseen_letters
from promptbench_sg.tasks.own.table import Row, listing, quote
from promptbench_sg.tasks.submission_format import FILES

PREDICTION, STATUS = "prediction", "status"
NOTHING = {"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none"}
"""How programs write that there is no value."""
_TRUTHS = ({"true", "yes", "1"}, {"false", "no", "0"})
_FEW_STRAYS = 0.1
_COMMON_CLASS = 5
"""A class with this many items is not left without a prediction by chance."""

Read = Callable[[Row, Example], Prediction]


def without_guard(text: str) -> str:
    """The text without the apostrophe that keeps a spreadsheet from taking it for a formula."""
    return re.sub(r"""(^|;)'(?=[\s"]*[=+\-@])""", r"\1", text)


def read_predictions(
    rows: Sequence[Row], examples: Sequence[Example], task: Task, columns: Container[str]
) -> tuple[list[dict[str, Any]], list[str]]:
    """The fields of each row's record, and what the user should know."""
    rows = [
        row.with_cell(PREDICTION, without_guard(row.text(PREDICTION)))
        if isinstance(row.cells[PREDICTION], str)
        else row
        for row in rows
    ]
    statuses = [class_key(str(row.cells[STATUS])) if STATUS in columns else "" for row in rows]
    if not {*statuses} <= {"", *get_args(Status)}:  # the word means something else in this table
        statuses = [""] * len(rows)
    labels = LabelReader(task)
    read = _reader(rows, task, labels)
    outcomes: list[dict[str, Any]] = []
    for row, example, status in zip(rows, examples, statuses, strict=True):
        if status not in ("", "ok"):
            outcomes.append({"status": status})
        elif (prediction := read(row, example)) is None:
            outcomes.append({"status": "unparsed", "reply": row.text(PREDICTION) or None})
        else:
            outcomes.append({"status": "ok", "prediction": prediction})
    return outcomes, labels.judge_strays(examples, [each.get("prediction") for each in outcomes])


def _reader(rows: Sequence[Row], task: Task, labels: "LabelReader") -> Read:
    answer = task.answer
    if isinstance(answer, Number):
        marks = decimal_marks(rows, PREDICTION)
        return lambda row, _: number_in(row, PREDICTION, row.text(PREDICTION), marks)
    if isinstance(answer, LabelSet):
        cells = {cell for row in rows if isinstance(cell := row.cells[PREDICTION], str)}
        separator = find_separator(sorted(cell.strip("{}") for cell in cells))
        return lambda row, example: labels.label_set(row, example, separator)
    if isinstance(answer, Text):
        return lambda row, _: row.text(PREDICTION) or None
    return labels.one_label


def number_in(row: Row, column: str, text: str, marks: set[str]) -> float | None:
    """The number in a cell. `marks` are the decimal marks of the column's other cells."""
    if class_key(text) in NOTHING:
        return None
    values = sorted(likely_values(text, marks))
    if len(values) > 1:
        raise row.error(
            f"the {column} {quote(text)} could be {values[0]:g} or {values[1]:g}. Write the column "
            "with decimal points, and without thousands separators."
        )
    if not values or abs(values[0]) == float("inf"):
        raise row.error(f"the {column} {quote(text)} is not a number. Correct it, or clear it.")
    return values[0]


class LabelReader:
    """Reads labels by their names, and keeps count of the predictions that name none."""

    def __init__(self, task: Task) -> None:
        self._task, self._goes_by_text = task, has_unseen_letters(task)
        self._by_key = {class_key(label): label for label in task.labels}
        self._strays: list[tuple[Row, Example]] = []
        if task.numbered:
            self._by_key = {str(n): label for n, label in enumerate(task.labels)} | self._by_key
        truths = [[x for x in task.labels if class_key(x) in words] for words in _TRUTHS]
        if len(task.labels) == 2 and all(truths):
            self._by_key |= {
                x: label for (label,), y in zip(truths, _TRUTHS, strict=True) for x in y
            }

    def label(self, text: str, example: Example) -> str | None:
        if self._goes_by_text:  # first, since an option's text may be another's letter
            letters = {words: letter for letter, words in example.fields["options"].items()}
            text = letters.get(text, text)
        if text in (example.labels or self._task.labels):
            return text
        key, options = class_key(text), example.fields.get("options")
        by_key = {class_key(x): x for x in example.labels} if example.labels else self._by_key
        if isinstance(options, dict):
            by_key = {class_key(words): label for label, words in options.items()} | by_key
        if found := by_key.get(key, by_key.get(key.removesuffix("."))):
            return found
        if self._task.suite and key not in NOTHING:
            with suppress(ValueError):
                return str(FILES[self._task.name].label(spelling(text)))
        return None

    def one_label(self, row: Row, example: Example) -> str | None:
        text = row.text(PREDICTION)
        found = self.label(text, example)
        if found is None and class_key(text) not in NOTHING:
            self._strays.append((row, example))
        return found

    def label_set(self, row: Row, example: Example, separator: str) -> tuple[str, ...]:
        """An empty cell is the empty set."""
        cell = row.cells[PREDICTION]
        if isinstance(cell, str) and (whole := self.label(cell, example)):
            return (whole,)
        if (marks := flags(row, PREDICTION)) is not None:
            texts = [text for text, applies in marks.items() if applies]
        elif isinstance(cell, str) and class_key(cell) in (NO_LABELS, "set()"):
            texts = []
        else:
            bare = row.with_cell(PREDICTION, cell.strip("{}")) if isinstance(cell, str) else row
            texts = entries(bare, PREDICTION, separator) or []
        found = {text: self.label(text.strip("'\""), example) for text in texts}
        if strays := [text for text, label in found.items() if label is None]:
            raise self._refusal(row, example, strays[0])
        return tuple(x for x in example.labels or self._task.labels if x in found.values())

    def judge_strays(self, examples: Sequence[Example], given: Sequence[Prediction]) -> list[str]:
        """Warns of classes that the items lack, which a classifier may know and is wrong to give.

        But another spelling of a class that they have would lower the score unfairly.
        """
        if not self._strays:
            return []
        texts = {row.text(PREDICTION): (row, example) for row, example in self._strays[::-1]}
        golds = Counter(example.gold for example in examples if example.gold is not None)
        never_given = golds.keys() - set(given)
        is_open = not self._task.suite and not any("options" in x.fields for x in examples[:1])
        if (
            not is_open
            or len(self._strays) > _FEW_STRAYS * len(examples)
            or any(golds[label] >= _COMMON_CLASS for label in never_given)
        ):
            row, example = self._strays[0]
            raise self._refusal(row, example, row.text(PREDICTION))
        for text, (row, example) in texts.items():
            if self._resembles_a_label(class_key(text)):
                raise self._refusal(row, example, text)
        return [
            f"{self._task.name}: {listing(sorted(texts))} ({counted(len(self._strays), 'row')}) "
            "is none of the task's labels, and is scored as wrong."
        ]

    def _resembles_a_label(self, key: str) -> bool:
        shortened = (x.startswith(key) or key.startswith(x) for x in self._by_key)
        return any(shortened) or bool(get_close_matches(key[:200], self._by_key, 1, cutoff=0.8))

    def _refusal(self, row: Row, example: Example, text: str) -> Exception:
        advice = "Write it as the task does, or clear the cell if there was no answer."
        if not self._task.suite and "options" not in example.fields:
            advice += " If it is one more class, list them all as `labels` in a task file."
        known = listing(example.labels or self._task.labels)
        return row.error(f"the prediction {quote(text)} is not among {known}. {advice}")
