"""Users' own data files, task files and rows in memory, as tasks."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from promptbench_sg.core.errors import InputError, unknown
from promptbench_sg.core.task import Task
from promptbench_sg.tasks.own.assemble import assemble
from promptbench_sg.tasks.own.formats.files import DATA_SUFFIXES, read_data_file
from promptbench_sg.tasks.own.formats.memory import from_memory
from promptbench_sg.tasks.own.settings import SPLITS
from promptbench_sg.tasks.own.task_file import for_data_file, for_memory, read_task_file

__all__ = ["SUFFIXES", "load_task", "task_from_rows"]

SUFFIXES = frozenset({*DATA_SUFFIXES, ".toml"})


def load_task(
    path: Path,
    label: str | None = None,
    answer: str | None = None,
    hide: Sequence[str] = (),
    show: Sequence[str] = (),
) -> Task:
    """Reads and checks a data file, or a task file and all that it names.

    `label` is the gold column and `answer` its kind. They override a task file's. `hide` and
    `show` add to its own, and may name columns that this task lacks.
    """
    overrides = {key: value for key, value in {"label": label, "answer": answer}.items() if value}
    read_settings = read_task_file if path.suffix.lower() == ".toml" else for_data_file
    settings = replace(read_settings(path, overrides), also_hide=(*hide,), also_show=(*show,))
    return assemble(settings, read_data_file)


def task_from_rows(
    data: Any,
    name: str,
    settings: Mapping[str, Any] | None = None,
    hide: Sequence[str] = (),
    show: Sequence[str] = (),
) -> Task:
    """A task from rows in memory.

    `data` is a list of dicts or an Arrow table, or a mapping from splits to either.

    `settings` has the keys of a task file. One whose value is None is left out. `hide` and `show`
    are as for `load_task`.
    """
    by_split = {}
    if isinstance(data, Mapping):
        by_split = {"val" if key == "validation" else key: rows for key, rows in data.items()}
        if not by_split:
            raise InputError(f"{name} has no rows of data.")
        if stray := [str(split) for split in by_split if split not in SPLITS]:
            raise unknown("split", stray[0], SPLITS, name)
    values = {key: value for key, value in (settings or {}).items() if value is not None}
    checked = for_memory(name, [split for split in SPLITS if split in by_split], values)
    checked = replace(checked, also_hide=(*hide,), also_show=(*show,))
    held = {part.path: by_split.get(split, data) for split, part in checked.parts.items()}
    return assemble(checked, lambda path, hints: from_memory(held[path], path, hints))
