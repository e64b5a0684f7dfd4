"""`pbsg predict`."""

import sys
from argparse import Namespace

from promptbench_sg.api.predict import predicted
from promptbench_sg.cli import INCOMPLETE
from promptbench_sg.cli.common import print_json, show_quote, tell
from promptbench_sg.cli.rescore import function_named
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.experiment import PREDICTING_OPTIONS
from promptbench_sg.core.text import counted, dollars, printable
from promptbench_sg.labelling.outcome import Labelled
from promptbench_sg.runs.quote import Quote


def predict(args: Namespace) -> int:
    if not (args.output or args.dry_run):
        raise InputError("Name the file to write, as in -o labelled.csv.")
    parser = function_named(args.function) if args.function else None
    options = {name: getattr(args, name, None) for name in ("precision", *PREDICTING_OPTIONS)}
    outcome, _ = predicted(
        args.run, args.file, args.task, args.cell, parser, args.output, args.force, options
    )
    if isinstance(outcome, Quote):
        return show_quote(outcome, args.json)
    if args.json:
        print_json(outcome.view())
    else:
        print(printable(_described(outcome)))
    tell("error", outcome.errors)
    if outcome.complete and not outcome.errors:
        return 0
    print(
        "The rows that are missing have the status failed. Running it again sends only those.",
        file=sys.stderr,
    )
    return INCOMPLETE


def _described(outcome: Labelled) -> str:
    statuses = ", ".join(f"{count:,} {status}" for status, count in outcome.counts.items())
    lines = [f"Wrote {counted(outcome.rows, 'row')} to {outcome.output}: {statuses}."]
    if outcome.threshold is not None and outcome.accepted is not None:
        lines.append(
            f"Accepted: {outcome.accepted:,} ({outcome.accepted / outcome.rows:.0%}), those with "
            f"a confidence of at least {outcome.threshold:.4g}."
        )
    usage = outcome.usage
    lines.append(
        f"{outcome.model}: {counted(usage.count('requests'), 'request')}, "
        f"{usage.count('cache_hits'):,} from the cache. Cost: {dollars(usage.dollars())}."
    )
    if lost := usage.dollars("possibly_billed_usd"):
        lines.append(f"Attempts that brought no reply may cost up to {dollars(lost)} more.")
    return "\n".join(lines)
