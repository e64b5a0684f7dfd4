"""`run`, `tune` and `demo`."""

import sys
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from promptbench_sg.api.evaluate import run_settings
from promptbench_sg.api.session import saved
from promptbench_sg.api.settings import Settings, settle
from promptbench_sg.cli.common import conclude, new_run_folder, options_of
from promptbench_sg.core.errors import InputError

DEMO_MODEL = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"
SAMPLE = Path(__file__).parent.parent / "sample"


def _settings(args: Namespace) -> Settings:
    file = getattr(args, "file", None)
    if file and not (file.suffix or file.exists()):
        raise InputError(f"{file} is no experiment file or run. Lists take commas: -t rte,cb.")
    settings = settle(options_of(args), file)
    out = settings.execution.out or new_run_folder()
    return replace(settings, execution=replace(settings.execution, out=out))


def run(args: Namespace) -> int:
    return conclude(run_settings(_settings(args)), args.json)


def tune(args: Namespace) -> int:
    from promptbench_sg.api.tune import tuned_run

    settings = _settings(args)
    return conclude(saved(tuned_run(settings, args.holdout), settings.execution.out), args.json)


def demo(args: Namespace) -> int:
    vars(args).update(models=[DEMO_MODEL], tasks="superglue", shots="0,2", data=SAMPLE)
    stream = sys.stderr if args.json else sys.stdout
    print(
        "This demo runs a small model on a model-written sample in SuperGLUE's layouts.\n"
        "The sample is not SuperGLUE, and its scores mean nothing. The first run downloads the "
        "model (270 MB).\n",
        file=stream,
    )
    finished = run_settings(_settings(args))
    finished.summary["warnings"] = []  # all about the sample's size, which was just said
    status = conclude(finished, args.json)
    print(
        f"\nSee it as a page:\n  pbsg report {finished.path} -o report.html\n"
        "Run the real benchmark (it downloads the data; leave out --limit for all of it):\n"
        f"  pbsg run -m {DEMO_MODEL} -t superglue --shots 0,3 --limit 50",
        file=stream,
    )
    return status
