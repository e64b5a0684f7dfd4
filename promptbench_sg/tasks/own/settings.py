"""What a data file cannot say about itself."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from promptbench_sg.core.errors import InputError
from promptbench_sg.core.patterns import UserPattern
from promptbench_sg.tasks.own.table import Hints, field_name

SPLITS = ("train", "val", "test")


@dataclass(frozen=True)
class Part:
    """Where the rows of a split are."""

    path: Path
    rows: str = ""
    sheet: str = ""
    label_file: Path | None = None

    def __str__(self) -> str:
        return f"{self.path} ({inside})" if (inside := self.rows or self.sheet) else str(self.path)


@dataclass(frozen=True)
class Settings:
    path: Path
    name: str
    parts: Mapping[str, Part]
    """By split."""
    description: str = ""
    label: str = ""
    answer: str = ""
    """Empty if the user has not said. A column that seems to hold no classes is then refused."""
    labels: tuple[str, ...] = ()
    class_names: tuple[str, ...] = ()
    missing: tuple[str, ...] | None = None
    """None if the user has not said."""
    pattern: UserPattern | None = None
    separator: str = ""
    hide: tuple[str, ...] = ()
    show: tuple[str, ...] = ()
    also_hide: tuple[str, ...] = ()
    also_show: tuple[str, ...] = ()
    """These two come from the run, and override the others. Not every task need have them."""
    choices: str | tuple[str, ...] = ()
    """One column that holds all of an item's options, or a column for each."""
    lettered: bool = False
    """The options carry letters of their own. No key sets this, as the data shows it."""
    label_is: str = ""
    first_index: int | None = None
    scale: tuple[float, float] | None = None
    group: str = ""
    id: str = ""
    metrics: tuple[str, ...] = ()
    positive: str = ""
    template: str = ""
    hints: Hints = field(default_factory=Hints)

    @property
    def label_field(self) -> str:
        return field_name(self.label) or "label"

    @property
    def choice_columns(self) -> tuple[str, ...]:
        return (self.choices,) if isinstance(self.choices, str) else self.choices

    @cached_property
    def choice_fields(self) -> tuple[str, ...]:
        return tuple(map(field_name, self.choice_columns))

    @property
    def gold_is_an_option(self) -> bool:
        """The label column holds the right option, and the other `choices` the wrong ones."""
        return self.label_field in self.choice_fields and len(self.choice_fields) > 1

    @property
    def named_columns(self) -> list[str]:
        """The columns with a job other than being shown or being the label."""
        return [name for name in (self.id, self.group, *self.choice_columns) if name]

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.path}: {problem}")
