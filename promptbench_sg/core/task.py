"""Tasks and their examples."""

from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from promptbench_sg.core.answers import Answer, Classes, Number, OwnChoices
from promptbench_sg.core.gold import Gold as Gold
from promptbench_sg.core.open_answers import (
    CommaNumber,
    ExactNumber,
    Formula,
    LabelSet,
    MostlyNumber,
    Sentence,
    Text,
)

Kind = Literal[
    "", "text", "sentence", "mostly_number", "exact_number", "comma_number", "math", "labels"
]
"""The kinds of answer that a task's labels and scale do not tell."""
_FREE_ANSWERS = {
    "text": Text,
    "sentence": Sentence,
    "mostly_number": MostlyNumber,
    "exact_number": ExactNumber,
    "comma_number": CommaNumber,
    "math": Formula,
}


def label_key(label: object) -> str:
    """The form in which users' labels are matched: without regard to case or outer spaces."""
    return str(label).strip().casefold()


@dataclass(frozen=True, slots=True)
class Example:
    """One item. Templates see `fields` and `labels`, and neither may give the gold away."""

    id: str
    fields: Mapping[str, Any]
    gold: Gold = None
    labels: tuple[str, ...] = ()
    """This item's own labels, where they vary by item. Otherwise the task's apply."""
    group: str = ""
    """Items that are scored together, and so sampled together. Default: the item alone."""
    cluster: str = ""
    """Items that are not independent, and so resampled together. Default: the group."""
    categories: tuple[str, ...] = ()
    hidden: Mapping[str, Any] | None = None
    """The columns that no template may see. Results can still be sliced by them."""

    def __post_init__(self) -> None:
        if not self.group:
            object.__setattr__(self, "group", self.id)
        if not self.cluster:
            object.__setattr__(self, "cluster", self.group)


def content_key(example: Example, ignored: Container[str] = ()) -> object:
    """Equal for items that differ only in case, spacing, or the order of their options."""
    key: list[object] = []
    for name in sorted(example.fields):
        if name not in ignored:
            value = example.fields[name]
            are_options = name == "options" and isinstance(value, dict)
            key.append(
                frozenset(map(_squeezed, value.values())) if are_options else _squeezed(value)
            )
    return tuple(key) or id(example)


def _squeezed(value: object) -> str:
    return "".join(str(value).casefold().split())


@dataclass(frozen=True, slots=True)
class Leak:
    """Something in the items from which their gold can be told."""

    path: tuple[str, ...]
    """A field, and the keys inside it."""
    sentence: str
    certain: bool


@dataclass(frozen=True, slots=True)
class Split:
    """The examples of one split, in file order. The sequence may parse them only on access."""

    examples: Sequence[Example]
    sha256: str = ""
    partial: bool = False
    """Not the complete official split."""
    shared_with: tuple[str, ...] = ()
    """Other split names that stand for these very examples, as when a task has one file."""
    warnings: tuple[str, ...] = ()
    """What the user should know about the data. Shown before anything is spent."""
    leaks: tuple[Leak, ...] = ()
    """They matter only under a template that shows the field."""
    identifiers: tuple[str, ...] = ()
    """The fields, such as ids, in which an item may differ from its duplicate."""


@dataclass(frozen=True, slots=True)
class RowLayout:
    """How the rows of a user's table became items, so that new rows can become items alike."""

    fields: tuple[str, ...]
    """Those that templates get."""
    label: str = ""
    columns: tuple[str, ...] = ()
    encoding: str = ""
    choices: str | tuple[str, ...] = ()
    separator: str = ""
    """These five are the task file's keys."""
    taken_out: tuple[str, ...] = ()
    """The names with dots, whose values leave their objects."""
    opened: tuple[str, ...] = ()
    """The columns whose objects are spread over columns of their own."""
    lettered: bool = False
    """The options carry letters of their own, which are taken off."""
    shuffled: bool = False
    """The options are put in a seeded order."""


@dataclass(frozen=True, slots=True)
class Task:
    name: str
    metrics: tuple[str, ...]
    """The task's score is the mean of these."""
    labels: tuple[str, ...] = ()
    """Empty for a numeric task, and where labels vary by item."""
    scale: tuple[float, float] | None = None
    """The ends of a numeric target."""
    positive: str | None = None
    """The class whose F1 is reported. Without one, `f1` is the mean over classes."""
    suite: str | None = None
    diagnostic: bool = False
    """Has one split, and stays out of its suite's score."""
    description: str = ""
    text_fields: tuple[str, ...] = ()
    """The fields that calibration blanks out. Default: every text field."""
    family: str = ""
    """The folder of its templates. Default: the task's name."""
    shots_from: str = ""
    """The task whose training split supplies the shots. Default: this one."""
    template: str = ""
    """The name or path of the template to use when none is asked for."""
    plain_template: str = ""
    """The source text of a template named `plain`, for tasks that ship no files."""
    load: Callable[[str, Path | None], Split] | None = field(default=None, compare=False)
    """(`train`, `val` or `test`; the `--data` folder) -> that split. None in a stored run."""
    load_changed: Callable[[str, Path], Sequence[Example]] | None = field(
        default=None, compare=False, kw_only=True
    )
    """(a split; a user's file of changed items) -> those, under the ids of their originals."""
    kind: Kind = ""
    numbered: bool = False
    """The data writes its labels as 0, 1, 2, and so may a template's `choices`."""
    gold_column: str = ""
    """In a user's data, the name of the column, or of the key inside it, that holds the gold."""
    lacks: tuple[str, ...] = ()
    """The names in --hide and --show that are no column here. Another task may have them."""
    layout: RowLayout | None = None
    """Of a user's data."""

    @property
    def answer(self) -> Answer:
        """The kind of answer that it asks for."""
        column = self.gold_column
        if self.kind == "labels":
            return LabelSet(self.labels, self.numbered, gold_column=column)
        if self.kind:
            return _FREE_ANSWERS[self.kind](gold_column=column)
        if self.scale:
            return Number(*self.scale, gold_column=column)
        if self.labels:
            return Classes(self.labels, self.numbered, gold_column=column)
        return OwnChoices(gold_column=column)

    def is_scored_like(self, other: "Task") -> bool:
        return (self.metrics, self.scale, self.kind) == (other.metrics, other.scale, other.kind)
