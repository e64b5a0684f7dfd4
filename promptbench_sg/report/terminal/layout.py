"""TEMPORARY"""

from collections.abc import Sequence

from promptbench_sg.report.render import terminal
from promptbench_sg.report.table import Table


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]], note: str = "") -> None:
    terminal.print_table(Table.of_texts(header, rows, note=note))
