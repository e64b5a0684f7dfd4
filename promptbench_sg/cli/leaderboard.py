"""`pbsg leaderboard`."""

from argparse import Namespace

from promptbench_sg.cli.common import (
    print_json,
)
from promptbench_sg.report.leaderboard import boards
from promptbench_sg.report.render.terminal import console
from promptbench_sg.report.terminal.leaderboard import print_leaderboard
from promptbench_sg.runs.run import load_run


def leaderboard(args: Namespace) -> None:
    board = boards(list(map(load_run, args.runs)), args.kind)
    if args.json:
        print_json(board)
    else:
        print_leaderboard(board, console())
