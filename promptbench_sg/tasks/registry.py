"""From the names that users give to tasks."""

from collections.abc import Iterable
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
    return bool(Path(name).suffix)


def find_task(name: str, label: str | None = None) -> Task:
    if name.lower() in BENCHMARKS:
        return BENCHMARKS[name.lower()].as_task()
    if is_file_task(name):
        from promptbench_sg.tasks.own import load_task

        return load_task(user_path(name), label)
    if point := plugins("tasks").get(name):
        task = load_plugin(point)
        if not isinstance(task, Task) or task.load is None:
            raise InputError(f"The plugin {name} must be a Task with a `load` function.")
        return task
    raise unknown("task", name, [*SUITES, *task_names()])


def find_tasks(names: Iterable[str], label: str | None = None) -> list[Task]:
    """Suites stand for their tasks, without the diagnostics."""
    expanded = [
        task
        for name in names
        for task in (suite_tasks(name.lower()) if name.lower() in SUITES else [name])
    ]
    if label and not any(map(is_file_task, expanded)):
        raise InputError("--label names a column of your own data file, and no task here is one.")
    tasks: dict[str, Task] = {}
    for name in dict.fromkeys(name if is_file_task(name) else name.lower() for name in expanded):
        task = find_task(name, label)
        if task.name in tasks:
            raise InputError(
                f"Two tasks are both named {task.name!r}. Rename the file {name}, or set "
                "`name` in a task file."
            )
        tasks[task.name] = task
    return list(tasks.values())
