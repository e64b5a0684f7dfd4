"""The page's tables of differences."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from promptbench_sg.compare.comparison import Comparison
from promptbench_sg.compare.findings import Findings
from promptbench_sg.report.html.links import Links
from promptbench_sg.report.html.targets import Targets
from promptbench_sg.report.table import Table
from promptbench_sg.report.tables.differences import cells_table, effects_table

_FEW_ROWS = 12


@dataclass(frozen=True)
class Differences:
    tables: Sequence[tuple[str, Table, Targets]]
    """Each with the key of its fold. The first is shown, and the others open on demand."""

    @property
    def tasks(self) -> Mapping[str, str]:
        """Name -> title, with the headline first."""
        return {row.task: row.fields[0].text for _, table, _ in self.tables for row in table.rows}

    @property
    def are_few(self) -> bool:
        """Whether there are so few rows that every task is shown at the start."""
        return len(self.tables[0][1].rows) <= _FEW_ROWS


def differences(found: Findings, further: Sequence[Comparison], links: Links) -> Differences | None:
    tables = [
        (
            f"by {x.by}",
            effects_table(x.effects()),
            Targets.of(x, links, [*x.headlines, *x.on_tasks]),
        )
        for x in filter(None, [found.comparison, *further])
    ]
    if found.cells:
        suites_first = sorted(found.cells, key=lambda pair: len(pair.weights) == 1)
        bases = {x.name: p.basis(n) for p in found.cells for n, x in enumerate((p.a, p.b))}
        table = cells_table([found.cells[pair] for pair in suites_first], len(found.cells))
        tables.append(("single settings", table, Targets(links, "", bases, found.cells)))
    return Differences(tables) if tables else None
