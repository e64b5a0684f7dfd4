"""A run's results in the terminal."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from promptbench_sg.core.cell import AXES, cell_names
from promptbench_sg.core.text import counted, dollars, printable
from promptbench_sg.report.render.terminal import print_table, print_wrapped
from promptbench_sg.report.table import NOTHING, Table
from promptbench_sg.report.tables.scores import score_tables, votes_table
from promptbench_sg.report.terminal.tuning import print_races, print_tuning_outcome
from promptbench_sg.runs.edits import in_words
from promptbench_sg.runs.run import Run
from promptbench_sg.runs.summary import ChangedPrediction, Summary
from promptbench_sg.runs.usage import Usage
from promptbench_sg.runs.verdict import Verdict

_CHANGES_SHOWN = 20


def print_run(run: Run, details: bool = False) -> None:
    summary, verdict = run.figures, run.figures.verdict
    print_races(summary)
    if details:
        _print_any_verdict(verdict, details)
    if details or not verdict.effects:
        for table in score_tables(run):
            print_table(table)
        _print_best(summary)
    if votes := votes_table(summary):
        print_table(votes)
    if not details:
        _print_any_verdict(verdict, details)
    if verdict.effects and not details:
        print("--details has every setting's scores, and every pair's test.")
    print_tuning_outcome(summary)
    if summary.changes is not None:
        _print_changes(summary.changes, summary)
    _print_usage(summary.usage, details)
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
            "Reporting the best of these settings would be optimistic: it would be chosen on the "
            "items it is scored on.\n"
            "pbsg compare tests the differences, and pbsg tune chooses fairly.\n"
        )


def _print_changes(changes: Sequence[ChangedPrediction], summary: Summary) -> None:
    cells = list(dict.fromkeys(row.cell for row in (*summary.results, *summary.perturbed)))
    names = {cell.id: name for cell, name in zip(cells, cell_names(cells), strict=True)}
    columns = ("task", "id", "gold", "before", "after")
    if changes:
        rows = (
            [
                names.get(each.cell, each.model),
                *(in_words(getattr(each, x)) or NOTHING for x in columns),
            ]
            for each in changes[:_CHANGES_SHOWN]
        )
        print_table(Table.of_texts(("setting", *columns), rows))
    rest = " All are listed in summary.json." if len(changes) > _CHANGES_SHOWN else ""
    print(f"{counted(len(changes), 'item')} changed.{rest}")


def _print_usage(usage: Usage, details: bool) -> None:
    """Several models share one line, so that the verdict stays in view."""
    if details or len(usage.models) == 1:
        for row in usage.models:
            print_wrapped(_usage_line(row.model, Usage((row,)), in_full=True))
    if len(usage.models) > 1:
        print_wrapped(_usage_line(f"{len(usage.models)} models", usage, in_full=False))


def _usage_line(name: str, usage: Usage, in_full: bool) -> str:
    count = usage.count
    line = (
        f"{name}: {counted(count('requests'), 'request')}, {count('cache_hits'):,} from the cache"
    )
    if count("input_tokens") or count("output_tokens"):
        kinds = {
            "from the prompt cache": count("cache_read_tokens"),
            "written to it": count("cache_write_tokens"),
            "reasoning": count("reasoning_tokens"),
        }
        detail = ", ".join(f"{tokens:,} {kind}" for kind, tokens in kinds.items() if tokens)
        line += f"; {count('input_tokens'):,} tokens in, {count('output_tokens'):,} out"
        line += f" ({detail})" if detail and in_full else ""
    if usage.dollars() != 0 or usage.dollars("saved_usd") != 0:
        line += f". Spent: {dollars(usage.dollars())}"
        line += f". Saved by the cache: {dollars(usage.dollars('saved_usd'))}"
    if possibly := usage.dollars("possibly_billed_usd"):
        line += f". Lost attempts may add up to {dollars(possibly)}"
    return line + "."


def _print_any_verdict(verdict: Verdict, details: bool) -> None:
    if verdict != Verdict():
        from promptbench_sg.report.terminal.comparison import print_verdict  # slow to import

        print_verdict(verdict, details)
