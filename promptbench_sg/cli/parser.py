"""Parsing a command line, with errors in the product's words. `commands` declares what there is."""

import argparse
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NoReturn

from promptbench_sg.core.errors import InputError, unknown
from promptbench_sg.core.experiment import COMPARING_OPTIONS, OPTIONS, TUNING_OPTIONS
from promptbench_sg.core.options import Option, flag_of, switch

_OF_COMMANDS = {
    "json": Option(None, switch, None, "print JSON, and nothing else"),
    "force": Option(None, switch, None, "let -o replace a file that we did not write"),
}


class Parser(argparse.ArgumentParser):
    """An argument parser that lists its arguments and commands, which argparse does not show."""

    def __init__(self, **settings: Any) -> None:
        layout = partial(argparse.RawDescriptionHelpFormatter, max_help_position=30)
        # An abbreviation that works today would break when a similar flag is added.
        super().__init__(allow_abbrev=False, formatter_class=layout, **settings)
        self.arguments: list[argparse.Action] = []
        self.commands: dict[str, Parser] = {}
        self._below: Any = None

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See {self.prog} --help.")

    def command(self, name: str, summary: str, *options: str) -> "Parser":
        """Add a command. The function of its name, in the module of that name, carries it out."""
        if self._below is None:
            metavar = "ACTION" if " " in self.prog else "COMMAND"
            self._below = self.add_subparsers(
                prog=self.prog, dest=metavar.lower(), metavar=metavar, required=True
            )
        parser: Parser = self._below.add_parser(name, help=summary, description=summary)
        parser.set_defaults(parser=parser)
        parser.options(*options)
        self.commands[name] = parser
        return parser

    def add(self, *names: str, group: Any = None, **shape: Any) -> None:
        if "choices" in shape:
            shape["type"] = _one_of(names[-1].lstrip("-"), shape["choices"])
        self.arguments.append((group or self).add_argument(*names, **shape))

    def options(self, *names: str, group: Any = None) -> None:
        """Add options by name: those that `core.experiment` declares, and `json` and `force`."""
        for name in names:
            option = (OPTIONS | TUNING_OPTIONS | COMPARING_OPTIONS | _OF_COMMANDS)[name]
            shape: dict[str, Any] = {"action": "store_true"}
            if option.metavar:
                repeatable = option.repeatable or option.metavar == "LIST"
                shape = {"action": "append" if repeatable else "store", "metavar": option.metavar}
            flags = filter(None, [option.short_flag, flag_of(name)])
            default = False if name in _OF_COMMANDS else None
            self.add(*flags, group=group, dest=name, default=default, help=option.help, **shape)

    def list_commands_as(self, text: str | None) -> None:
        """Show this text in place of argparse's own list of commands, or else that list again."""
        self.description, self._below.help = text, argparse.SUPPRESS if text else None

    def every_command(self) -> Iterator["Parser"]:
        for parser in self.commands.values():
            yield from parser.every_command() if parser.commands else [parser]

    def parse(self, arguments: Sequence[str]) -> argparse.Namespace:
        own, passed_on = list(arguments) or ["--help"], []
        if "--" in own and own[0] in ("run", "tune"):
            own, passed_on = own[: own.index("--")], own[own.index("--") + 1 :]
        self._check_commands(own)
        args, extra = self.parse_known_args(own)
        if flag := next((word.partition("=")[0] for word in extra if word.startswith("-")), None):
            known = (flag for each in args.parser.arguments for flag in each.option_strings)
            raise unknown("option", flag, known)
        if extra:
            args.parser.error(f"unexpected argument {extra[0]!r}; lists take commas, no spaces")
        if passed_on:
            args.serve_args = passed_on
        return args

    def _check_commands(self, words: Sequence[str]) -> None:
        if self.commands and words and not words[0].startswith("-"):
            if words[0] not in self.commands:
                raise unknown("action" if " " in self.prog else "command", words[0], self.commands)
            self.commands[words[0]]._check_commands(words[1:])


def _one_of(what: str, choices: Sequence[str]) -> Callable[[str], str]:
    def read(value: str) -> str:
        if value not in choices:
            raise unknown(what, value, choices)
        return value

    return read
