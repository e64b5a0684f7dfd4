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
    run = score_predictions(args.predictions, args.name, args.metric, options)
    # Logs may be of unrelated tasks, whose scores the standings alone would not show.
    standings, rows = run.figures.verdict.standings, run.figures.results
    shown = {(each.model, task) for each in standings for task in each.tasks}
    has_more = any((row.cell.model, row.task) not in shown for row in rows)
    return conclude(run, args.json, bool(args.details) or (bool(standings) and has_more))
