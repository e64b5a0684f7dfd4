"""`run`, `tune` and `demo`."""

import sys
from argparse import Namespace
from dataclasses import replace
from pathlib import Path, PurePath

from promptbench_sg.api.evaluate import prepared, run_settings, tune_settings
from promptbench_sg.api.settings import settle
from promptbench_sg.cli.common import conclude, options_of, show_quote
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.experiment import TUNING_OPTIONS
from promptbench_sg.procedures.base import Settings
from promptbench_sg.runs.catalogue import new_folder, resolved
from promptbench_sg.runs.quote import Quote
from promptbench_sg.runs.run import Run, public_run

DEMO_MODEL = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"
SAMPLE = Path(__file__).parent.parent / "sample"


def _file(args: Namespace) -> Path | None:
    file: Path | None = args.file
    if file and not (file.suffix or resolved(file).exists()):
        raise InputError(f"{file} is no experiment file or run. Lists take commas: -t rte,cb.")
    return file


def _with_folder(settings: Settings) -> Settings:
    """A run from the command line is always saved, by default under a name that says what ran."""
    experiment = settings.experiment
    models = [model.label or PurePath(model.name).name for model in experiment.models]
    tasks = [
        PurePath(task).stem if isinstance(task, str) else task.name for task in experiment.tasks
    ]
    out = settings.execution.out or new_folder(models, tasks, ["tuned"] if settings.tuning else [])
    return replace(settings, execution=replace(settings.execution, out=out))


def _show(outcome: Run | Quote, settings: Settings, args: Namespace) -> int:
    if isinstance(outcome, Quote):
        return show_quote(outcome, args.json, settings.execution.details)
    return conclude(outcome, args.json, settings.execution.details)


def run(args: Namespace) -> int:
    with prepared(options_of(args), _file(args)) as settings:
        return _show(run_settings(_with_folder(settings)), settings, args)


def tune(args: Namespace) -> int:
    options = options_of(args) | options_of(args, TUNING_OPTIONS)
    settings = _with_folder(settle(options, _file(args), tunes=True))
    return _show(tune_settings(settings), settings, args)


def demo(args: Namespace) -> int:
    vars(args).update(models=[DEMO_MODEL], tasks="superglue", shots="0,2", data=SAMPLE)
    stream = sys.stderr if args.json else sys.stdout
    print(
        "This demo runs a small model on a model-written sample in SuperGLUE's layouts.\n"
        "The sample is not SuperGLUE, and its scores mean nothing. The first run downloads the "
        "model (270 MB).\n",
        file=stream,
    )
    # The warnings are all about the sample's size, which was just said.
    finished = public_run(run_settings(_with_folder(settle(options_of(args))))).amended(warnings=())
    status = conclude(finished, args.json)
    print(
        f"\nSee it as a page:\n  pbsg report {finished.path} -o report.html\n"
        "Run the real benchmark (it downloads the data; leave out --limit for all of it):\n"
        f"  pbsg run -m {DEMO_MODEL} -t superglue --shots 0,3 --limit 50",
        file=stream,
    )
    return status
