"""Task files: what a data file cannot say about itself."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from promptbench_sg.core.errors import InputError, unknown
from promptbench_sg.core.files import read_toml, user_path
from promptbench_sg.core.task import label_key
from promptbench_sg.tasks.own.table import Hints, cell_text, field_names, tidy

SPLITS = ("train", "val", "test")
METRICS = ("accuracy", "f1", "mcc", "em", "pearson", "spearman")
_KEYS = (
    *("name", "description", "data", *SPLITS, "label", "labels", "columns", "choices"),
    *("label_is", "first_index", "range", "group", "id", "metrics", "positive", "template"),
    *("rows", "sheet", "delimiter", "encoding"),
)
_EXCLUSIVE = (
    *(("data", split) for split in SPLITS),
    ("labels", "choices"),
    ("labels", "range"),
    ("choices", "range"),
    ("positive", "range"),
    ("first_index", "label_is"),
)


@dataclass(frozen=True)
class Settings:
    path: Path
    name: str
    files: Mapping[str, Path]
    """Split -> data file."""
    description: str = ""
    label: str = ""
    labels: tuple[str, ...] = ()
    choices: str | tuple[str, ...] = ()
    """One column that holds all of an item's options, or a column for each."""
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
    def choice_columns(self) -> tuple[str, ...]:
        return (self.choices,) if isinstance(self.choices, str) else self.choices

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.path}: {problem}")


def for_data_file(path: Path) -> Settings:
    return Settings(path, path.stem, dict.fromkeys(SPLITS, path))


def read_task_file(path: Path) -> Settings:
    keys = _Keys(path)
    files = {split: keys.file(split) for split in SPLITS if split in keys.values}
    if "data" in keys.values:
        files = dict.fromkeys(SPLITS, keys.file("data"))
    if not files:
        raise InputError(f"{path} names no data file. Set `data`, or `train`, `val` and `test`.")
    one_column = isinstance(keys.values.get("choices"), str)
    return Settings(
        path,
        keys.name(),
        files,
        description=keys.text("description", optional=True),
        label=keys.text("label"),
        labels=keys.texts("labels", at_least=2),
        choices=keys.text("choices") if one_column else keys.columns("choices"),
        label_is=keys.one_of("label_is", ("letter", "text", "column")) or "",
        first_index=keys.one_of("first_index", (0, 1)),
        scale=keys.scale(),
        group=keys.text("group"),
        id=keys.text("id"),
        metrics=keys.metrics(),
        positive=keys.text("positive"),
        template=str(keys.file("template").absolute()) if "template" in keys.values else "",
        hints=Hints(
            columns=keys.columns("columns"),
            rows=keys.text("rows"),
            sheet=keys.text("sheet"),
            delimiter=keys.delimiter(),
            encoding=keys.text("encoding"),
        ),
    )


class _Keys:
    """A task file's values, each checked as it is taken."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.values = read_toml(path)
        for key in self.values:
            if key not in _KEYS:
                raise unknown("key", key, _KEYS, str(path))
        for one, other in _EXCLUSIVE:
            if one in self.values and other in self.values:
                raise InputError(f"{path}: set `{one}` or `{other}`, not both.")
        for key in ("label_is", "first_index"):
            if key in self.values and "choices" not in self.values:
                raise InputError(f"{path}: `{key}` applies only with `choices`.")

    def _wrong(self, key: str, wanted: str) -> InputError:
        return InputError(f"{self.path}: `{key}` must be {wanted}.")

    def text(self, key: str, *, optional: bool = False) -> str:
        text = _as_text(self.values.get(key, ""))
        if text is None or (key in self.values and not text and not optional):
            raise self._wrong(key, "text in quotes, and not empty")
        return text

    def texts(self, key: str, at_least: int) -> tuple[str, ...]:
        if key not in self.values:
            return ()
        values = self.values[key]
        texts = [_as_text(value) or "" for value in values] if isinstance(values, list) else []
        if len(texts) < at_least or not all(texts):
            raise self._wrong(key, f'a list of {at_least} or more names, like ["a", "b"]')
        return tuple(texts)

    def columns(self, key: str) -> tuple[str, ...]:
        columns = self.texts(key, at_least=2)
        field_names(columns, f"{self.path}, `{key}`")
        return columns

    def one_of(self, key: str, allowed: tuple[object, ...]) -> Any:
        value = self.values.get(key)
        if value is not None and not (value in allowed and type(value) is type(allowed[0])):
            raise self._wrong(key, " or ".join(map(repr, allowed)))
        return value

    def name(self) -> str:
        name = self.text("name")
        if not name.isprintable() or {"/", "\\"} & set(name):
            raise self._wrong("name", "one line without slashes")
        return name or self.path.stem

    def file(self, key: str) -> Path:
        written = self.text(key)
        if not written.isprintable():  # "data\test.csv" holds a tab
            raise self._wrong(key, "a path, with / between folders")
        try:
            path = self.path.parent / user_path(written.replace("\\", "/"))
            if path.is_file():
                return path
        except (OSError, RuntimeError):
            path = Path(written)
        raise InputError(
            f"{self.path}: `{key}` names {path}, and there is no such file. Paths are relative "
            "to the task file."
        )

    def scale(self) -> tuple[float, float] | None:
        match self.values.get("range"):
            case None:
                return None
            case [low, high] if _is_number(low) and _is_number(high) and low < high:
                return float(low), float(high)
        raise self._wrong("range", "the lowest and the highest value, like [0, 5]")

    def metrics(self) -> tuple[str, ...]:
        names = tuple(dict.fromkeys(map(label_key, self.texts("metrics", at_least=1))))
        for name in names:
            if name not in METRICS:
                raise unknown("metric", name, METRICS, str(self.path))
        return names

    def delimiter(self) -> str:
        value = self.values.get("delimiter", "")
        value = "\t" if value in ("\\t", "tab") else value
        if not isinstance(value, str) or len(value) > 1 or value in ('"', "\n", "\r", "\0"):
            raise self._wrong("delimiter", 'one character, like ";" or "\\t"')
        return value


def _as_text(value: object) -> str | None:
    """Labels and columns may be called 1 or true, which people write without quotes."""
    is_scalar = isinstance(value, str | bool) or _is_number(value)
    return tidy(cell_text(value)) if is_scalar else None


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) <= sys.float_info.max
