"""A run's results in the terminal."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from promptbench_sg.core.cell import AXES
from promptbench_sg.core.text import dollars, printable
from promptbench_sg.report.render.terminal import print_table, print_wrapped
from promptbench_sg.report.table import Table
from promptbench_sg.report.tables.scores import score_tables, votes_table
from promptbench_sg.report.terminal.comparison import print_verdict
from promptbench_sg.report.terminal.tuning import print_races, print_tuning_outcome
from promptbench_sg.runs.run import Run
from promptbench_sg.runs.summary import Change, Summary
from promptbench_sg.runs.usage import Usage

_CHANGES_SHOWN = 20


def print_run(run: Run, details: bool = False) -> None:
    summary, verdict = run.figures, run.figures.verdict
    print_races(summary)
    if details or not verdict.effects:
        for table in score_tables(run):
            print_table(table)
        _print_best(summary)
    if votes := votes_table(summary):
        print_table(votes)
    print_verdict(verdict, details)
    if verdict.effects and not details:
        print("--details has every setting's scores, and every pair's test.")
    print_tuning_outcome(summary)
    if summary.changes is not None:
        _print_changes(summary.changes)
    _print_usage(summary.usage)
    if run.path:
        print(f"Saved in {printable(str(run.path))}")


def _print_best(summary: Summary) -> None:
    methods = [AXES[name] for name in ("form", "scoring", "repeat")]
    settings = defaultdict(set)
    for row in summary.results:
        if row.score is not None:
            settings[row.cell.model, row.task].add(replace(row.cell.without(methods), details=""))
    if any(len(each) > 1 for each in settings.values()):
        print_wrapped(
            "Reporting the best of these cells would be optimistic: it would be chosen on the "
            "items it is scored on.\n"
            "pbsg compare tests the differences, and pbsg tune chooses fairly.\n"
        )


def _print_changes(changes: Sequence[Change]) -> None:
    columns = ("cell", "task", "id", "gold", "before", "after")
    if changes:
        rows = ([str(getattr(c, key)) for key in columns] for c in changes[:_CHANGES_SHOWN])
        print_table(Table.of_texts(columns, rows))
    rest = " All are listed in summary.json." if len(changes) > _CHANGES_SHOWN else ""
    print(f"{len(changes):,} items changed.{rest}")


def _print_usage(usage: Usage) -> None:
    for row in usage.models:
        line = f"{row.model}: {row.requests:,} requests, {row.cache_hits:,} from the cache"
        if row.requests:
            kinds = {
                "from the prompt cache": row.cache_read_tokens,
                "written to it": row.cache_write_tokens,
                "reasoning": row.reasoning_tokens,
            }
            detail = ", ".join(f"{count:,} {kind}" for kind, count in kinds.items() if count)
            line += f"; {row.input_tokens:,} tokens in, {row.output_tokens:,} out"
            line += f" ({detail})" if detail else ""
        if row.cost_usd != 0 or row.saved_usd != 0:
            line += f". Spent: {dollars(row.cost_usd)}"
            line += f". Saved by the cache: {dollars(row.saved_usd)}"
        if row.possibly_billed_usd:
            line += f". Lost attempts may add up to {dollars(row.possibly_billed_usd)}"
        print_wrapped(line + ".")
    if len(usage.models) > 1 and usage.dollars() != 0:
        print(f"Spent in all: {dollars(usage.dollars())}.")
