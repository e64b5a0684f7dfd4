"""Users' own data files and task files, as tasks."""

from dataclasses import replace
from pathlib import Path

from promptbench_sg.core.task import Task
from promptbench_sg.tasks.own.assemble import assemble
from promptbench_sg.tasks.own.formats import READERS
from promptbench_sg.tasks.own.settings import for_data_file, read_task_file

__all__ = ["SUFFIXES", "load_task"]

SUFFIXES = frozenset({*READERS, ".toml"})


def load_task(path: Path, label: str | None = None) -> Task:
    """Reads and checks a data file, or a task file and all that it names.

    `label` is the gold column, and overrides a task file's.
    """
    settings = read_task_file(path) if path.suffix.lower() == ".toml" else for_data_file(path)
    return assemble(replace(settings, label=label or settings.label))
