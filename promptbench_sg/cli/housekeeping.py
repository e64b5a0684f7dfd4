"""`pack`, `runs` and `completion`."""

from argparse import Action, ArgumentParser, Namespace
from collections.abc import Iterator
from datetime import datetime

from promptbench_sg.cli.common import print_json, tell
from promptbench_sg.core.files import user_path
from promptbench_sg.core.text import counted, dollars, listed, printable_line


def pack(args: Namespace) -> None:
    from promptbench_sg.api.pack import own_files, write_pack
    from promptbench_sg.runs.run import load_run
    from promptbench_sg.store.outputs import check_output
    from promptbench_sg.store.pack import is_our_pack

    run = load_run(args.run)
    check_output(args.output, is_our_pack, args.force)
    count = write_pack(run, args.output, args.cache and user_path(args.cache), args.with_data)
    print(f"Wrote {args.output}, with {counted(count, 'response')}.")
    print(f"Repeat it with: pbsg run {args.output} --offline")
    files = [user_path(name).name for name in own_files(run.manifest.experiment or {})]
    if files and not args.with_data:
        tell("warning", [f"It needs {listed(files)} beside it. --with-data puts your data in."])


def runs(args: Namespace) -> None:
    from promptbench_sg.report.terminal.layout import points, print_wrapped
    from promptbench_sg.runs.catalogue import catalogue

    problems: list[str] = []
    found = list(catalogue(args.folder, problems))
    if args.json:
        print_json([each.view() for each in found])
    elif not found:
        print(f"There are no runs in {args.folder or 'runs/ or this folder'}.")
    else:
        # One long line would break a run's name, which is there to be copied.
        for each in found:
            score = points(each.score) + (" (partial)" if each.partial else "")
            if each.best:
                score = f"best {score}, by {each.best}"
            remarks = [
                score,
                f"spent {dollars(each.cost_usd)}",
                each.note,
                None if each.complete else "incomplete",
            ]
            print(printable_line(each.run))
            what = f"{', '.join(each.models)} on {', '.join(each.tasks)}"
            print_wrapped(f"  {_local_time(each.created)}  {what}")
            print_wrapped(f"  {'; '.join(filter(None, remarks))}\n")
        print("The first of these is `latest`.")
    tell("warning", problems)


def _local_time(created: str | None) -> str:
    try:
        return f"{datetime.fromisoformat(created or '').astimezone():%Y-%m-%d %H:%M}"
    except ValueError:
        return ""


def completion(args: Namespace) -> None:
    import shtab

    from promptbench_sg.cli.parser import build
    from promptbench_sg.core.suites import SUITES
    from promptbench_sg.tasks.registry import BENCHMARKS

    parser = build()
    for action in _actions(parser):
        if action.metavar in ("FILE", "FILE.zip", "PATH", "RUN", "DIR", "TEMPLATE"):
            action.complete = shtab.FILE  # type: ignore[attr-defined]
        elif action.dest == "tasks":
            action.choices = [*SUITES, *BENCHMARKS]
    print(shtab.complete(parser, args.shell))


def _actions(parser: ArgumentParser) -> Iterator[Action]:
    for action in parser._actions:
        yield action
        for command in action.choices.values() if isinstance(action.choices, dict) else ():
            yield from _actions(command)
