"""From the names that users give to tasks."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from promptbench_sg.core.errors import InputError, unknown
from promptbench_sg.core.files import user_path
from promptbench_sg.core.plugins import load_plugin, plugins
from promptbench_sg.core.suites import SUITES, suite_tasks
from promptbench_sg.core.task import Task
from promptbench_sg.tasks import glue, superglue

BENCHMARKS = {each.task.name: each for each in (*superglue.BENCHMARKS, *glue.BENCHMARKS)}


def task_names() -> list[str]:
    return [*BENCHMARKS, *plugins("tasks")]


def is_file_task(name: str) -> bool:
    """A file with no suffix counts if it is written as a path, or is there and names no task."""
    if Path(name).suffix or os.path.dirname(name):
        return True
    is_known = name.lower() in BENCHMARKS or name.lower() in SUITES
    return not is_known and os.path.isfile(name) and name not in plugins("tasks")


def find_task(
    name: str,
    label: str | None = None,
    answer: str | None = None,
    hide: Sequence[str] = (),
    show: Sequence[str] = (),
) -> Task:
    if name.lower() in BENCHMARKS:
        return BENCHMARKS[name.lower()].as_task()
    if is_file_task(name):
        from promptbench_sg.tasks.own import load_task

        return load_task(user_path(name), label, answer, hide, show)
    if point := plugins("tasks").get(name):
        task = load_plugin(point)
        if not isinstance(task, Task) or task.load is None:
            raise InputError(f"The plugin {name} must be a Task with a `load` function.")
        return task
    raise unknown("task", name, [*SUITES, *task_names()])


def find_tasks(
    names: Iterable[str | Task],
    label: str | None = None,
    answer: str | None = None,
    hide: Sequence[str] = (),
    show: Sequence[str] = (),
) -> list[Task]:
    """Suites stand for their tasks, without the diagnostics. A `Task` stands for itself."""
    wanted: dict[object, str | Task] = {}
    for name in names:
        if isinstance(name, Task) or is_file_task(name):
            wanted[id(name) if isinstance(name, Task) else name] = name
        else:
            members = suite_tasks(name.lower()) if name.lower() in SUITES else [name.lower()]
            wanted |= {member: member for member in members}
    if not any(isinstance(each, Task) or is_file_task(each) for each in wanted.values()):
        if label:
            raise InputError(
                "--label names a column of your own data file, and no task here is one."
            )
        if answer:
            raise InputError(
                "--answer is the kind of gold in your own data file, and no task is one."
            )
    tasks: dict[str, Task] = {}
    for each in wanted.values():
        task = each if isinstance(each, Task) else find_task(each, label, answer, hide, show)
        if task.name in tasks:
            raise InputError(
                f"Two tasks are both named {task.name!r}. Rename the file "
                f"{task.name if isinstance(each, Task) else each}, or set `name` in a task file."
            )
        tasks[task.name] = task
    return list(tasks.values())
