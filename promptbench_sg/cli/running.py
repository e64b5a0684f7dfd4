"""`run`, `tune` and `demo`."""

import sys
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from promptbench_sg.api.session import run_settings
from promptbench_sg.api.settings import Settings, settle
from promptbench_sg.cli.common import conclude, new_run_folder, options_of

DEMO_MODEL = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"
SAMPLE = Path(__file__).parent.parent / "sample"


def _settings(args: Namespace) -> Settings:
    settings = settle(options_of(args), getattr(args, "file", None))
    out = settings.execution.out or new_run_folder()
    return replace(settings, execution=replace(settings.execution, out=out))


def run(args: Namespace) -> int:
    return conclude(run_settings(_settings(args)), args.json)


def tune(args: Namespace) -> int:
    from promptbench_sg.api.tune import tune_settings

    return conclude(tune_settings(_settings(args), args.holdout), args.json)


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
