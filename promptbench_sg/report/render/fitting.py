"""A table's columns made to fit a terminal, with no figure cut short."""

from collections.abc import Sequence
from dataclasses import dataclass

from rich.cells import cell_len

from promptbench_sg.report.render.columns import TextColumn

_GUTTER = 2


@dataclass(eq=False)
class Fitted:
    column: TextColumn
    width: int
    unwrapped: int
    """The width at which only its title has to wrap."""
    least: int
    """The width at which its words are still whole."""


def panels(columns: Sequence[TextColumn], room: int) -> list[list[Fitted]]:
    """Columns that do not fit go on in another panel, beside the rows' names again."""
    measured = [_measured(column, room) for column in columns]
    if _across([each.least for each in measured]) <= room:
        return [_squeezed(measured, room)]
    names = _naming_the_rows(columns)
    found = [list(columns[:names])]
    for group in _with_their_intervals(columns[names:]):
        widths = [_measured(column, room).unwrapped for column in (*found[-1], *group)]
        if found[-1][names:] and _across(widths) > room:
            found.append(list(columns[:names]))
        found[-1] += group
    return [_squeezed([_measured(column, room) for column in each], room) for each in found]


def _measured(column: TextColumn, room: int) -> Fitted:
    def longest_word(*texts: str) -> int:
        return min(max(map(cell_len, " ".join(texts).split()), default=1), room // 3)

    widest = max(map(cell_len, column.texts), default=0)
    unwrapped = max(widest, longest_word(column.title))
    least = unwrapped if column.is_number else longest_word(column.title, *column.texts)
    return Fitted(column, max(unwrapped, cell_len(column.title)), unwrapped, least)


def _across(widths: Sequence[int]) -> int:
    return sum(widths) + _GUTTER * (len(widths) - 1)


def _squeezed(panel: list[Fitted], room: int) -> list[Fitted]:
    """Titles wrap first, then texts, and last of all words."""
    for _ in range(_across([each.width for each in panel]) - room):
        giving = (
            [each for each in panel if each.width > each.unwrapped]
            or [each for each in panel if each.width > each.least]
            or [each for each in panel if each.width > 1 and not each.column.is_number]
        )
        if giving:
            max(giving, key=lambda each: each.width).width -= 1
    return panel


def _naming_the_rows(columns: Sequence[TextColumn]) -> int:
    """How many columns do: those up to the first figure that follows a text."""
    kinds = [column.is_number for column in columns]
    return next((n for n in range(1, len(kinds)) if kinds[n] and not kinds[n - 1]), 1)


def _with_their_intervals(columns: Sequence[TextColumn]) -> list[list[TextColumn]]:
    groups: list[list[TextColumn]] = []
    for column in columns:
        if groups and groups[-1][-1].stands_out:
            groups[-1].append(column)
        else:
            groups.append([column])
    return groups
