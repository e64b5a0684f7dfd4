"""Tables and sentences in the terminal. What they hold is always text, never markup."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from promptbench_sg.core.text import printable
from promptbench_sg.report.render.columns import TextColumn, columns_of
from promptbench_sg.report.table import NOTHING, Table

if TYPE_CHECKING:
    from rich.console import Console

_WIDTH_OFF_A_TERMINAL = 200


def console() -> "Console":
    from rich.console import Console

    class PipeableConsole(Console):
        def on_broken_pipe(self) -> None:
            raise BrokenPipeError  # as `print` does. Rich would exit with 1, which is a failed gate

    return PipeableConsole(
        markup=False,
        highlight=False,
        emoji=False,
        width=None if sys.stdout.isatty() else _WIDTH_OFF_A_TERMINAL,
    )


def print_table(table: Table) -> None:
    columns = [
        replace(each, title=_in_one_line(each.title), texts=list(map(_in_one_line, each.texts)))
        for each in columns_of(table)
    ]
    if sys.stdout.isatty():
        _print_styled(table, columns)
    else:
        head, *rows = zip(*([column.title, *column.texts] for column in columns), strict=True)
        widths = [max(map(len, column)) for column in zip(head, *rows, strict=True)]
        printed = [printable(table.title)] if table.title else []
        for row in (head, ["-" * width for width in widths], *rows):
            parts = zip(row, widths, columns, strict=True)
            padded = (x.rjust(w) if c.is_number else x.ljust(w) for x, w, c in parts)
            printed.append("  ".join(padded).rstrip())
        print("\n".join(printed))
    print_wrapped(table.note + "\n" if table.note else "")


def print_wrapped(text: str) -> None:
    """Prints text with its lines broken between words, where a terminal breaks within them."""
    if sys.stdout.isatty():
        console().print(printable(text))
    else:
        print(printable(text))


def _in_one_line(text: str) -> str:
    return "-" if text == NOTHING else printable(text).replace("\n", "\\n")


def _print_styled(table: Table, columns: Sequence[TextColumn]) -> None:
    from rich import box
    from rich.table import Table as RichTable
    from rich.text import Text

    from promptbench_sg.report.render.fitting import panels

    screen = console()

    def wrapped(text: str, width: int) -> str:
        return "\n".join(line.plain.rstrip() for line in Text(text).wrap(screen, width))

    if table.title:
        screen.print(printable(table.title), style="bold")
    for place, panel in enumerate(panels(columns, screen.width)):
        styled = RichTable(
            box=box.SIMPLE_HEAD,
            show_edge=False,
            pad_edge=False,
            collapse_padding=True,
            header_style="dim",
        )
        for each in panel:
            styled.add_column(
                wrapped(each.column.title, each.width),
                justify="right" if each.column.is_number else "left",
                overflow="fold",
                style="bold cyan" if each.column.stands_out else "",
            )
        texts = ([wrapped(text, each.width) for text in each.column.texts] for each in panel)
        for number, row in enumerate(zip(*texts, strict=True)):
            styled.add_row(*row, style="bold" if number >= len(table.rows) else "")
        if place:
            screen.print()
        screen.print(styled)
