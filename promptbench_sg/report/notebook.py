"""How a run and a comparison look in a notebook."""

from typing import Any

from promptbench_sg.compare.findings import Findings
from promptbench_sg.core.text import dollars
from promptbench_sg.report.render.notebook import paragraphs, table_html
from promptbench_sg.report.tables.closer import closer_tables
from promptbench_sg.report.tables.differences import cells_table, effects_table
from promptbench_sg.report.tables.prices import price_tables
from promptbench_sg.report.tables.scores import score_tables
from promptbench_sg.report.tables.standings import standings_table
from promptbench_sg.runs.run import Run
from promptbench_sg.runs.verdict import Verdict


def run_html(run: Run) -> str:
    figures, usage = run.figures, run.figures.usage
    tables = price_tables(run.quote, details=True) if run.quote else score_tables(run)
    notes = [*(f"Error: {text}" for text in figures.errors), *figures.warnings]
    if usage.models:
        notes.append(
            f"Requests sent: {usage.count('requests'):,}. From the cache: "
            f"{usage.count('cache_hits'):,}. Cost: {dollars(usage.dollars())}."
        )
    return _verdict(figures.verdict) + "".join(map(table_html, tables)) + paragraphs(notes)


class ComparisonDict(dict[str, Any]):
    """What `compare` returns: a plain dict, which a notebook shows as tables."""

    _html = ""

    @classmethod
    def of(cls, found: Findings) -> "ComparisonDict":
        effects, cells = found.verdict.effects, found.cells.values()
        pairs = effects_table(effects) if effects else cells_table(cells, len(cells))
        shown = cls(found.view())
        shown._html = (
            _verdict(found.verdict)
            + (table_html(pairs) if pairs.rows else "")
            + paragraphs(found.warnings)
        )
        return shown

    def _repr_html_(self) -> str:
        return self._html


def _verdict(verdict: Verdict) -> str:
    tables = [standings_table(verdict)] if verdict.standings else []
    tables += closer_tables(verdict)
    return paragraphs(verdict.conclusion) + "".join(map(table_html, tables))
