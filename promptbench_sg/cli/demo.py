"""`pbsg demo`."""

import sys
from argparse import Namespace
from pathlib import Path

from promptbench_sg.api.evaluate import run_settings
from promptbench_sg.api.settings import settle
from promptbench_sg.cli.common import conclude, options_of
from promptbench_sg.cli.run import with_folder
from promptbench_sg.runs.run import public_run

DEMO_MODEL = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"
SAMPLE = Path(__file__).parent.parent / "sample"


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
    finished = public_run(run_settings(with_folder(settle(options_of(args))))).amended(warnings=())
    status = conclude(finished, args.json)
    print(
        f"\nSee it as a page:\n  pbsg report {finished.path} -o report.html\n"
        "Run the real benchmark (it downloads the data; leave out --limit for all of it):\n"
        f"  pbsg run -m {DEMO_MODEL} -t superglue --shots 0,3 --limit 50",
        file=stream,
    )
    return status
