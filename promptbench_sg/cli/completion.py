"""`pbsg completion`."""

from argparse import Namespace

import shtab

from promptbench_sg.cli.commands import build
from promptbench_sg.core.suites import SUITES
from promptbench_sg.tasks.registry import BENCHMARKS


def completion(args: Namespace) -> None:
    parser = build()
    parser.list_commands_as(None)  # shtab skips what the help hides
    for action in (each for command in parser.every_command() for each in command.arguments):
        if action.metavar in ("FILE", "FILE.zip", "PATH", "RUN", "DIR", "TEMPLATE"):
            action.complete = shtab.FILE  # type: ignore[attr-defined]
        elif action.dest == "tasks":
            action.choices = [*SUITES, *BENCHMARKS]
    print(shtab.complete(parser, args.shell))
