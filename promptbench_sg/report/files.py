"""`pbsg report`: some runs as a page, as tables or methods for a paper, or as CSV."""

from collections.abc import Sequence
from dataclasses import replace

from promptbench_sg.compare.findings import compare_runs
from promptbench_sg.core.experiment import Comparing
from promptbench_sg.report import csv_file
from promptbench_sg.report.methods import is_a_methods_file, methods_text
from promptbench_sg.report.render import latex, markdown
from promptbench_sg.report.sheet import sheet_of
from promptbench_sg.report.tables.closer import robustness_table, slice_tables, thresholds_table
from promptbench_sg.report.tables.paper import paper_tables
from promptbench_sg.report.tables.standings import standings_table
from promptbench_sg.runs.run import Run
from promptbench_sg.store.outputs import looks_like

IS_OURS = {
    "html": looks_like(rb"<!doctype html>\n(.*\n){1,9}<title>.* promptbench-sg</title>"),
    "csv": looks_like(csv_file.OUTPUT),
    "md": looks_like(markdown.OUTPUT),
    "latex": looks_like(latex.OUTPUT),
    "methods": is_a_methods_file,
}


def report_text(runs: Sequence[Run], format: str, how: Comparing, suffix: str = "") -> str:
    """A paper's tables open with the standings if an option of `compare` asks a question.

    `suffix` is that of the file that the text is for.
    """
    if format == "html":
        from promptbench_sg.report.html import render_html

        return render_html(runs, how)
    if format == "methods":
        return methods_text(runs, how, suffix)
    if format == "csv":
        return csv_file.as_csv(sheet_of(runs, every_cell=True))
    found = compare_runs(runs, how, "none")
    tables, verdict = paper_tables(runs, found.comparison, how.details), found.verdict
    if replace(how, details=False) != Comparing() and verdict.standings:
        tables.insert(0, replace(standings_table(verdict), note=" ".join(verdict.conclusion)))
    tables += slice_tables(verdict, details=True)
    for table in filter(None, [thresholds_table(verdict), robustness_table(verdict, how.details)]):
        tables.append(replace(table, note=table.note.partition(" --details")[0]))
    return "\n".join(map(markdown.markdown if format == "md" else latex.latex, tables))
