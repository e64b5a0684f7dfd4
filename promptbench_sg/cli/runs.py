"""`pbsg runs`."""

from argparse import Namespace
from datetime import datetime

from promptbench_sg.cli.common import print_json, tell
from promptbench_sg.core.text import dollars, printable_line
from promptbench_sg.report.render.terminal import print_wrapped
from promptbench_sg.report.table import figure
from promptbench_sg.runs.catalogue import catalogue


def runs(args: Namespace) -> None:
    problems: list[str] = []
    found = catalogue(args.folder, problems)
    if args.json:
        print_json([each.view() for each in found])
    elif not found:
        print(f"There are no runs in {args.folder or 'runs/ or this folder'}.")
    else:
        # One long line would break a run's name, which is there to be copied.
        for each in found:
            score = figure(each.score, 2) + (" (partial)" if each.partial else "")
            if each.best:
                score = f"top score {score}: {each.best}"
            remarks = [
                score,
                "the best so far" if each.best_so_far else None,
                f"spent {dollars(each.cost_usd)}",
                each.note,
                None if each.complete else "incomplete",
            ]
            print(printable_line(each.run))
            what = f"{', '.join(each.models)} on {', '.join(each.tasks)}"
            print_wrapped(f"  {_local_time(each.created)}  {what}")
            if each.edits:
                print_wrapped(printable_line(f"  changed: {'; '.join(each.edits)}"))
            print_wrapped(f"  {'; '.join(filter(None, remarks))}\n")
        print("The first of these is `latest`, and the second `previous`.")
    tell("warning", problems)


def _local_time(created: str | None) -> str:
    try:
        return f"{datetime.fromisoformat(created or '').astimezone():%Y-%m-%d %H:%M}"
    except ValueError:
        return ""
