"""Tables and sentences in the terminal. What they hold is always text, never markup."""

import sys
from collections.abc import Sequence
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
    columns = columns_of(table)
    lines = zip(*([column.title, *column.texts] for column in columns), strict=True)
    head, *rows = ([_in_one_line(text) for text in line] for line in lines)
    if sys.stdout.isatty():
        _print_styled(table, columns, head, rows)
    else:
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


def _print_styled(
    table: Table, columns: Sequence[TextColumn], head: Sequence[str], rows: Sequence[Sequence[str]]
) -> None:
    from rich import box
    from rich.table import Table as RichTable

    styled = RichTable(
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
        collapse_padding=True,
        header_style="dim",
    )
    for title, column in zip(head, columns, strict=True):
        styled.add_column(
            title,
            justify="right" if column.is_number else "left",
            no_wrap=column.is_number,
            overflow="fold",
            style="bold cyan" if column.stands_out else "",
        )
    for number, row in enumerate(rows):
        styled.add_row(*row, style="bold" if number >= len(table.rows) else "")
    if table.title:
        console().print(printable(table.title), style="bold")
    console().print(styled)
