"""The page's tables of differences."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from promptbench_sg.compare.comparison import Comparison
from promptbench_sg.compare.findings import Findings
from promptbench_sg.report.html.links import Links
from promptbench_sg.report.html.targets import Targets
from promptbench_sg.report.table import Table
from promptbench_sg.report.tables.differences import cells_table, effects_table

_FEW_ROWS = 12
_MOST_PAIRS_SHOWN = 15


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
    tables = [x for each in filter(None, [found.comparison, *further]) for x in _by(each, links)]
    if found.cells:
        suites_first = sorted(found.cells, key=lambda pair: len(pair.weights) == 1)
        bases = {x.name: p.basis(n) for p in found.cells for n, x in enumerate((p.a, p.b))}
        table = cells_table([found.cells[pair] for pair in suites_first], len(found.cells))
        tables.append(("single settings", table, Targets(links, "", bases, found.cells)))
    return Differences(tables) if tables else None


def _by(found: Comparison, links: Links) -> Iterator[tuple[str, Table, Targets]]:
    """A comparison's table. Of many pairs, those of the leading sides are a table of their own."""
    key, targets = f"by {found.by}", Targets.of(found, links, [*found.headlines, *found.on_tasks])
    effects, leading = found.effects(), {found.leader.name, found.recommended.name}
    others = [each for each in effects if not leading & {each.a, each.b}]
    if len(found.pairs) <= _MOST_PAIRS_SHOWN or not found.is_a_contest or not others:
        yield key, effects_table(effects), targets
        return
    yield key, effects_table([each for each in effects if leading & {each.a, each.b}]), targets
    table = effects_table(others)
    yield f"others {key}", replace(table, title=f"{table.title}: the other pairs"), targets
