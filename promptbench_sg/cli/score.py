"""`pbsg score`."""

from argparse import Namespace

from promptbench_sg.api.score import score_predictions
from promptbench_sg.cli.common import (
    conclude,
    options_of,
)
from promptbench_sg.runs.catalogue import new_folder


def score(args: Namespace) -> int:
    options = {
        "out": new_folder([args.name or args.predictions.stem], ["scored"]),
        **options_of(args),
    }
    return conclude(score_predictions(args.predictions, args.name, options), args.json)
