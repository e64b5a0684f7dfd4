"""`pbsg submit`."""

from argparse import Namespace

from promptbench_sg.cli.common import (
    tell,
)
from promptbench_sg.report.submission import is_submission, write_submission
from promptbench_sg.runs.run import load_run
from promptbench_sg.store.outputs import check_output


def submit(args: Namespace) -> None:
    check_output(args.output, is_submission, args.force)
    written = write_submission(
        load_run(args.run), args.output, args.allow_partial, args.cell, args.suite
    )
    print("\n".join(written.lines))
    tell("warning", written.warnings)
