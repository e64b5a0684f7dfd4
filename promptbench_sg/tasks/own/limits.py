"""Limits on users' files: well above real use, and low enough to refuse a runaway one quickly."""

from promptbench_sg.core.errors import InputError
from promptbench_sg.core.files import MEGABYTE

MAX_FILE_BYTES = 512 * MEGABYTE
MAX_UNPACKED_BYTES = 1024 * MEGABYTE
MAX_ROWS = 2_000_000
MAX_COLUMNS = 2_000
MAX_CELLS = 50_000_000
MAX_NESTING = 50


def check_shape(where: object, rows: int, columns: int) -> None:
    _check_count(where, rows, MAX_ROWS, "rows")
    _check_count(where, columns, MAX_COLUMNS, "columns")
    check_cells(where, rows * columns)


def check_cells(where: object, cells: int) -> None:
    _check_count(where, cells, MAX_CELLS, "cells")


def _check_count(where: object, count: int, limit: int, what: str) -> None:
    if count > limit:
        raise InputError(f"{where}: over the limit of {limit:,} {what}. Use a smaller file.")


def check_unpacked(where: object, size: int) -> None:
    if size > MAX_UNPACKED_BYTES:
        raise InputError(
            f"{where} unpacks to more than the limit of {MAX_UNPACKED_BYTES // MEGABYTE:,} MB. "
            "Use a smaller file."
        )
