"""`pbsg compare`."""

from argparse import Namespace

from promptbench_sg.api.compare import findings
from promptbench_sg.cli.common import comparing, print_json, status_of, tell
from promptbench_sg.report.terminal.comparison import print_findings


def compare(args: Namespace) -> int:
    how = comparing(args)
    found = findings(args.runs, how, args.json)
    if args.json:
        print_json(found.view())
    else:
        print_findings(found, how.details)
    tell("warning", found.warnings)
    return status_of(found.gate)
