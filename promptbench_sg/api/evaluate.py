"""Running an experiment from Python."""

from pathlib import Path
from typing import Unpack

from promptbench_sg.api.options import Models, Options, PathLike, Tasks
from promptbench_sg.api.session import run_settings
from promptbench_sg.api.settings import settle
from promptbench_sg.runs.run import Run


def evaluate(models: Models, tasks: Tasks, **options: Unpack[Options]) -> Run:
    """Evaluate every model on every task, as `pbsg run` does.

    The run is saved only if `out` is given. Bad input raises InputError before any request. Failed
    requests raise nothing: they leave `run.complete` false, and `run.summary["errors"]` says why.
    """
    return run_settings(settle({"models": models, "tasks": tasks, **options}))


def run_experiment(path: PathLike, **options: Unpack[Options]) -> Run:
    """Run an experiment file, or repeat a run from its folder. Options override the file."""
    return run_settings(settle(options, Path(path).expanduser()))
