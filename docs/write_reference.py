"""Rewrites the tables of reference.md from the declarations. A test holds them true."""

import argparse
import inspect
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import promptbench_sg
from promptbench_sg.analysis.metrics import METRICS
from promptbench_sg.cli.commands import build
from promptbench_sg.cli.parser import Parser
from promptbench_sg.core.cell import AXES
from promptbench_sg.core.experiment import GROUPS, OPTIONS
from promptbench_sg.core.options import flag_of

PAGE = Path(__file__).with_name("reference.md")
Row = Sequence[str]


def table(header: Row, rows: Iterable[Row]) -> str:
    lines = [
        "| " + " | ".join(x.replace("|", r"\|") for x in row) + " |" for row in (header, *rows)
    ]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def argument(action: argparse.Action) -> str:
    value = (
        "|".join(action.choices) if action.choices else str(action.metavar or action.dest).upper()
    )
    if action.option_strings:
        return ", ".join(action.option_strings) + ("" if action.nargs == 0 else f" {value}")
    return {"?": f"[{value}]", "*": f"[{value}...]", "+": f"{value}..."}.get(
        str(action.nargs), value
    )


def command_row(parser: Parser) -> Row:
    positional = [argument(each) for each in parser.arguments if not each.option_strings]
    return f"`{' '.join([parser.prog, *positional])}`", parser.description or ""


def flag_rows(parsers: Iterable[Parser]) -> Iterator[Row]:
    """A flag that several commands share has one row."""
    commands = defaultdict(list)
    for parser in parsers:
        for action in parser.arguments:
            shared = action.dest in OPTIONS and action.help == OPTIONS[action.dest].help
            if action.option_strings and action.dest not in ("help", "json") and not shared:
                name = parser.prog.removeprefix("pbsg ")
                commands[f"`{argument(action)}`", action.help or ""].append(f"`{name}`")
    return ((", ".join(names), *flag) for flag, names in commands.items())


def option_rows() -> Iterator[Row]:
    for group in GROUPS:
        for name, option in OPTIONS.items():
            if option.group == group:
                flags = ", ".join(filter(None, [option.short_flag, flag_of(name)]))
                yield f"`{' '.join(filter(None, [flags, option.metavar]))}`", option.help


def python_rows() -> Iterator[Row]:
    run = promptbench_sg.Run
    functions = {name: getattr(promptbench_sg, name) for name in promptbench_sg.__all__}
    functions |= {f"Run.{name}": getattr(run, name) for name in ("rows", "items", "save")}
    for name, function in functions.items():
        if inspect.isfunction(function):
            taken = inspect.signature(function).parameters.values()
            plain = [each.replace(annotation=each.empty) for each in taken if each.name != "self"]
            opening = (inspect.getdoc(function) or "").partition("\n")[0]
            yield f"`{name}{inspect.Signature(plain)}`", opening


def tables() -> dict[str, str]:
    every = list(build().every_command())
    return {
        "commands": table(("Command", "Does"), map(command_row, every)),
        "options": table(("Option", "Meaning"), option_rows()),
        "flags": table(("Command", "Flag", "Meaning"), flag_rows(every)),
        "axes": table(
            ("Axis", "Set by", "Role"),
            ((f"`{name}`", f"`{flag_of(axis.option)}`", axis.role) for name, axis in AXES.items()),
        ),
        "metrics": table(
            ("Metric", "Meaning", "Range"),
            ((f"`{m.name}`", m.meaning, "{} to {}".format(*m.range)) for m in METRICS.values()),
        ),
        "python": table(("Function", "Does"), python_rows()),
    }


def rewritten(page: str) -> str:
    for name, text in tables().items():
        marked = re.compile(rf"(<!-- generated: {name} -->\n)(?:\|.*\n)*")
        page, found = marked.subn(lambda match, text=text: f"{match[1]}{text}\n", page)
        assert found == 1, f"reference.md needs one mark for {name}"
    return page


if __name__ == "__main__":
    PAGE.write_text(rewritten(PAGE.read_text()))
