"""Reading a task file's keys, or the same keys from a program."""

import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from promptbench_sg.core.errors import InputError, unknown
from promptbench_sg.core.files import read_toml, user_path
from promptbench_sg.core.patterns import UserPattern
from promptbench_sg.core.task import label_key
from promptbench_sg.tasks.own.settings import SPLITS, Part, Settings
from promptbench_sg.tasks.own.table import Hints, cell_text, field_names, tidy

_ANSWERS = ("class", "number", "text", "math", "labels")
_FILE_KEYS = ("data", *SPLITS, "rows", "sheet", "delimiter", "encoding")
_KEYS = (
    *("name", "description", "label", "label_file", "answer", "labels", "class_names", "missing"),
    *("pattern", "separator", "columns", "hide", "show", "choices", "label_is", "first_index"),
    *("range", "group", "id", "metrics", "positive", "template", *_FILE_KEYS),
)
_EXCLUSIVE = (
    *(("data", split) for split in SPLITS),
    ("labels", "choices"),
    ("labels", "range"),
    ("labels", "class_names"),
    ("choices", "range"),
    ("positive", "range"),
    ("first_index", "label_is"),
)
_ANSWERS_THAT_TAKE = {
    "labels": ("class", "labels"),
    "class_names": ("class", "labels"),
    "choices": ("class", "labels"),
    "positive": ("class",),
    "range": ("number",),
    "separator": ("text", "math", "labels"),
}


def for_data_file(path: Path, overrides: Mapping[str, Any]) -> Settings:
    return _settings(_Keys(path, overrides), dict.fromkeys(SPLITS, Part(path)))


def for_memory(name: str, splits: Iterable[str], values: Mapping[str, Any]) -> Settings:
    """The settings for rows in memory. Without `splits`, one table serves for all of them."""
    if stray := [key for key in _FILE_KEYS if key in values]:
        raise InputError(f"{name}: `{stray[0]}` applies only to data in a file.")
    keys = _Keys(Path(name), {**values, "name": name})
    paths = {split: Path(f"{name} ({split})") for split in splits}
    return _settings(keys, keys.parts(paths or dict.fromkeys(SPLITS, keys.path)))


def read_task_file(path: Path, overrides: Mapping[str, Any]) -> Settings:
    keys = _Keys(path, read_toml(path) | dict(overrides))
    files = {split: keys.file(split) for split in SPLITS if split in keys.values}
    if "data" in keys.values:
        files = dict.fromkeys(keys.splits_inside() or SPLITS, keys.file("data"))
    if not files:
        raise InputError(f"{path} names no data file. Set `data`, or `train`, `val` and `test`.")
    return _settings(keys, keys.parts(files))


def _settings(keys: "_Keys", parts: Mapping[str, Part]) -> Settings:
    one_column = isinstance(keys.values.get("choices"), str)
    return Settings(
        keys.path,
        keys.name(),
        parts,
        description=keys.text("description", optional=True),
        label=keys.text("label"),
        answer=keys.answer(),
        labels=keys.texts("labels", at_least=2),
        class_names=keys.texts("class_names", at_least=2),
        missing=keys.any_texts("missing") if "missing" in keys.values else None,
        pattern=keys.pattern(),
        separator=keys.separator(),
        hide=keys.any_texts("hide"),
        show=keys.any_texts("show"),
        choices=keys.text("choices") if one_column else keys.columns("choices", at_least=2),
        label_is=keys.one_of("label_is", ("letter", "text", "column")) or "",
        first_index=keys.one_of("first_index", (0, 1)),
        scale=keys.scale(),
        group=keys.text("group"),
        id=keys.text("id"),
        metrics=tuple(dict.fromkeys(map(label_key, keys.texts("metrics", at_least=1)))),
        positive=keys.text("positive"),
        template=str(keys.file("template").absolute()) if "template" in keys.values else "",
        hints=Hints(
            columns=keys.columns("columns", at_least=1),
            delimiter=keys.delimiter(),
            encoding=keys.text("encoding"),
        ),
    )


class _Keys:
    """A task file's values, each checked as it is taken."""

    def __init__(self, path: Path, values: Mapping[str, Any]) -> None:
        self.path = path
        self.values = values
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
        texts = (
            [_as_text(value) or "" for value in values] if isinstance(values, list | tuple) else []
        )
        if len(texts) < at_least or not all(texts):
            raise self._wrong(key, f'a list of {at_least} or more names, like ["a", "b"]')
        return tuple(texts)

    def any_texts(self, key: str) -> tuple[str, ...]:
        """One, or a list, which may be empty."""
        values = self.values.get(key, [])
        texts = list(map(_as_text, values if isinstance(values, list | tuple) else [values]))
        if None in texts:
            raise self._wrong(key, 'a list of names, like ["a", "b"]')
        return tuple(filter(None, texts))

    def answer(self) -> str:
        answer = self.one_of("answer", _ANSWERS) or ("number" if "range" in self.values else "")
        for key, answers in _ANSWERS_THAT_TAKE.items():
            lists_distractors = key == "separator" and "choices" in self.values
            if key in self.values and (answer or "class") not in answers and not lists_distractors:
                wanted = " or ".join(f'"{each}"' for each in answers)
                raise InputError(f"{self.path}: `{key}` applies only where `answer` is {wanted}.")
        return answer

    def pattern(self) -> UserPattern | None:
        if "pattern" not in self.values:
            return None
        if not isinstance(self.values["pattern"], str):
            raise self._wrong("pattern", "a regular expression, like '#### (.+)'")
        try:
            return UserPattern(self.values["pattern"])
        except InputError as error:
            raise InputError(f"{self.path}, `pattern`: {error}") from None

    def separator(self) -> str:
        value = self.values.get("separator", "")
        if not isinstance(value, str):
            raise self._wrong("separator", 'text, like "|"')
        return value

    def splits_inside(self) -> list[str]:
        """The splits that one file holds under different keys or in different sheets."""
        tables = [
            each for key in ("rows", "sheet") if isinstance(each := self.values.get(key), dict)
        ]
        return [split for split in SPLITS if any(split in table for table in tables)]

    def parts(self, files: Mapping[str, Path]) -> dict[str, Part]:
        parts = {}
        for split, path in files.items():
            keys = _Keys(self.path, self._of_split(split, files))
            label_file = keys.file("label_file") if "label_file" in keys.values else None
            parts[split] = Part(path, keys.text("rows"), keys.text("sheet"), label_file)
        labels = self.values.get("label_file")
        if labels and not isinstance(labels, dict) and len(set(parts.values())) > 1:
            raise self._wrong("label_file", 'one for each split, like {train = "a", val = "b"}')
        return parts

    def _of_split(self, split: str, known: Iterable[str]) -> dict[str, Any]:
        """The keys that take either one value, or a table with a value for each split."""
        values = {}
        for key in self.values.keys() & {"rows", "sheet", "label_file"}:
            table = self.values[key]
            if not isinstance(table, dict):
                values[key] = table
            elif stray := [name for name in table if name not in known]:
                raise unknown("split", stray[0], known, f"{self.path}, `{key}`")
            elif split in table:
                values[key] = table[split]
        return values

    def columns(self, key: str, at_least: int) -> tuple[str, ...]:
        columns = self.texts(key, at_least)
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
