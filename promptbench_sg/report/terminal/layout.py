"""Tables and numbers for the terminal. Cells are always text, never markup."""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from promptbench_sg.core.text import printable

if TYPE_CHECKING:
    from rich.console import Console

_WIDTH_OFF_A_TERMINAL = 200


def console() -> "Console":
    from rich.console import Console

    return Console(
        markup=False,
        highlight=False,
        emoji=False,
        width=None if sys.stdout.isatty() else _WIDTH_OFF_A_TERMINAL,
    )


def print_table(
    header: Sequence[str],
    rows: Sequence[Sequence[str]],
    title: str = "",
    note: str = "",
    total: bool = False,
) -> None:
    """A heading that starts with `>` aligns its column right. `total` sets the last row off."""
    right = [name.startswith(">") for name in header]
    names = [name.removeprefix(">") for name in header]
    cells = [[printable(cell).replace("\n", "\\n") for cell in row] for row in rows]
    if sys.stdout.isatty():
        _print_styled(names, right, cells, printable(title), total)
    else:
        widths = [max(map(len, column)) for column in zip(names, *cells, strict=True)]
        lines = [printable(title)] if title else []
        for row in (names, ["-" * width for width in widths], *cells):
            parts = zip(row, widths, right, strict=True)
            lines.append("  ".join(c.rjust(w) if r else c.ljust(w) for c, w, r in parts).rstrip())
        print("\n".join(lines))
    print_wrapped(note + "\n" if note else "")


def print_wrapped(text: str) -> None:
    """A terminal would break its lines within words."""
    if sys.stdout.isatty():
        console().print(printable(text))
    else:
        print(printable(text))


def _print_styled(
    names: Sequence[str],
    right: Sequence[bool],
    cells: Sequence[Sequence[str]],
    title: str,
    total: bool,
) -> None:
    from rich import box
    from rich.table import Table

    table = Table(
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
        collapse_padding=True,
        header_style="dim",
    )
    for name, is_number in zip(names, right, strict=True):
        style = "bold cyan" if name in ("score", "difference") else ""
        table.add_column(
            name,
            justify="right" if is_number else "left",
            no_wrap=is_number,
            overflow="fold",
            style=style,
        )
    for number, row in enumerate(cells, 1):
        table.add_row(*row, style="bold" if total and number == len(cells) else "")
    if title:
        console().print(title, style="bold")
    console().print(table)


def points(value: float | None, signed: bool = False) -> str:
    return "-" if value is None else f"{value:{'+' if signed else ''}.2f}"


def span(interval: Sequence[float] | None) -> str:
    return "-" if interval is None else f"{interval[0]:.1f} to {interval[1]:.1f}"


def p_value(value: float | None) -> str:
    return "-" if value is None else "<0.001" if value < 0.001 else f"{value:.3f}"
