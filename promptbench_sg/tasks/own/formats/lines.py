"""The lines of a CSV file or a sheet, before it is known which of them is the header."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from promptbench_sg.tasks.own.limits import check_shape
from promptbench_sg.tasks.own.table import Hints


@dataclass(frozen=True, slots=True)
class Line:
    number: int
    cells: list[str]
    after_gap: bool = False

    @property
    def extent(self) -> int:
        return max((count for count, cell in enumerate(self.cells, 1) if cell.strip()), default=0)

    @property
    def filled(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)


def filled_lines(lines: Iterable[Line], hints: Hints, source: str) -> Iterator[Line]:
    after_gap = False
    for count, line in enumerate(lines, 1):
        check_shape(f"{source} {line.number}", 1 if hints.to_label else count, len(line.cells))
        is_empty = not any(map(str.strip, line.cells))
        if not is_empty:
            yield Line(line.number, line.cells, after_gap)
        after_gap = is_empty
