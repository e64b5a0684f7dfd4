"""A run's results in the terminal."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from promptbench_sg.analysis.spread import Spread
from promptbench_sg.core.cell import AXES, Cell, differing_axes
from promptbench_sg.core.suites import SUITE_TITLES
from promptbench_sg.core.text import dollars, printable
from promptbench_sg.report.terminal.layout import points, print_table, print_wrapped, span
from promptbench_sg.report.terminal.standings import print_effects, print_standings
from promptbench_sg.report.terminal.tuning import print_races, print_tuning_outcome
from promptbench_sg.report.terminal.votes import print_votes
from promptbench_sg.runs.run import Run
from promptbench_sg.runs.summary import Change, ScoreRow, SuiteRow, Summary
from promptbench_sg.runs.usage import Usage

_CELLS_SHOWN_IN_FULL = 8
_CHANGES_SHOWN = 20
_IN_EVERY_DESCRIPTION = ("model", "template", "shots", "seed", "sampler", "scoring", "form")


def print_run(run: Run, details: bool = False) -> None:
    summary = run.figures
    print_races(summary)
    if summary.effects:
        print_standings(summary.standings, summary.effects, summary.conclusion)
    print_votes(summary)
    if summary.effects and details:
        print_effects(summary.effects)
    if details or not summary.effects:
        _print_cells(run)
    else:
        print("--details has every cell's scores, and every pair's test.")
    print_tuning_outcome(summary)
    if summary.changes is not None:
        _print_changes(summary.changes)
    _print_usage(summary.usage)
    if run.path:
        print(f"Saved in {printable(str(run.path))}")


def _print_cells(run: Run) -> None:
    summary = run.figures
    cells: dict[Cell, list[ScoreRow]] = defaultdict(list)
    for row in summary.results:
        cells[row.cell].append(row)
    if len(cells) <= _CELLS_SHOWN_IN_FULL:
        for cell, rows in cells.items():
            _print_cell(rows, [suite for suite in summary.suites if suite.cell == cell])
    else:
        _print_grid(run)
    _print_spread(summary)
    _print_best(summary)


def describe(cell: Cell) -> str:
    if cell.scoring is None:
        return f"{cell.model}: predictions made elsewhere"
    parts = [cell.template, f"{cell.shots}-shot", f"{cell.scoring} scoring", f"{cell.form} form"]
    if cell.shots or cell.seed:
        parts[1] += f" ({cell.sampler}, seed {cell.seed})"
    parts += [
        axis.describe(cell.level(axis))
        for name, axis in AXES.items()
        if name not in _IN_EVERY_DESCRIPTION and cell.level(axis) != axis.default
    ]
    return f"{cell.model}: {', '.join(parts)}"


def _remarks(row: ScoreRow) -> str:
    remarks = ["partial"] if row.partial else []
    for kind, count in row.counts.items():
        if count:
            remarks.append(f"{count} failed or not sent" if kind == "failed" else f"{count} {kind}")
    if not (row.n_scored or row.counts["failed"]):
        remarks.append("no labels")
    return ", ".join(remarks)


def _print_cell(rows: Sequence[ScoreRow], suites: Sequence[SuiteRow]) -> None:
    header = ["task", ">n", ">score", ">95% interval", ">majority", ">ece", "metrics", ""]
    lines = [
        [
            row.task,
            f"{row.n_scored or row.n:,}",
            points(row.score),
            span(row.ci95),
            points(row.baseline),
            points(row.ece),
            ", ".join(f"{name} {points(value)}" for name, value in row.metrics.items()),
            _remarks(row),
        ]
        for row in rows
    ]
    for suite in suites:
        figures = [SUITE_TITLES[suite.suite], "", points(suite.score), span(suite.ci95)]
        lines.append([*figures, "", "", "", "partial" if suite.partial else ""])
    if all(row.ece is None for row in rows):
        column = header.index(">ece")
        for line in (header, *lines):
            del line[column]
    title = f"{describe(rows[0].cell)}, {rows[0].split} split [{rows[0].cell.id}]"
    print_table(header, lines, title, total=bool(suites))
    for row in rows:
        if coarse := {name: each for name, each in row.categories.items() if "/" not in name}:
            body = [
                [name, str(each["n"]), *(points(each[metric]) for metric in row.metrics)]
                for name, each in coarse.items()
            ]
            print_table([row.task, ">n", *(f">{metric}" for metric in row.metrics)], body)


def _print_grid(run: Run) -> None:
    from promptbench_sg.runs.sides import sides_of, without_twins

    summary = run.figures
    scores: dict[tuple[Cell, str], ScoreRow | SuiteRow] = {
        **{(row.cell, row.task): row for row in summary.results},
        **{(row.cell, SUITE_TITLES[row.suite]): row for row in summary.suites},
    }
    columns = list(dict.fromkeys(task for _, task in scores))

    def shown(row: ScoreRow | SuiteRow | None) -> str:
        if row is None:
            return ""
        bounds = f" ({span(row.ci95)})" if len(columns) <= 3 else ""
        return points(row.score) + bounds + ("*" if row.partial else " ")

    lines = [
        [side.cell.id, side.name, *(shown(scores.get((side.cell, task))) for task in columns)]
        for side in without_twins(sides_of([run])[0])
    ]
    baselines = {row.task: row.baseline for row in summary.results}
    lines.append(["", "majority", *(points(baselines.get(task)) + " " for task in columns)])
    note = "pbsg report has every metric."
    if any(row.partial for row in scores.values()):
        note = f"* partial. {note}"
    header = ["cell", "setting", *(f">{task}" for task in columns)]
    print_table(header, lines, note=note, total=True)


def _setting(row: Spread, among: Sequence[Spread]) -> str:
    differing = differing_axes([other.setting for other in among])
    words = (axis.describe(row.setting.level(axis)) for axis in differing)
    return ", ".join([f"{row.task} (partial)" if row.partial else row.task, *words])


def _print_spread(summary: Summary) -> None:
    if rows := summary.spread:
        print_table(
            ["across", "setting", ">levels", ">mean", ">range", ">sd"],
            [
                [
                    row.across,
                    _setting(row, rows),
                    str(len(row.levels)),
                    points(row.mean),
                    span([row.min, row.max]),
                    points(row.sd),
                ]
                for row in rows
            ],
            "Spread",
        )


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
        print_table(
            columns, [[str(getattr(c, key)) for key in columns] for c in changes[:_CHANGES_SHOWN]]
        )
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
