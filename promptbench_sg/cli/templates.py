"""`templates`."""

from argparse import Namespace
from typing import Any

from promptbench_sg.api.templates import check_templates, list_templates
from promptbench_sg.cli import BAD_INPUT
from promptbench_sg.cli.common import options_of, print_json, tell
from promptbench_sg.report.render.terminal import print_table
from promptbench_sg.report.table import Table


def templates(args: Namespace) -> int:
    options = options_of(args) | ({"template": args.files} if args.files else {})
    if args.action == "check":
        return _check(options, args.json)
    names, warnings = list_templates(options)
    if args.json:
        print_json(names)
    else:
        table = Table.of_texts(
            ["task", "templates"],
            [[task, ", ".join(each)] for task, each in names.items()],
            note="" if "template" in options else "SuperGLUE's tasks also have --template panel.",
        )
        print_table(table)
    tell("warning", warnings)
    return 0


def _check(options: dict[str, Any], as_json: bool) -> int:
    rows, warnings = check_templates(options)
    if as_json:
        print_json(rows)
    else:
        table = Table.of_texts(
            ["task", "template", ">items", ">shortest", ">median", ">longest", "result"],
            [
                [
                    row["task"],
                    row["template"],
                    *(f"{n:,}" for n in [row["items"], *(row["characters"] or [0, 0, 0])]),
                    "fails" if row["problems"] else "ok",
                ]
                for row in rows
            ],
            note="Lengths are characters, without shots. A token is about four.",
        )
        print_table(table)
    problems = [problem for row in rows for problem in row["problems"]]
    tell("warning", warnings)
    tell("error", problems)
    return BAD_INPUT if problems else 0
