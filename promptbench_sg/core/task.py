"""Tasks and their examples."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from promptbench_sg.core.answers import Answer, Classes, Number, OwnChoices
from promptbench_sg.core.record import Gold as Gold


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

    def __post_init__(self) -> None:
        if not self.group:
            object.__setattr__(self, "group", self.id)
        if not self.cluster:
            object.__setattr__(self, "cluster", self.group)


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

    @property
    def answer(self) -> Answer:
        """The kind of answer that it asks for."""
        if self.scale:
            return Number(*self.scale)
        return Classes(self.labels) if self.labels else OwnChoices()

    def is_scored_like(self, other: "Task") -> bool:
        return (self.metrics, self.scale) == (other.metrics, other.scale)
