"""`pbsg run`."""

from argparse import Namespace
from dataclasses import replace
from pathlib import Path, PurePath

from promptbench_sg.api.evaluate import prepared, run_settings
from promptbench_sg.cli.common import conclude, options_of, show_quote
from promptbench_sg.compare.last_edit import last_edit
from promptbench_sg.core.errors import InputError
from promptbench_sg.procedures.base import Settings
from promptbench_sg.report.render.terminal import print_wrapped
from promptbench_sg.runs.catalogue import new_folder, resolved
from promptbench_sg.runs.quote import Quote
from promptbench_sg.runs.run import Run


def file_of(args: Namespace) -> Path | None:
    file: Path | None = args.file
    if file and not (file.suffix or resolved(file).exists()):
        raise InputError(f"{file} is no experiment file or run. Lists take commas: -t rte,cb.")
    return file


def with_folder(settings: Settings) -> Settings:
    """A run from the command line is always saved, by default under a name that says what ran."""
    experiment = settings.experiment
    models = [model.label or PurePath(model.name).name for model in experiment.models]
    tasks = [
        PurePath(task).stem if isinstance(task, str) else task.name for task in experiment.tasks
    ]
    out = settings.execution.out or new_folder(models, tasks, ["tuned"] if settings.tuning else [])
    return replace(settings, execution=replace(settings.execution, out=out))


def show_outcome(outcome: Run | Quote, settings: Settings, args: Namespace) -> int:
    if isinstance(outcome, Quote):
        return show_quote(outcome, args.json, settings.execution.details)
    return conclude(outcome, args.json, settings.execution.details, bool(settings.packed))


def run(args: Namespace) -> int:
    with prepared(options_of(args), file_of(args)) as settings:
        outcome = run_settings(with_folder(settings))
    status = show_outcome(outcome, settings, args)
    if isinstance(outcome, Run) and not args.json and (edit := last_edit(outcome)):
        print_wrapped(edit.sentence())
    return status
