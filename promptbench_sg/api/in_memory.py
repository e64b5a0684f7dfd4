"""Tasks that a program holds as objects: data frames, lists of dicts and Hub data sets.

They are recognised by what they can do, so that none of their libraries has to be installed.
"""

import os
from collections.abc import Mapping
from typing import Any

from promptbench_sg.core.errors import InputError
from promptbench_sg.core.experiment import read_options
from promptbench_sg.core.task import Task

_SPLITS = ("train", "val", "validation", "dev", "test")
_DEFAULT_NAME = "data"


def with_tasks_read(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options, with each task that is held in memory read and checked."""
    given = options.get("tasks")
    is_list = isinstance(given, list | tuple) and not _is_rows(given)
    listed: list[Any] = list(given) if is_list and given is not None else [given]
    held = [position for position, each in enumerate(listed) if _is_held(each)]
    for number, position in enumerate(held, 1):
        name = _DEFAULT_NAME if len(held) == 1 else f"{_DEFAULT_NAME}{number}"
        listed[position] = _task(listed[position], name, options)
    names = [listed[position].name for position in held]
    if len(set(names)) < len(names):
        raise InputError(f"Two tasks are both named {max(names, key=names.count)!r}.")
    return {**options, "tasks": listed} if held else dict(options)


def _is_held(value: Any) -> bool:
    return isinstance(value, Mapping) or _is_table(value) or _is_rows(value)


def _is_table(value: Any) -> bool:
    return hasattr(value, "columns") or hasattr(value, "features")


def _is_rows(value: Any) -> bool:
    """A list of dicts, unlike a list of tasks that are each described by a dict."""
    if not (isinstance(value, list | tuple) and value):
        return False
    return all(isinstance(row, Mapping) for row in value) and not _describes_task(value[0])


def _describes_task(value: Mapping[str, Any]) -> bool:
    return any(_is_table(rows) or _is_rows(rows) for rows in map(value.get, ("data", *_SPLITS)))


def _task(given: Any, name: str, options: Mapping[str, Any]) -> Task:
    """A dict has the keys of a task file, with rows where that has the names of files."""
    from promptbench_sg.planning.material import columns_to_hide
    from promptbench_sg.tasks.own import task_from_rows

    keys: dict[str, Any] = dict(given) if isinstance(given, Mapping) else {"data": given}
    data: Any = keys.pop("data", None)
    splits: dict[str, Any] = {split: keys.pop(split) for split in _SPLITS if split in keys}
    if isinstance(data, Mapping) and not splits:
        splits, data = {**data}, None
    elif splits and (others := [key for key, value in keys.items() if _is_table(value)]):
        raise InputError(
            f"The split {others[0]!r} is none of train, validation and test. Say which to use, "
            f"as in {{'train': data['train'], 'val': data[{others[0]!r}]}}."
        )
    if data is None and splits.keys() == {"train"}:  # what load_dataset makes of a single file
        data = splits.pop("train")
    if (data is None) == (not splits):
        raise InputError(
            "A task in a dict needs its rows, under `data` or else under `train`, `val` and "
            "`test`, as in {'name': 'reviews', 'data': frame}."
        )
    keys |= {key: options[key] for key in ("label", "answer") if options.get(key)}
    rows = {"val" if split == "dev" else split: plain_rows(each) for split, each in splits.items()}
    read = read_options({key: options.get(key) for key in ("hide", "show", "rationales")})
    hide = columns_to_hide(read.get("hide", ()), read.get("rationales"))
    name = str(keys.pop("name", name))
    return task_from_rows(rows or plain_rows(data), name, keys, hide, read.get("show", ()))


def plain_rows(data: Any) -> Any:
    """The rows as an Arrow table or a list of dicts, which are what their reader takes."""
    if isinstance(data, str | os.PathLike):
        raise InputError(f"A task in a dict holds rows. For the file {data}, write a task file.")
    if hasattr(data, "features"):
        if not hasattr(data, "__len__"):
            raise InputError("A streamed data set has no fixed rows. Pass list(data.take(N)).")
        # Its `data` would ignore a select() or a shuffle(), and a cast may not be in the schema.
        return data.with_format("arrow")[:].replace_schema_metadata(
            data.features.arrow_schema.metadata
        )
    if hasattr(data, "to_dicts"):  # polars
        return data.to_dicts()
    if hasattr(data, "iloc") and hasattr(data, "columns"):  # pandas
        if not data.columns.is_unique:
            twice = data.columns[data.columns.duplicated()][0]
            raise InputError(f"The data frame has two columns named {twice!r}.")
        return data.astype(object).where(data.notna(), None).to_dict("records")
    return data
